#ifndef THUNKRT_CLI_FLAG_VALUES_H_
#define THUNKRT_CLI_FLAG_VALUES_H_

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "cli/options.h"
#include "program/program_def.h"

// From the text of flags to the libraries' options.

namespace thunkrt::cli {

absl::StatusOr<Limits> ParseLimits(const Options& options);

// Compiles options.models as the flags say.
absl::StatusOr<ProgramDef> CompileModels(const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_FLAG_VALUES_H_
