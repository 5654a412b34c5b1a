#ifndef THUNKRT_RUNTIME_LOAD_THUNK_PREPARATION_H_
#define THUNKRT_RUNTIME_LOAD_THUNK_PREPARATION_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/load/executable.h"
#include "runtime/load/shared_by_bindings.h"

namespace thunkrt {

// Prepares all the thunks of `executable`, which has been scheduled. A constant
// is then held for good, unless every thunk has replaced it by a packed copy.
// `shared` is null for an entry of fixed sizes.
absl::Status PrepareThunks(const Executable& executable,
                           absl::Span<Thunk* const> thunks,
                           SharedByBindings* shared);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_LOAD_THUNK_PREPARATION_H_
