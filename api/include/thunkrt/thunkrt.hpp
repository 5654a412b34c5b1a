// thunkrt's C++20 interface: a header-only wrapper of thunkrt.h, which gives
// the contracts in full. Failures are thrown as thunkrt::Error. Copies of a
// handle share what it refers to; a context can only be moved.

#ifndef THUNKRT_THUNKRT_HPP_
#define THUNKRT_THUNKRT_HPP_

#include <chrono>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "thunkrt/thunkrt.h"

namespace thunkrt {
inline namespace v0 {

class Error : public std::runtime_error {
 public:
  Error(thunkrt_code code, const std::string& message)
      : std::runtime_error(message), code_(code) {}
  thunkrt_code code() const { return code_; }

 private:
  thunkrt_code code_;
};

// The element type of T. Specialise it for your own f16, bf16 and f8 types.
// std::byte stands for any type. So does char, whose sign varies with the CPU.
template <typename T>
inline constexpr std::optional<thunkrt_type> kTypeOf =
    []() -> std::optional<thunkrt_type> {
  if (std::is_same_v<T, std::byte> || std::is_same_v<T, char>)
    return THUNKRT_UNTYPED;
  if (std::is_same_v<T, bool>) return THUNKRT_PRED;
  if (std::is_same_v<T, float>) return THUNKRT_F32;
  if (std::is_same_v<T, double>) return THUNKRT_F64;
  if (std::is_same_v<T, std::complex<float>>) return THUNKRT_C64;
  if (std::is_same_v<T, std::complex<double>>) return THUNKRT_C128;
  if (!std::is_integral_v<T>) return std::nullopt;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (sizeof(T) == 1) return kSigned ? THUNKRT_S8 : THUNKRT_U8;
  if (sizeof(T) == 2) return kSigned ? THUNKRT_S16 : THUNKRT_U16;
  if (sizeof(T) == 4) return kSigned ? THUNKRT_S32 : THUNKRT_U32;
  if (sizeof(T) == 8) return kSigned ? THUNKRT_S64 : THUNKRT_U64;
  return std::nullopt;
}();

namespace internal {

inline void Check(thunkrt_error* error) {
  if (error == nullptr) return;
  const std::unique_ptr<thunkrt_error, void (*)(thunkrt_error*)> owner(
      error, thunkrt_error_destroy);
  throw Error(thunkrt_error_code(error), thunkrt_error_message(error));
}

// Calls `create(arguments..., &handle)`.
template <typename T, typename Create, typename... Arguments>
std::unique_ptr<T, void (*)(T*)> Make(void (*destroy)(T*), Create create,
                                      Arguments... arguments) {
  T* handle = nullptr;
  Check(create(arguments..., &handle));
  return {handle, destroy};
}

template <typename Range>
concept Elements =
    std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
    kTypeOf<std::ranges::range_value_t<Range>>.has_value();

template <Elements Range>
thunkrt_buffer BufferOf(Range& range) {
  using T = std::ranges::range_value_t<Range>;
  return {const_cast<T*>(std::ranges::data(range)),
          std::ranges::size(range) * sizeof(T), *kTypeOf<T>};
}

template <typename T>
std::span<T> ElementsOf(const thunkrt_array& array, const char* what) {
  constexpr thunkrt_type kType = kTypeOf<T>.value();
  if (kType != THUNKRT_UNTYPED && kType != array.type) {
    throw Error(THUNKRT_INVALID_ARGUMENT,
                std::string(what) + " is " + thunkrt_type_name(array.type) +
                    ", not " + thunkrt_type_name(kType));
  }
  return {static_cast<T*>(array.data), array.size / sizeof(T)};
}

}  // namespace internal

// A view of the memory for a parameter: a vector, array or span of elements.
struct Input : thunkrt_buffer {
  template <internal::Elements Range>
  Input(const Range& elements)  // NOLINT(google-explicit-constructor)
      : thunkrt_buffer(internal::BufferOf(elements)) {}
  Input(const thunkrt_buffer& buffer)  // NOLINT(google-explicit-constructor)
      : thunkrt_buffer(buffer) {}
};

// The same for a result, which must be writable and not a temporary's.
struct Output : thunkrt_buffer {
  template <internal::Elements Range>
    requires std::ranges::borrowed_range<Range> &&
             std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
  Output(Range&& elements)  // NOLINT(google-explicit-constructor)
      : thunkrt_buffer(internal::BufferOf(elements)) {}
  Output(const thunkrt_buffer& buffer)  // NOLINT(google-explicit-constructor)
      : thunkrt_buffer(buffer) {}
};

// A view of an argument's dimensions, and of its elements if they decide
// shapes.
struct Argument : thunkrt_argument {
  // NOLINTBEGIN(google-explicit-constructor)
  Argument() : thunkrt_argument{} {}  // A scalar.
  Argument(std::span<const int64_t> sizes, const void* elements = nullptr)
      : thunkrt_argument{sizes.data(), sizes.size(), elements} {}
  Argument(const std::vector<int64_t>& sizes, const void* elements = nullptr)
      : Argument(std::span(sizes), elements) {}
  // A braced list lasts only until the end of the statement.
  Argument(std::initializer_list<int64_t> sizes, const void* elements = nullptr)
      : Argument(std::span<const int64_t>(sizes), elements) {}
  // NOLINTEND(google-explicit-constructor)
};

// A view of elements and their dimensions: an argument or a result of
// Context::Call.
struct Array : thunkrt_array {
  Array() : thunkrt_array{} {}
  Array(Input buffer, std::span<const int64_t> sizes)
      : thunkrt_array{buffer.data, buffer.size, sizes.data(),
                      static_cast<int32_t>(sizes.size()), buffer.type} {}
  // A braced list lasts only until the end of the statement.
  Array(Input buffer, std::initializer_list<int64_t> sizes)
      : Array(buffer, std::span<const int64_t>(sizes)) {}

  std::span<const int64_t> shape() const {
    return {dims, static_cast<size_t>(rank)};
  }
  // Asking for a wrong type throws.
  template <typename T>
  std::span<const T> elements() const {
    return internal::ElementsOf<T>(*this, "the array");
  }
};

// A view of a parameter or result, valid as long as its entry is.
class Port {
 public:
  explicit Port(const thunkrt_port* port) : port_(port) {}

  std::string_view name() const { return port_->name; }
  thunkrt_type type() const { return port_->type; }
  // Until a context is bound, some may be THUNKRT_FREE, and the size is then 0.
  std::span<const int64_t> dims() const { return ByRank(port_->dims); }
  // A dimension as text: "batch", "384", or "?" if it depends on data.
  std::string formula(size_t dimension) const {
    if (port_->formulas != nullptr) return port_->formulas[dimension];
    return std::to_string(port_->dims[dimension]);
  }
  bool decides_shapes() const { return port_->decides_shapes != 0; }
  // The names of a classifier's classes, as in thunkrt_port.
  std::span<const char* const> labels() const {
    return {port_->labels, port_->num_labels};
  }
  size_t size_bytes() const { return port_->size; }
  size_t num_elements() const {
    return port_->size / thunkrt_type_size(type());
  }
  std::span<const int64_t> host_layout() const {
    return ByRank(port_->host_layout);
  }
  std::span<const int64_t> device_layout() const {
    return ByRank(port_->device_layout);
  }
  // The index of the result or parameter that it is aliased with.
  std::optional<size_t> alias() const {
    if (port_->alias < 0) return std::nullopt;
    return static_cast<size_t>(port_->alias);
  }
  // `dl_tensor` points at a DLTensor.
  thunkrt_buffer FromDLPack(const void* dl_tensor) const {
    thunkrt_buffer buffer = {};
    internal::Check(thunkrt_buffer_from_dlpack(port_, dl_tensor, &buffer));
    return buffer;
  }
  const thunkrt_port* get() const { return port_; }

 private:
  std::span<const int64_t> ByRank(const int64_t* values) const {
    return {values, static_cast<size_t>(port_->rank)};
  }
  const thunkrt_port* port_;
};

// A view of an entry point, valid as long as its program or anything made from
// that. One from Context::Bind lasts until the next.
class Entry {
 public:
  explicit Entry(const thunkrt_entry* entry) : entry_(entry) {}

  std::string name() const { return entry_->name; }
  bool has_free_sizes() const { return entry_->has_free_sizes != 0; }
  // If so, only Context::Call runs it.
  bool sizes_depend_on_data() const {
    return entry_->sizes_depend_on_data != 0;
  }
  // Unlike the ways below, these two allocate nothing.
  Port parameter_at(size_t index) const {
    return At(entry_->parameters, entry_->num_parameters, index);
  }
  Port result_at(size_t index) const {
    return At(entry_->results, entry_->num_results, index);
  }
  std::vector<Port> parameters() const {
    return std::vector<Port>(entry_->parameters,
                             entry_->parameters + entry_->num_parameters);
  }
  std::vector<Port> results() const {
    return std::vector<Port>(entry_->results,
                             entry_->results + entry_->num_results);
  }
  size_t FindParameter(const std::string& name) const {
    size_t index = 0;
    internal::Check(thunkrt_entry_find_parameter(entry_, name.c_str(), &index));
    return index;
  }
  size_t FindResult(const std::string& name) const {
    size_t index = 0;
    internal::Check(thunkrt_entry_find_result(entry_, name.c_str(), &index));
    return index;
  }
  Port parameter(const std::string& name) const {
    return Port(entry_->parameters[FindParameter(name)]);
  }
  Port result(const std::string& name) const {
    return Port(entry_->results[FindResult(name)]);
  }
  const thunkrt_entry* get() const { return entry_; }

 private:
  static Port At(const thunkrt_port* const* ports, size_t count, size_t index) {
    if (index < count) return Port(ports[index]);
    throw Error(THUNKRT_INVALID_ARGUMENT, "the entry has no such port");
  }

  const thunkrt_entry* entry_;
};

// The operands of a custom call. Asking for a wrong index or type throws.
class Call {
 public:
  explicit Call(const thunkrt_call* call) : call_(call) {}

  size_t num_inputs() const { return thunkrt_call_num_inputs(call_); }
  size_t num_outputs() const { return thunkrt_call_num_outputs(call_); }
  template <typename T>
  std::span<const T> input(size_t index) const {
    return ElementsOf<T>(thunkrt_call_input(call_, index));
  }
  template <typename T>
  std::span<T> output(size_t index) const {
    return ElementsOf<T>(thunkrt_call_output(call_, index));
  }
  std::span<const int64_t> input_dims(size_t index) const {
    return DimsOf(thunkrt_call_input(call_, index));
  }
  std::span<const int64_t> output_dims(size_t index) const {
    return DimsOf(thunkrt_call_output(call_, index));
  }
  std::string_view config() const {
    size_t size = 0;
    const char* data = thunkrt_call_config(call_, &size);
    return {data, size};
  }
  const thunkrt_call* get() const { return call_; }

 private:
  static void ExpectOperand(const thunkrt_array& array) {
    if (array.type != THUNKRT_UNTYPED) return;
    throw Error(THUNKRT_INVALID_ARGUMENT, "the call has no such operand");
  }
  static std::span<const int64_t> DimsOf(const thunkrt_array& array) {
    ExpectOperand(array);
    return {array.dims, static_cast<size_t>(array.rank)};
  }
  template <typename T>
  static std::span<T> ElementsOf(const thunkrt_array& array) {
    ExpectOperand(array);
    return internal::ElementsOf<T>(array, "the operand");
  }

  const thunkrt_call* call_;
};

// Zero means the default.
struct RuntimeOptions {
  int64_t num_threads = 0;
  int64_t max_nesting = 0;
  int64_t max_thunks = 0;
  int64_t max_file_bytes = 0;
  int64_t max_context_bytes = 0;
};

struct LoadOptions {
  bool copy_file = false;
  bool borrow_memory = false;
  bool skip_weight_check = false;
  bool map_file = false;
};

struct PrepareOptions {
  int num_threads = 0;
  bool sequential = false;
  thunkrt_backend backend = THUNKRT_BACKEND_DEFAULT;
  thunkrt_schedule schedule = THUNKRT_SCHEDULE_AUTO;
};

class Executable {
 public:
  Entry entry() const { return Entry(thunkrt_executable_entry(get())); }
  size_t arena_size() const { return thunkrt_executable_arena_size(get()); }
  thunkrt_executable* get() const { return handle_.get(); }

 private:
  friend class Program;
  explicit Executable(std::shared_ptr<thunkrt_executable> handle)
      : handle_(std::move(handle)) {}
  std::shared_ptr<thunkrt_executable> handle_;
};

// The sizes that a parameter must at least have.
struct Extent {
  std::string parameter;
  std::vector<int64_t> dims;
};

// Is given each line that a model prints, on any thread, and by several runs at
// once. What it throws is dropped. An empty one stands for standard error.
using Log = std::function<void(std::string_view line)>;

namespace internal {

inline void SetLog(thunkrt_runtime* runtime, Log log) {
  if (!log)
    return Check(thunkrt_runtime_set_log(runtime, nullptr, nullptr, nullptr));
  const thunkrt_log write = [](void* owned, const char* line) {
    try {
      (*static_cast<Log*>(owned))(line);
    } catch (...) {
      return;
    }
  };
  Check(thunkrt_runtime_set_log(
      runtime, write, new Log(std::move(log)),
      [](void* owned) { delete static_cast<Log*>(owned); }));
}

}  // namespace internal

// For the runtime that the process shares.
inline void SetLog(Log log) { internal::SetLog(nullptr, std::move(log)); }

class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options = {}) {
    const thunkrt_runtime_options given = {
        sizeof given,       options.num_threads,    options.max_nesting,
        options.max_thunks, options.max_file_bytes, options.max_context_bytes};
    handle_ =
        internal::Make(thunkrt_runtime_destroy, thunkrt_runtime_create, &given);
  }

  // `function` may run on any thread, and on several at once. It fails the run
  // by throwing.
  void RegisterCustomCall(const std::string& target,
                          std::function<void(const Call&)> function) const {
    internal::Check(thunkrt_runtime_register_custom_call(
        get(), target.c_str(), Invoke, new Function(std::move(function)),
        [](void* owned) { delete static_cast<Function*>(owned); }));
  }
  void SetLog(Log log) const { internal::SetLog(get(), std::move(log)); }
  thunkrt_runtime* get() const { return handle_.get(); }

 private:
  using Function = std::function<void(const Call&)>;

  static thunkrt_error* Invoke(void* function, const thunkrt_call* call) {
    try {
      (*static_cast<Function*>(function))(Call(call));
      return nullptr;
    } catch (const std::exception& error) {
      return thunkrt_error_create(THUNKRT_ABORTED, error.what());
    } catch (...) {
      return thunkrt_error_create(THUNKRT_ABORTED, "unknown exception");
    }
  }

  std::shared_ptr<thunkrt_runtime> handle_;
};

// Without a runtime, a program uses the one that the process shares.
class Program {
 public:
  static Program Load(const std::string& path,
                      const LoadOptions& options = {}) {
    return Program(options, thunkrt_program_load, nullptr, path.c_str());
  }
  static Program Load(const Runtime& runtime, const std::string& path,
                      const LoadOptions& options = {}) {
    return Program(options, thunkrt_program_load, runtime.get(), path.c_str());
  }
  static Program FromMemory(std::span<const std::byte> bytes,
                            const LoadOptions& options = {}) {
    return Program(options, thunkrt_program_from_memory, nullptr, bytes.data(),
                   bytes.size());
  }
  static Program FromMemory(const Runtime& runtime,
                            std::span<const std::byte> bytes,
                            const LoadOptions& options = {}) {
    return Program(options, thunkrt_program_from_memory, runtime.get(),
                   bytes.data(), bytes.size());
  }

  std::vector<std::byte> ToMemory() const {
    std::vector<std::byte> file(thunkrt_program_size(get()));
    internal::Check(thunkrt_program_to_memory(get(), file.data(), file.size()));
    return file;
  }

  std::vector<Entry> entries() const {
    std::vector<Entry> all;
    while (const thunkrt_entry* entry =
               thunkrt_program_entry(get(), all.size())) {
      all.emplace_back(entry);
    }
    return all;
  }
  std::optional<std::string_view> metadata(const std::string& key) const {
    const char* value = thunkrt_program_metadata(get(), key.c_str());
    if (value == nullptr) return std::nullopt;
    return value;
  }

  Entry FindSmallestEntry(const std::vector<Extent>& extents,
                          const std::string& prefix = "") const {
    std::vector<thunkrt_extent> given;
    given.reserve(extents.size());
    for (const auto& [parameter, dims] : extents) {
      given.push_back({parameter.c_str(), dims.data(), dims.size()});
    }
    const thunkrt_entry* entry = nullptr;
    internal::Check(thunkrt_program_find_smallest_entry(
        get(), prefix.c_str(), given.data(), given.size(), &entry));
    return Entry(entry);
  }

  Executable Prepare(const std::string& entry = "",
                     const PrepareOptions& options = {}) const {
    const thunkrt_prepare_options given = {sizeof given, options.num_threads,
                                           options.sequential, options.backend,
                                           options.schedule};
    return Executable(internal::Make(thunkrt_executable_destroy,
                                     thunkrt_program_prepare, get(),
                                     entry.c_str(), &given));
  }
  thunkrt_program* get() const { return handle_.get(); }

 private:
  template <typename Create, typename... Source>
  Program(const LoadOptions& options, Create create, Source... source) {
    const thunkrt_load_options given = {sizeof given,
                                        options.copy_file,
                                        options.borrow_memory,
                                        options.skip_weight_check,
                                        0,
                                        options.map_file};
    handle_ =
        internal::Make(thunkrt_program_destroy, create, source..., &given);
  }

  std::shared_ptr<thunkrt_program> handle_;
};

// Memory for several contexts that take turns.
class Arena {
 public:
  explicit Arena(size_t size)
      : handle_(internal::Make(thunkrt_arena_destroy, thunkrt_arena_create,
                               size)) {}
  thunkrt_arena* get() const { return handle_.get(); }

 private:
  std::shared_ptr<thunkrt_arena> handle_;
};

// Stops every run that is given it, from Cancel until Reset.
class Canceller {
 public:
  void Cancel() const { thunkrt_canceller_cancel(get()); }
  void Reset() const { thunkrt_canceller_reset(get()); }
  thunkrt_canceller* get() const { return handle_.get(); }

 private:
  std::shared_ptr<thunkrt_canceller> handle_ =
      internal::Make(thunkrt_canceller_destroy, thunkrt_canceller_create);
};

struct RunOptions {
  const Canceller* canceller = nullptr;
  std::optional<std::chrono::nanoseconds> timeout = std::nullopt;
  const char* record_path = nullptr;
  // For random operators. Without one, calls differ.
  std::optional<uint64_t> seed = std::nullopt;
};

// Serves one call at a time.
class Context {
 public:
  explicit Context(const Executable& executable)
      : Context(executable.get(), nullptr) {}
  Context(const Executable& executable, const Arena& arena)
      : Context(executable.get(), arena.get()) {}

  // Gives the sizes for the runs that follow, and returns the entry with them.
  Entry Bind(std::span<const Argument> arguments) {
    static_assert(sizeof(Argument) == sizeof(thunkrt_argument));
    const thunkrt_entry* bound = nullptr;
    internal::Check(thunkrt_context_bind(get(), arguments.data(),
                                         arguments.size(), &bound));
    return Entry(bound);
  }
  Entry Bind(std::initializer_list<Argument> arguments) {
    return Bind(std::span(arguments));
  }

  // To donate a parameter, pass the same memory as its aliased result.
  void Run(std::span<const Input> parameters, std::span<const Output> results,
           const RunOptions& options = {}) {
    static_assert(sizeof(Input) == sizeof(thunkrt_buffer) &&
                  sizeof(Output) == sizeof(thunkrt_buffer));
    const thunkrt_run_options given = ToC(options);
    internal::Check(thunkrt_context_run(get(), parameters.data(),
                                        parameters.size(), results.data(),
                                        results.size(), &given));
  }
  void Run(std::initializer_list<Input> parameters,
           std::initializer_list<Output> results,
           const RunOptions& options = {}) {
    Run(std::span(parameters), std::span(results), options);
  }

  // Runs any entry at the sizes of its arguments. The results last until the
  // next call returns, so they may be its arguments.
  std::vector<Array> Call(std::span<const Array> arguments,
                          const RunOptions& options = {}) {
    static_assert(sizeof(Array) == sizeof(thunkrt_array));
    const thunkrt_run_options given = ToC(options);
    std::vector<Array> results(called_.get()->num_results);
    internal::Check(thunkrt_context_call(get(), arguments.data(),
                                         arguments.size(), results.data(),
                                         results.size(), &given));
    return results;
  }
  std::vector<Array> Call(std::initializer_list<Array> arguments,
                          const RunOptions& options = {}) {
    return Call(std::span(arguments), options);
  }
  // Makes the elements of a result of the last Call last as long as this does.
  std::shared_ptr<thunkrt_kept_result> KeepResult(size_t index) {
    return internal::Make(thunkrt_kept_result_destroy,
                          thunkrt_context_keep_result, get(), index);
  }

  // From now on Call carries the entry's state, which may grow to `capacity`.
  // Returns the entry without those ports: see thunkrt_context_keep_state.
  Entry KeepState(int64_t capacity = 0) {
    const thunkrt_entry* rest = nullptr;
    internal::Check(thunkrt_context_keep_state(get(), capacity, &rest));
    return called_ = Entry(rest);
  }
  int64_t state_length() const {
    int64_t length = 0;
    internal::Check(thunkrt_context_state_length(get(), &length));
    return length;
  }
  void CutState(int64_t length) {
    internal::Check(thunkrt_context_cut_state(get(), length));
  }
  void ResetState() { CutState(0); }

  Entry entry() const { return entry_; }
  thunkrt_context* get() const { return handle_.get(); }

 private:
  Context(const thunkrt_executable* executable, thunkrt_arena* arena)
      : handle_(internal::Make(thunkrt_context_destroy, thunkrt_context_create,
                               executable, arena)),
        entry_(thunkrt_executable_entry(executable)) {}

  static thunkrt_run_options ToC(const RunOptions& options) {
    thunkrt_run_options given = {sizeof given, nullptr, 0, options.record_path,
                                 options.seed ? &*options.seed : nullptr};
    if (options.canceller != nullptr)
      given.canceller = options.canceller->get();
    if (options.timeout) {
      // In C, zero means no timeout.
      given.timeout_ns =
          options.timeout->count() > 0 ? options.timeout->count() : -1;
    }
    return given;
  }

  std::unique_ptr<thunkrt_context, void (*)(thunkrt_context*)> handle_;
  Entry entry_;
  Entry called_ = entry_;
};

}  // namespace v0
}  // namespace thunkrt

#endif  // THUNKRT_THUNKRT_HPP_
