#ifndef THUNKRT_PROGRAM_VERIFY_SCRIPT_H_
#define THUNKRT_PROGRAM_VERIFY_SCRIPT_H_

#include "absl/status/status.h"
#include "base/limits.h"
#include "program/program_def.h"

namespace thunkrt {

// Checks that each statement of a staged entry has the variables that its kind
// takes, and that each is assigned, as an array or a list, before it is read.
// Types and shapes are checked as it runs.
absl::Status VerifyScript(const EntryDef& entry, const Limits& limits);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_VERIFY_SCRIPT_H_
