#ifndef THUNKRT_THUNKS_CONDITIONAL_THUNK_H_
#define THUNKRT_THUNKS_CONDITIONAL_THUNK_H_

#include <vector>

#include "absl/status/statusor.h"
#include "runtime/thunk.h"

namespace thunkrt {

// See spec::Conditional.
absl::StatusOr<ThunkPtr> CreateConditionalThunk(
    ThunkInfo info, std::vector<ThunkSequence> branches);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_CONDITIONAL_THUNK_H_
