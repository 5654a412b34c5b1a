#ifndef THUNKRT_RUNTIME_EXECUTE_PARAMS_H_
#define THUNKRT_RUNTIME_EXECUTE_PARAMS_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "program/operand.h"

namespace thunkrt {

class Thunk;
class ThunkState;
class Worker;
struct RandomDraws;

// What a thunk sees of the run that it is part of. It belongs to one thread,
// except that Data may be called from tasks.
struct ExecuteParams {
  std::byte* const* allocations = nullptr;
  // Thunk::scratch_bytes(), shared by the thunk's tasks, and
  // Thunk::task_scratch_bytes(), for work done outside ParallelFor. Both are
  // aligned, hold leftovers, and last until Execute returns.
  std::byte* scratch = nullptr;
  std::byte* task_scratch = nullptr;
  Worker* worker = nullptr;
  // If thunks share a plan, the one that is running, and its number among them.
  const Thunk* sharer = nullptr;
  int32_t instance = 0;

  // The address of the operand's first element. Call it before writing
  // anything, since an output may overwrite a dynamic offset's index.
  template <typename T = std::byte>
  T* Data(const Operand& operand) const {
    std::byte* data = allocations[operand.allocation] + operand.offset;
    if (!operand.dynamic_offsets.empty()) data += DynamicBytes(operand);
    return reinterpret_cast<T*>(data);
  }

  // Calls `body(task, task_scratch)` for each task in [0, count), and waits.
  // Each thread starts on its own contiguous share, the same in every call, so
  // data stays in its cache; it then helps the others. One task runs inline.
  // Bodies must not throw or call ParallelFor.
  void ParallelFor(int64_t count,
                   absl::FunctionRef<void(int64_t, std::byte*)> body) const;

  // What the thunk's CreateState made for this context.
  ThunkState* StateOf(const Thunk& thunk) const;

  // Runs one of a control-flow thunk's nested sequences. Fails if a thunk in
  // it does, or if the run is cancelled or past its deadline.
  absl::Status RunSequence(const Thunk& owner, int sequence) const;

  // Only for a thunk that has a side effect.
  RandomDraws& random_draws() const;

  int64_t DynamicBytes(const Operand& operand) const;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_EXECUTE_PARAMS_H_
