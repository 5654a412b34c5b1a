#ifndef THUNKRT_CLI_COMMANDS_COMMANDS_H_
#define THUNKRT_CLI_COMMANDS_COMMANDS_H_

#include "absl/status/statusor.h"
#include "cli/options.h"
#include "cli/process.h"

namespace thunkrt::cli {

using Outcome = absl::StatusOr<ExitStatus>;
using Command = Outcome (*)(const Options&);

Outcome Compile(const Options& options);
Outcome Replay(const Options& options);
Outcome Bench(const Options& options);
Outcome Inspect(const Options& options);
Outcome Disassemble(const Options& options);
Outcome Compare(const Options& options);
Outcome Extract(const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_COMMANDS_COMMANDS_H_
