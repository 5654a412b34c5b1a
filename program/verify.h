#ifndef THUNKRT_PROGRAM_VERIFY_H_
#define THUNKRT_PROGRAM_VERIFY_H_

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "program/program_def.h"

namespace thunkrt {

// Checks everything that a load does, but for the file's own form: a program
// that passes is safe to run on any data. Errors name the entry and the thunk.
absl::Status VerifyProgram(const ProgramDef& program,
                           const Limits& limits = {});

// Checks one thunk, and those nested in it, against its entry's allocations.
absl::Status VerifyThunk(const ThunkDef& thunk,
                         absl::Span<const Allocation> allocations);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_VERIFY_H_
