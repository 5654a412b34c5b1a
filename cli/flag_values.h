#ifndef THUNKRT_CLI_FLAG_VALUES_H_
#define THUNKRT_CLI_FLAG_VALUES_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "cli/options.h"
#include "compiler/compile.h"

// From the text of flags to the libraries' options.

namespace thunkrt::cli {

absl::StatusOr<Limits> ParseLimits(const Options& options);

// Reads the weights, too.
absl::StatusOr<CompileOptions> ParseCompileOptions(const Options& options);

// Splits NAME=VALUE; errors show `flag` and the `form` that it takes.
absl::StatusOr<std::pair<std::string, std::string>> SplitAssignment(
    std::string_view flag, std::string_view form, std::string_view text);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_FLAG_VALUES_H_
