#ifndef THUNKRT_CLI_FLAG_VALUES_H_
#define THUNKRT_CLI_FLAG_VALUES_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "cli/options.h"
#include "compiler/compile.h"

// From the text of flags to the libraries' options.

namespace thunkrt::cli {

absl::StatusOr<Limits> ParseLimits(const Options& options);

// Reads the weights, too.
absl::StatusOr<CompileOptions> ParseCompileOptions(const Options& options);

absl::StatusOr<std::map<std::string, std::string>> ParseMetadata(
    const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_FLAG_VALUES_H_
