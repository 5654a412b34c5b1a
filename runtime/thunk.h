#ifndef THUNKRT_RUNTIME_THUNK_H_
#define THUNKRT_RUNTIME_THUNK_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "program/thunk_info.h"
#include "runtime/execute_params.h"
#include "runtime/prepare_params.h"
#include "runtime/thunk_settings.h"

namespace thunkrt {

// An estimate, good to a factor of two or so, known before Prepare.
struct ThunkCost {
  double flops = 0;
  double bytes = 0;
  double nanoseconds = 0;  // On one core.
  bool splits = false;     // Whether it can use several threads itself.
};

// What a thunk keeps for each context, such as oneDNN memory objects.
class ThunkState {
 public:
  virtual ~ThunkState() = default;
};

// What a thunk is made from, beside its operation. It has been verified.
struct ThunkSetup : ThunkInfo {
  std::string_view kind;
  // Thunks with side effects keep their order among themselves.
  bool has_side_effect = false;
  ThunkSettings settings;
};

// Memory that a thunk touches itself, and not through a nested sequence.
struct MemoryUse {
  enum class Kind : uint8_t { kRead, kWritten, kFilled };  // Filled: all of it.
  Slice slice;
  int64_t alignment = 1;
  Kind kind = Kind::kRead;
};

class Thunk;
using ThunkPtr = std::unique_ptr<Thunk>;
using ThunkSequence = std::vector<ThunkPtr>;

// One operation of a program, ready to run. Prepare tunes it for its threads,
// and Execute only computes: it allocates nothing, and any number of contexts
// may be in it at once.
class Thunk {
 public:
  Thunk(const Thunk&) = delete;
  Thunk& operator=(const Thunk&) = delete;
  virtual ~Thunk() = default;

  // By default, that of reading the inputs and writing the outputs once.
  virtual ThunkCost cost() const;
  // A control-flow thunk's bodies. The executable prepares and schedules them.
  virtual absl::Span<const ThunkSequence> sequences() const { return {}; }

  virtual absl::Status Prepare(const PrepareParams&) {
    return absl::OkStatus();
  }
  virtual absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const {
    return nullptr;
  }
  virtual absl::Status Execute(const ExecuteParams& params) const = 0;

  // Reads come first.
  virtual void ForEachUse(
      absl::FunctionRef<void(const MemoryUse&)> visit) const;

  // A thunk that runs a shared plan works out its own operands only when it is
  // asked for them, which binding and running avoid.
  bool shares_plan() const { return instance_ >= 0; }
  int32_t instance() const { return instance_; }  // Among those that share it.
  const ThunkSetup& info() const {
    if (shares_plan()) [[unlikely]]
      Describe(info_);
    return info_;
  }
  std::string_view kind() const { return info_.kind; }
  bool has_side_effect() const { return info_.has_side_effect; }
  const ThunkSettings& settings() const { return info_.settings; }
  const Target& target() const { return *settings().target; }
  const Costs& costs() const { return target().costs; }
  const std::vector<Operand>& inputs() const { return info().inputs; }
  const std::vector<Operand>& outputs() const { return info().outputs; }

  // Known once prepared. The implementation is like "onednn:brg_matmul:avx2".
  virtual const std::string& implementation() const { return implementation_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }
  int64_t task_scratch_bytes() const { return task_scratch_bytes_; }

  // Its number in the executable, counting in file order into nested sequences.
  int32_t id() const { return id_; }
  void set_id(int32_t id) { id_ = id; }

 protected:
  explicit Thunk(ThunkSetup info, int32_t instance = -1)
      : info_(std::move(info)), instance_(instance) {}

  // Fills in `info` the first time. Thread-safe.
  [[gnu::cold]] virtual void Describe(ThunkInfo& /*info*/) const {}

  void set_implementation(std::string name) {
    implementation_ = std::move(name);
  }
  void set_scratch_bytes(int64_t bytes) { scratch_bytes_ = bytes; }
  void set_task_scratch_bytes(int64_t bytes) { task_scratch_bytes_ = bytes; }

 private:
  mutable ThunkSetup info_;
  const int32_t instance_;
  std::string implementation_;
  int64_t scratch_bytes_ = 0;
  int64_t task_scratch_bytes_ = 0;
  int32_t id_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_THUNK_H_
