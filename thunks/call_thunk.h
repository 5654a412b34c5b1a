#ifndef THUNKRT_THUNKS_CALL_THUNK_H_
#define THUNKRT_THUNKS_CALL_THUNK_H_

#include "absl/status/statusor.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Runs `body` once. It has no operands of its own.
absl::StatusOr<ThunkPtr> CreateCallThunk(ThunkInfo info, ThunkSequence body);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_CALL_THUNK_H_
