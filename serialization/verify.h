#ifndef THUNKRT_SERIALIZATION_VERIFY_H_
#define THUNKRT_SERIALIZATION_VERIFY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "serialization/program_def.h"
#include "serialization/recording.h"

namespace thunkrt {

// Checks everything that a load does, but for the file's own form: a program
// that passes is safe to run on any data. Errors name the entry and the thunk.
absl::Status VerifyProgram(const ProgramDef& program,
                           const Limits& limits = {});

// The same, keeping the thunks that it makes on the way: each entry's sequence.
absl::StatusOr<std::vector<ThunkSequence>> VerifyAndCreateThunks(
    const ProgramDef& program, const Limits& limits);

// Checks one thunk, and those nested in it, against its entry's allocations.
absl::Status VerifyThunk(const ThunkDef& thunk,
                         absl::Span<const Allocation> allocations);

// Whether verification can prove that two operands share no byte. A compiler
// that relied on a stronger proof would write files that are refused.
bool VerifiesAsDisjoint(const Operand& a, const Operand& b);

absl::Status VerifyRecordedCall(const RecordedCall& call,
                                const ProgramDef& program);

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_VERIFY_H_
