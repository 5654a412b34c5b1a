#ifndef THUNKRT_THUNKS_WHILE_THUNK_H_
#define THUNKRT_THUNKS_WHILE_THUNK_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "runtime/thunk.h"

namespace thunkrt {

// See spec::While.
absl::StatusOr<ThunkPtr> CreateWhileThunk(ThunkInfo info,
                                          std::optional<int64_t> trip_count,
                                          ThunkSequence condition,
                                          ThunkSequence body);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_WHILE_THUNK_H_
