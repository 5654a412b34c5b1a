#ifndef THUNKRT_RUNTIME_NESTED_RUN_H_
#define THUNKRT_RUNTIME_NESTED_RUN_H_

#include "runtime/execute_params.h"

// For a control-flow thunk that goes through its sequences itself. False means
// that the run has failed, and that the cause is recorded.

namespace thunkrt {

// Whether the run must see each thunk, so that only RunSequence will do.
bool IsObserved(const ExecuteParams& params);

// Looks at the run's deadline and cancellation.
bool MayContinue(const ExecuteParams& params) noexcept;

bool RunNestedThunk(const ExecuteParams& params, const Thunk& thunk) noexcept;

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_NESTED_RUN_H_
