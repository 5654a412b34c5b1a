// thunkrt's C interface: load a .thunk file and run it on your own buffers.
//
//   runtime     threads, limits and custom calls
//   program     a verified file, with one or more entry points
//   executable  one entry point, prepared for this CPU
//   context     the memory for one call at a time, and its sizes
//
// A function that can fail returns an error, or NULL on success. No function
// throws or aborts. Each handle keeps alive what it was made from, so handles
// may be destroyed in any order, though not while a call is using them.
// Destroying NULL does nothing. Everything but a context may be used from any
// number of threads at once.
//
// Options start with their own size, so that later versions can append fields.
// Zero is the default for every other field, and NULL for all of them:
//
//   thunkrt_runtime_options options = {sizeof options};
//   options.num_threads = 4;

#ifndef THUNKRT_THUNKRT_H_
#define THUNKRT_THUNKRT_H_

#include <stddef.h>
#include <stdint.h>

#define THUNKRT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// The library's version, such as "0.1.0".
THUNKRT_API const char* thunkrt_version(void);

// ---- Errors ----

typedef int32_t thunkrt_code;
enum {
  THUNKRT_OK = 0,
  THUNKRT_INVALID_ARGUMENT = 1,    // Bad usage, a bad program or a bad buffer.
  THUNKRT_NOT_FOUND = 2,           // A missing file, entry or custom call.
  THUNKRT_DATA_LOSS = 3,           // A damaged file.
  THUNKRT_UNSUPPORTED = 4,         // Valid, but not for this version.
  THUNKRT_RESOURCE_EXHAUSTED = 5,  // Over a limit, or out of memory or disk.
  THUNKRT_CANCELLED = 6,
  THUNKRT_DEADLINE_EXCEEDED = 7,
  THUNKRT_ABORTED = 8,  // A thunk or a custom call failed.
  THUNKRT_INTERNAL = 9
};

typedef struct thunkrt_error thunkrt_error;

// For a custom call to return. Copies `message`, and is never NULL.
THUNKRT_API thunkrt_error* thunkrt_error_create(thunkrt_code code,
                                                const char* message);
// THUNKRT_OK and "" for NULL. The message lasts as long as the error.
THUNKRT_API thunkrt_code thunkrt_error_code(const thunkrt_error* error);
THUNKRT_API const char* thunkrt_error_message(const thunkrt_error* error);
THUNKRT_API void thunkrt_error_destroy(thunkrt_error* error);

// ---- Element types ----

// A pred is a byte, true unless 0. An s4 or u4 fills a byte.
typedef int32_t thunkrt_type;
enum {
  THUNKRT_UNTYPED = -1,  // For a buffer whose type is not to be checked.
  THUNKRT_PRED = 0,
  THUNKRT_S4 = 1,
  THUNKRT_S8 = 2,
  THUNKRT_S16 = 3,
  THUNKRT_S32 = 4,
  THUNKRT_S64 = 5,
  THUNKRT_U4 = 6,
  THUNKRT_U8 = 7,
  THUNKRT_U16 = 8,
  THUNKRT_U32 = 9,
  THUNKRT_U64 = 10,
  THUNKRT_F8E4M3FN = 11,
  THUNKRT_F8E5M2 = 12,
  THUNKRT_F16 = 13,
  THUNKRT_BF16 = 14,
  THUNKRT_F32 = 15,
  THUNKRT_F64 = 16,
  THUNKRT_C64 = 17,
  THUNKRT_C128 = 18
};

// "f32" and 4, for instance; "unknown" and 0 for what is not a type.
THUNKRT_API const char* thunkrt_type_name(thunkrt_type type);
THUNKRT_API size_t thunkrt_type_size(thunkrt_type type);

// ---- Runtime ----

typedef struct thunkrt_runtime thunkrt_runtime;

typedef struct thunkrt_runtime_options {
  size_t struct_size;
  // The budget that all of its executables share, counting a caller: at most
  // num_threads - 1 workers run. By default, one thread for each core.
  int64_t num_threads;
  // A program that asks for more is refused.
  int64_t max_nesting;
  int64_t max_thunks;
  int64_t max_file_bytes;
  int64_t max_context_bytes;
} thunkrt_runtime_options;

THUNKRT_API thunkrt_error* thunkrt_runtime_create(
    const thunkrt_runtime_options* options, thunkrt_runtime** runtime);
THUNKRT_API void thunkrt_runtime_destroy(thunkrt_runtime* runtime);

// ---- Custom calls ----

// A dense array: row-major here, and elsewhere in its port's host layout.
typedef struct thunkrt_array {
  void* data;
  size_t size;  // In bytes.
  const int64_t* dims;
  int32_t rank;
  thunkrt_type type;
} thunkrt_array;

// One call's operands, valid until it returns. Inputs must not be written. An
// index out of range gives an empty, untyped array.
typedef struct thunkrt_call thunkrt_call;
THUNKRT_API size_t thunkrt_call_num_inputs(const thunkrt_call* call);
THUNKRT_API size_t thunkrt_call_num_outputs(const thunkrt_call* call);
THUNKRT_API thunkrt_array thunkrt_call_input(const thunkrt_call* call,
                                             size_t index);
THUNKRT_API thunkrt_array thunkrt_call_output(const thunkrt_call* call,
                                              size_t index);
// The model's configuration for this call: `*size` bytes, not terminated.
THUNKRT_API const char* thunkrt_call_config(const thunkrt_call* call,
                                            size_t* size);

// May be called on any thread, and on several at once. The run takes over an
// error that it returns, and fails with THUNKRT_ABORTED.
typedef thunkrt_error* (*thunkrt_custom_call)(void* user_data,
                                              const thunkrt_call* call);

// Register a target once, before preparing an entry that calls it. `release`,
// unless NULL, is given `user_data` when it is no longer needed, which is at
// once if this fails.
THUNKRT_API thunkrt_error* thunkrt_runtime_register_custom_call(
    thunkrt_runtime* runtime, const char* target, thunkrt_custom_call function,
    void* user_data, void (*release)(void* user_data));

// ---- The log ----

// Is given each line that a model prints, with no newline, as the run reaches
// it. May be called on any thread, and by several runs at once.
typedef void (*thunkrt_log)(void* user_data, const char* line);

// Replaces the log of `runtime`, or for NULL that of the runtime which the
// process shares, at any time. A NULL `function` restores standard error.
// `release` is as for a custom call.
THUNKRT_API thunkrt_error* thunkrt_runtime_set_log(
    thunkrt_runtime* runtime, thunkrt_log function, void* user_data,
    void (*release)(void* user_data));

// ---- Programs ----

typedef struct thunkrt_program thunkrt_program;

typedef struct thunkrt_load_options {
  size_t struct_size;
  // Reads the file into memory, which is the default, even if map_file is set.
  int32_t copy_file;
  // Bytes in memory are copied. Set this to use them where they are, if that is
  // aligned to 64 bytes. They must then outlast all that is made from them.
  int32_t borrow_memory;
  // Loads faster, but damaged weights go unnoticed.
  int32_t skip_weight_check;
  int32_t reserved;  // Must be 0.
  // Maps the file instead: it loads faster, and processes share the weights
  // that are not repacked. The file may then be replaced by renaming, but
  // writing into it or cutting it short while it is in use corrupts results or
  // raises SIGBUS.
  int64_t map_file;
} thunkrt_load_options;

// A NULL `runtime` means one that the process shares, with default options.
THUNKRT_API thunkrt_error* thunkrt_program_load(
    thunkrt_runtime* runtime, const char* path,
    const thunkrt_load_options* options, thunkrt_program** program);
THUNKRT_API thunkrt_error* thunkrt_program_from_memory(
    thunkrt_runtime* runtime, const void* data, size_t size,
    const thunkrt_load_options* options, thunkrt_program** program);
THUNKRT_API void thunkrt_program_destroy(thunkrt_program* program);

// The size of the file that was loaded, and a copy of it, of just that `size`.
THUNKRT_API size_t thunkrt_program_size(const thunkrt_program* program);
THUNKRT_API thunkrt_error* thunkrt_program_to_memory(
    const thunkrt_program* program, void* data, size_t size);

// A dimension that is known only once a context is bound, or has run.
enum { THUNKRT_FREE = -1 };

// A parameter or a result. Only the library makes these; fields may be added.
typedef struct thunkrt_port {
  const char* name;
  size_t size;  // In bytes, or 0 if a dimension is THUNKRT_FREE.
  const int64_t* dims;
  // Dimension numbers from minor to major: {1, 0} is row-major. Your buffer is
  // in the host layout; the device layout is what the thunks work in.
  const int64_t* host_layout;
  const int64_t* device_layout;
  int32_t rank;
  thunkrt_type type;
  int32_t number;  // Its position in the source model.
  // The index of the result that can take over this parameter's buffer, or of
  // the parameter whose buffer this result can take over. Otherwise -1.
  int32_t alias;
  // NULL unless a dimension is free. Then it has the text of each, such as
  // "batch", "(length + 1)//2" or "384", and "?" if it depends on data.
  const char* const* formulas;
  // Whether this parameter's elements give sizes, as those of a shape do.
  int32_t decides_shapes;
  // The names of a classifier's classes, if the model has them. Integer
  // elements are indices into them, and other elements belong to the class of
  // their place in the last dimension.
  const char* const* labels;
  size_t num_labels;
} thunkrt_port;

// An entry point. Only the library makes these; fields may be added. It and its
// ports last as long as the program, or anything made from the program.
typedef struct thunkrt_entry {
  const char* name;
  const thunkrt_port* const* parameters;
  size_t num_parameters;
  const thunkrt_port* const* results;
  size_t num_results;
  // Whether it needs thunkrt_context_bind before it runs.
  int32_t has_free_sizes;
  // Whether some are known only as it runs. It then cannot be bound, and only
  // thunkrt_context_call runs it.
  int32_t sizes_depend_on_data;
} thunkrt_entry;

THUNKRT_API size_t thunkrt_program_num_entries(const thunkrt_program* program);
// NULL if there is no such entry.
THUNKRT_API const thunkrt_entry* thunkrt_program_entry(
    const thunkrt_program* program, size_t index);
// What a tool stored under `key`, or NULL. It lasts as entries do.
THUNKRT_API const char* thunkrt_program_metadata(const thunkrt_program* program,
                                                 const char* key);
// Its keys, in order, and then NULL.
THUNKRT_API const char* thunkrt_program_metadata_key(
    const thunkrt_program* program, size_t index);

// Paths match by component, so "a.b", "a/b" and "['a']['b']" are one name.
// "argN" and "outN" name the ports with number N.
THUNKRT_API thunkrt_error* thunkrt_entry_find_parameter(
    const thunkrt_entry* entry, const char* name, size_t* index);
THUNKRT_API thunkrt_error* thunkrt_entry_find_result(const thunkrt_entry* entry,
                                                     const char* name,
                                                     size_t* index);

// The sizes that a parameter must at least have.
typedef struct thunkrt_extent {
  const char* parameter;
  const int64_t* dims;
  size_t rank;
} thunkrt_extent;

// Of the entries that are large enough, and whose names start with `prefix`
// (NULL for any), finds the one with the fewest bytes of parameters. A free
// dimension counts as large enough, and as larger than any other.
THUNKRT_API thunkrt_error* thunkrt_program_find_smallest_entry(
    const thunkrt_program* program, const char* prefix,
    const thunkrt_extent* extents, size_t num_extents,
    const thunkrt_entry** entry);

// ---- Executables ----

typedef struct thunkrt_executable thunkrt_executable;

// Whose kernels run the thunks that both oneDNN and thunkrt have. Where oneDNN
// would not be exact, or may not generate code, thunkrt's own always do.
typedef int32_t thunkrt_backend;
enum {
  THUNKRT_BACKEND_DEFAULT = 0,  // The variable THUNKRT_BACKEND, or else auto.
  THUNKRT_BACKEND_AUTO = 1,     // For each thunk, the one thought faster.
  THUNKRT_BACKEND_ONEDNN = 2,
  THUNKRT_BACKEND_HIGHWAY = 3  // thunkrt's own.
};

typedef int32_t thunkrt_schedule;
enum {
  THUNKRT_SCHEDULE_AUTO = 0,  // A task graph where that is thought faster.
  // Each thunk is a task of a oneTBB flow graph, given two threads or more.
  THUNKRT_SCHEDULE_TASK_GRAPH = 1,
  // Thunks run one at a time in file order, each free to use every thread.
  THUNKRT_SCHEDULE_IN_ORDER = 2
};

typedef struct thunkrt_prepare_options {
  size_t struct_size;
  // A cap on the runtime's budget. With 1, calls stay on their own thread.
  int32_t num_threads;
  int32_t sequential;  // If not 0, it means THUNKRT_SCHEDULE_IN_ORDER.
  thunkrt_backend backend;
  thunkrt_schedule schedule;
} thunkrt_prepare_options;

// Builds kernels and packs weights, which a program's executables share. A NULL
// or empty `entry` means the only one, or else the one called "main".
THUNKRT_API thunkrt_error* thunkrt_program_prepare(
    const thunkrt_program* program, const char* entry,
    const thunkrt_prepare_options* options, thunkrt_executable** executable);
THUNKRT_API void thunkrt_executable_destroy(thunkrt_executable* executable);

THUNKRT_API const thunkrt_entry* thunkrt_executable_entry(
    const thunkrt_executable* executable);
// The memory that each of its contexts needs, or 0 if it has free sizes.
THUNKRT_API size_t
thunkrt_executable_arena_size(const thunkrt_executable* executable);

// ---- Contexts ----

// Memory for several contexts that take turns. A run that finds it in use is
// refused. One with free sizes makes it grow if it must, up to the runtime's
// max_context_bytes.
typedef struct thunkrt_arena thunkrt_arena;
THUNKRT_API thunkrt_error* thunkrt_arena_create(size_t size,
                                                thunkrt_arena** arena);
THUNKRT_API void thunkrt_arena_destroy(thunkrt_arena* arena);

// With a NULL `arena`, the context gets one of its own.
typedef struct thunkrt_context thunkrt_context;
THUNKRT_API thunkrt_error* thunkrt_context_create(
    const thunkrt_executable* executable, thunkrt_arena* arena,
    thunkrt_context** context);
THUNKRT_API void thunkrt_context_destroy(thunkrt_context* context);

// The shape of an argument.
typedef struct thunkrt_argument {
  const int64_t* dims;
  size_t rank;
  // Its elements, which are read only if the parameter `decides_shapes`. Runs
  // must then pass the same values.
  const void* data;
} thunkrt_argument;

// Gives the sizes for the context's runs from now on, by an argument for each
// parameter, in order. `*bound`, unless `bound` is NULL, is then the entry with
// those sizes: its ports say what buffers to pass. It lasts until the context
// is bound again or destroyed. After a failure, the context has no sizes.
//
// An executable keeps the plans for the sizes that its contexts used last, and
// binding those allocates nothing. If the sizes are fixed, this only checks
// them.
THUNKRT_API thunkrt_error* thunkrt_context_bind(
    thunkrt_context* context, const thunkrt_argument* arguments,
    size_t num_arguments, const thunkrt_entry** bound);

// ---- Running ----

// Stops every run that is given it, whether that has begun or not, until it is
// reset. Any thread or a signal handler may cancel.
typedef struct thunkrt_canceller thunkrt_canceller;
THUNKRT_API thunkrt_error* thunkrt_canceller_create(
    thunkrt_canceller** canceller);
THUNKRT_API void thunkrt_canceller_cancel(thunkrt_canceller* canceller);
THUNKRT_API void thunkrt_canceller_reset(thunkrt_canceller* canceller);
THUNKRT_API void thunkrt_canceller_destroy(thunkrt_canceller* canceller);

// Your memory for one port. Size and type must be the port's, and the address
// aligned to the element. Alignment to 64 bytes is fastest.
typedef struct thunkrt_buffer {
  void* data;
  size_t size;  // In bytes.
  thunkrt_type type;
} thunkrt_buffer;

// Checks a DLPack DLTensor's device, type, shape and strides against `port`,
// and points `buffer` at its elements. Nothing is copied or taken over. If
// sizes are free, pass the port of a bound entry.
THUNKRT_API thunkrt_error* thunkrt_buffer_from_dlpack(const thunkrt_port* port,
                                                      const void* dl_tensor,
                                                      thunkrt_buffer* buffer);

typedef struct thunkrt_run_options {
  size_t struct_size;
  // Both are checked between thunks, inside loops too.
  const thunkrt_canceller* canceller;
  int64_t timeout_ns;  // From the start of the call. Negative is already over.
  // Writes the program, the inputs and the results to this file, which
  // `thunkrt replay` reproduces.
  const char* record_path;
  // Decides the numbers of random operators that have no seed of their own, at
  // any number of threads. If it is NULL, they differ from call to call.
  const uint64_t* seed;
} thunkrt_run_options;

// Takes one buffer for each port, in order, and copies none of them, except
// for an aliased parameter that is not donated. To donate one, pass its buffer
// as the aliased result too; no other parameter is ever written, and no other
// buffer may overlap a result. If the run fails, results and donated buffers
// are unspecified, and the context can be used again.
THUNKRT_API thunkrt_error* thunkrt_context_run(
    thunkrt_context* context, const thunkrt_buffer* parameters,
    size_t num_parameters, const thunkrt_buffer* results, size_t num_results,
    const thunkrt_run_options* options);

// Runs any entry at the sizes of its arguments, without binding, and makes the
// results. Takes an array for each parameter, whose `size` and `type` are
// checked as a buffer's are, and fills in one for each result, or zeroes them
// all if it fails. No argument is written, and none can be donated.
//
// The results' elements and `dims` are the context's. They last until it is
// destroyed or its next call returns, so they may be that call's arguments. The
// elements are aligned to 64 bytes, and may be written. While they are being
// made, they count against max_context_bytes.
THUNKRT_API thunkrt_error* thunkrt_context_call(
    thunkrt_context* context, const thunkrt_array* arguments,
    size_t num_arguments, thunkrt_array* results, size_t num_results,
    const thunkrt_run_options* options);

// Makes the elements of one result of the last call, though not its `dims`,
// last until `*kept` is destroyed. Nothing is copied.
typedef struct thunkrt_kept_result thunkrt_kept_result;
THUNKRT_API thunkrt_error* thunkrt_context_keep_result(
    thunkrt_context* context, size_t index, thunkrt_kept_result** kept);
THUNKRT_API void thunkrt_kept_result_destroy(thunkrt_kept_result* kept);

// ---- State ----

// Has the context carry the entry's state from one thunkrt_context_call to the
// next: each parameter that has an alias, or a result named as its next value,
// as present.0.key is for past_key_values.0.key. Those calls then take and give
// only the other ports, which `*entry` lists, unless `entry` is NULL. It lasts
// as long as the context. Compile with --state, or a cache is copied each time.
//
// State starts as zeros, and empty if it grows. A call that would make it
// longer than `capacity` fails with THUNKRT_RESOURCE_EXHAUSTED. A failed call
// leaves the state as it was, unless it had begun to rewrite part of it in
// place: calls are then refused until it is reset.
THUNKRT_API thunkrt_error* thunkrt_context_keep_state(
    thunkrt_context* context, int64_t capacity, const thunkrt_entry** entry);
// How long it has grown: for a language model, the tokens so far.
THUNKRT_API thunkrt_error* thunkrt_context_state_length(
    thunkrt_context* context, int64_t* length);
// Forgets all beyond `length`. A length of 0 resets any state; others are for
// caches that are appended to in place.
THUNKRT_API thunkrt_error* thunkrt_context_cut_state(thunkrt_context* context,
                                                     int64_t length);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // THUNKRT_THUNKRT_H_
