#ifndef THUNKRT_SERIALIZATION_VERIFY_H_
#define THUNKRT_SERIALIZATION_VERIFY_H_

#include "absl/status/status.h"
#include "base/limits.h"
#include "serialization/program_def.h"

namespace thunkrt {

// Checks everything that a load does, but for the file's own form: a program
// that passes is safe to run on any data. Errors name the entry and the thunk.
absl::Status VerifyProgram(const ProgramDef& program,
                           const Limits& limits = {});

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_VERIFY_H_
