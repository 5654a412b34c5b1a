#ifndef THUNKRT_CLI_FLAG_VALUES_H_
#define THUNKRT_CLI_FLAG_VALUES_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "cli/options.h"
#include "program/program_def.h"

// From the text of flags to the libraries' options.

namespace thunkrt::cli {

absl::StatusOr<Limits> ParseLimits(const Options& options);

// What each use of --dims gives.
absl::StatusOr<std::vector<std::map<std::string, SizeRange>>> ParseSizeRanges(
    const std::vector<std::string>& flags);

// Compiles options.models as the flags say.
absl::StatusOr<ProgramDef> CompileModels(const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_FLAG_VALUES_H_
