// What compiled hosts depend on. A line here may be added, but never changed.

#include <gtest/gtest.h>

#include <cstddef>
#include <type_traits>
#include <utility>

#include "thunkrt/thunkrt.h"

// A C function cannot be declared with two types, so these compile only while
// the header agrees.
// NOLINTBEGIN(readability-redundant-declaration)
extern "C" {
const char* thunkrt_version();
thunkrt_error* thunkrt_error_create(thunkrt_code, const char*);
thunkrt_code thunkrt_error_code(const thunkrt_error*);
const char* thunkrt_error_message(const thunkrt_error*);
void thunkrt_error_destroy(thunkrt_error*);
const char* thunkrt_type_name(thunkrt_type);
size_t thunkrt_type_size(thunkrt_type);
thunkrt_error* thunkrt_runtime_create(const thunkrt_runtime_options*,
                                      thunkrt_runtime**);
void thunkrt_runtime_destroy(thunkrt_runtime*);
size_t thunkrt_call_num_inputs(const thunkrt_call*);
size_t thunkrt_call_num_outputs(const thunkrt_call*);
thunkrt_array thunkrt_call_input(const thunkrt_call*, size_t);
thunkrt_array thunkrt_call_output(const thunkrt_call*, size_t);
const char* thunkrt_call_config(const thunkrt_call*, size_t*);
thunkrt_error* thunkrt_runtime_register_custom_call(thunkrt_runtime*,
                                                    const char*,
                                                    thunkrt_custom_call, void*,
                                                    void (*)(void*));
thunkrt_error* thunkrt_program_load(thunkrt_runtime*, const char*,
                                    const thunkrt_load_options*,
                                    thunkrt_program**);
thunkrt_error* thunkrt_program_from_memory(thunkrt_runtime*, const void*,
                                           size_t, const thunkrt_load_options*,
                                           thunkrt_program**);
void thunkrt_program_destroy(thunkrt_program*);
size_t thunkrt_program_size(const thunkrt_program*);
thunkrt_error* thunkrt_program_to_memory(const thunkrt_program*, void*, size_t);
size_t thunkrt_program_num_entries(const thunkrt_program*);
const thunkrt_entry* thunkrt_program_entry(const thunkrt_program*, size_t);
const char* thunkrt_program_metadata(const thunkrt_program*, const char*);
thunkrt_error* thunkrt_entry_find_parameter(const thunkrt_entry*, const char*,
                                            size_t*);
thunkrt_error* thunkrt_entry_find_result(const thunkrt_entry*, const char*,
                                         size_t*);
thunkrt_error* thunkrt_program_find_smallest_entry(const thunkrt_program*,
                                                   const char*,
                                                   const thunkrt_extent*,
                                                   size_t,
                                                   const thunkrt_entry**);
thunkrt_error* thunkrt_program_prepare(const thunkrt_program*, const char*,
                                       const thunkrt_prepare_options*,
                                       thunkrt_executable**);
void thunkrt_executable_destroy(thunkrt_executable*);
const thunkrt_entry* thunkrt_executable_entry(const thunkrt_executable*);
size_t thunkrt_executable_arena_size(const thunkrt_executable*);
thunkrt_error* thunkrt_arena_create(size_t, thunkrt_arena**);
void thunkrt_arena_destroy(thunkrt_arena*);
thunkrt_error* thunkrt_context_create(const thunkrt_executable*, thunkrt_arena*,
                                      thunkrt_context**);
void thunkrt_context_destroy(thunkrt_context*);
thunkrt_error* thunkrt_context_bind(thunkrt_context*, const thunkrt_argument*,
                                    size_t, const thunkrt_entry**);
thunkrt_error* thunkrt_canceller_create(thunkrt_canceller**);
void thunkrt_canceller_cancel(thunkrt_canceller*);
void thunkrt_canceller_reset(thunkrt_canceller*);
void thunkrt_canceller_destroy(thunkrt_canceller*);
thunkrt_error* thunkrt_buffer_from_dlpack(const thunkrt_port*, const void*,
                                          thunkrt_buffer*);
thunkrt_error* thunkrt_context_run(thunkrt_context*, const thunkrt_buffer*,
                                   size_t, const thunkrt_buffer*, size_t,
                                   const thunkrt_run_options*);
thunkrt_error* thunkrt_context_call(thunkrt_context*, const thunkrt_array*,
                                    size_t, thunkrt_array*, size_t,
                                    const thunkrt_run_options*);
thunkrt_error* thunkrt_context_keep_result(thunkrt_context*, size_t,
                                           thunkrt_kept_result**);
void thunkrt_kept_result_destroy(thunkrt_kept_result*);
thunkrt_error* thunkrt_context_keep_state(thunkrt_context*, int64_t,
                                          const thunkrt_entry**);
thunkrt_error* thunkrt_context_state_length(thunkrt_context*, int64_t*);
thunkrt_error* thunkrt_context_cut_state(thunkrt_context*, int64_t);
}
// NOLINTEND(readability-redundant-declaration)
static_assert(std::is_same_v<thunkrt_custom_call,
                             thunkrt_error* (*)(void*, const thunkrt_call*)>);

namespace {

#define EXPECT_FIELD(Struct, field, offset, size) \
  EXPECT_EQ(offsetof(Struct, field), offset);     \
  EXPECT_EQ(sizeof(decltype(Struct::field)), size)

TEST(AbiTest, OptionsKeepTheirFields) {
  EXPECT_FIELD(thunkrt_runtime_options, num_threads, 8, 8);
  EXPECT_FIELD(thunkrt_runtime_options, max_nesting, 16, 8);
  EXPECT_FIELD(thunkrt_runtime_options, max_thunks, 24, 8);
  EXPECT_FIELD(thunkrt_runtime_options, max_file_bytes, 32, 8);
  EXPECT_FIELD(thunkrt_runtime_options, max_context_bytes, 40, 8);
  EXPECT_FIELD(thunkrt_load_options, copy_file, 8, 4);
  EXPECT_FIELD(thunkrt_load_options, borrow_memory, 12, 4);
  EXPECT_FIELD(thunkrt_load_options, skip_weight_check, 16, 4);
  EXPECT_FIELD(thunkrt_load_options, map_file, 24, 8);
  EXPECT_FIELD(thunkrt_prepare_options, num_threads, 8, 4);
  EXPECT_FIELD(thunkrt_prepare_options, sequential, 12, 4);
  EXPECT_FIELD(thunkrt_prepare_options, backend, 16, 4);
  EXPECT_FIELD(thunkrt_prepare_options, schedule, 20, 4);
  EXPECT_FIELD(thunkrt_run_options, canceller, 8, 8);
  EXPECT_FIELD(thunkrt_run_options, timeout_ns, 16, 8);
  EXPECT_FIELD(thunkrt_run_options, record_path, 24, 8);
  EXPECT_FIELD(thunkrt_run_options, seed, 32, 8);
}

// An older host leaves padding unset, so a later field could never use it.
static_assert(
    std::has_unique_object_representations_v<thunkrt_runtime_options>);
static_assert(std::has_unique_object_representations_v<thunkrt_load_options>);
static_assert(
    std::has_unique_object_representations_v<thunkrt_prepare_options>);
static_assert(std::has_unique_object_representations_v<thunkrt_run_options>);

TEST(AbiTest, DescriptionsKeepTheirFields) {
  EXPECT_FIELD(thunkrt_port, name, 0, 8);
  EXPECT_FIELD(thunkrt_port, size, 8, 8);
  EXPECT_FIELD(thunkrt_port, dims, 16, 8);
  EXPECT_FIELD(thunkrt_port, host_layout, 24, 8);
  EXPECT_FIELD(thunkrt_port, device_layout, 32, 8);
  EXPECT_FIELD(thunkrt_port, rank, 40, 4);
  EXPECT_FIELD(thunkrt_port, type, 44, 4);
  EXPECT_FIELD(thunkrt_port, number, 48, 4);
  EXPECT_FIELD(thunkrt_port, alias, 52, 4);
  EXPECT_FIELD(thunkrt_port, formulas, 56, 8);
  EXPECT_FIELD(thunkrt_port, decides_shapes, 64, 4);
  EXPECT_FIELD(thunkrt_entry, name, 0, 8);
  EXPECT_FIELD(thunkrt_entry, parameters, 8, 8);
  EXPECT_FIELD(thunkrt_entry, num_parameters, 16, 8);
  EXPECT_FIELD(thunkrt_entry, results, 24, 8);
  EXPECT_FIELD(thunkrt_entry, num_results, 32, 8);
  EXPECT_FIELD(thunkrt_entry, has_free_sizes, 40, 4);
  EXPECT_FIELD(thunkrt_entry, sizes_depend_on_data, 44, 4);
}

TEST(AbiTest, StructsThatHostsAllocateKeepTheirSizesToo) {
  EXPECT_EQ(sizeof(thunkrt_buffer), 24);
  EXPECT_FIELD(thunkrt_buffer, size, 8, 8);
  EXPECT_FIELD(thunkrt_buffer, type, 16, 4);
  EXPECT_EQ(sizeof(thunkrt_extent), 24);
  EXPECT_FIELD(thunkrt_extent, dims, 8, 8);
  EXPECT_FIELD(thunkrt_extent, rank, 16, 8);
  EXPECT_EQ(sizeof(thunkrt_argument), 24);
  EXPECT_FIELD(thunkrt_argument, rank, 8, 8);
  EXPECT_FIELD(thunkrt_argument, data, 16, 8);
  EXPECT_EQ(sizeof(thunkrt_array), 32);
  EXPECT_FIELD(thunkrt_array, size, 8, 8);
  EXPECT_FIELD(thunkrt_array, dims, 16, 8);
  EXPECT_FIELD(thunkrt_array, rank, 24, 4);
  EXPECT_FIELD(thunkrt_array, type, 28, 4);
}

TEST(AbiTest, EnumeratorsKeepTheirValues) {
  int next = 0;
  for (const int code :
       {THUNKRT_OK, THUNKRT_INVALID_ARGUMENT, THUNKRT_NOT_FOUND,
        THUNKRT_DATA_LOSS, THUNKRT_UNSUPPORTED, THUNKRT_RESOURCE_EXHAUSTED,
        THUNKRT_CANCELLED, THUNKRT_DEADLINE_EXCEEDED, THUNKRT_ABORTED,
        THUNKRT_INTERNAL}) {
    EXPECT_EQ(code, next++);
  }
  next = -1;
  const std::pair<int, const char*> types[] = {{THUNKRT_UNTYPED, "unknown"},
                                               {THUNKRT_PRED, "pred"},
                                               {THUNKRT_S4, "s4"},
                                               {THUNKRT_S8, "s8"},
                                               {THUNKRT_S16, "s16"},
                                               {THUNKRT_S32, "s32"},
                                               {THUNKRT_S64, "s64"},
                                               {THUNKRT_U4, "u4"},
                                               {THUNKRT_U8, "u8"},
                                               {THUNKRT_U16, "u16"},
                                               {THUNKRT_U32, "u32"},
                                               {THUNKRT_U64, "u64"},
                                               {THUNKRT_F8E4M3FN, "f8e4m3fn"},
                                               {THUNKRT_F8E5M2, "f8e5m2"},
                                               {THUNKRT_F16, "f16"},
                                               {THUNKRT_BF16, "bf16"},
                                               {THUNKRT_F32, "f32"},
                                               {THUNKRT_F64, "f64"},
                                               {THUNKRT_C64, "c64"},
                                               {THUNKRT_C128, "c128"}};
  for (const auto& [type, name] : types) {
    EXPECT_EQ(type, next++);
    EXPECT_STREQ(thunkrt_type_name(type), name);
  }
}

}  // namespace
