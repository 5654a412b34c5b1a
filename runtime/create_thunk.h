#ifndef THUNKRT_RUNTIME_CREATE_THUNK_H_
#define THUNKRT_RUNTIME_CREATE_THUNK_H_

#include "absl/status/statusor.h"
#include "program/thunk_def.h"
#include "runtime/thunk.h"

namespace thunkrt {

// What these are given has fixed sizes, and has been verified.
absl::StatusOr<ThunkPtr> CreateThunkOf(const ThunkDef& def,
                                       const ThunkSettings& settings);
absl::StatusOr<ThunkSequence> CreateThunks(const SequenceDef& sequence,
                                           const ThunkSettings& settings);

// Each kind of ThunkSpec specialises this in thunks/, or nothing links. The
// thunk is safe to run on any data.
template <typename Kind>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const Kind& kind);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_CREATE_THUNK_H_
