#ifndef THUNKRT_PROGRAM_VERIFY_H_
#define THUNKRT_PROGRAM_VERIFY_H_

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "program/program_def.h"

namespace thunkrt {

// Checks everything that a load does, but for the file's own form: a fixed
// entry that passes is safe to run on any data. One with free sizes is checked
// as far as can be, and again at each binding. Errors name entry and thunk.
absl::Status VerifyProgram(const ProgramDef& program,
                           const Limits& limits = {});
absl::Status VerifyEntry(const EntryDef& entry,
                         absl::Span<const Tensor> constants,
                         const Limits& limits);

// Checks a thunk of fixed sizes, and those nested in it, against its entry's
// allocations.
absl::Status VerifyThunk(const ThunkDef& thunk,
                         absl::Span<const Allocation> allocations);
// The part of that which formulas allow.
absl::Status VerifyShapes(const ThunkDef& thunk,
                          absl::Span<const SymbolicAllocation> allocations);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_VERIFY_H_
