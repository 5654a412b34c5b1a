#ifndef THUNKRT_CLI_COMMAND_LINE_H_
#define THUNKRT_CLI_COMMAND_LINE_H_

#include "absl/status/statusor.h"
#include "cli/commands/commands.h"
#include "cli/options.h"

namespace thunkrt::cli {

struct Invocation {
  Command command = nullptr;  // Null if --help or --version has been answered.
  Options options;
};

absl::StatusOr<Invocation> ParseCommandLine(int argc, const char* const* argv);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_COMMAND_LINE_H_
