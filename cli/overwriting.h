#ifndef THUNKRT_CLI_OVERWRITING_H_
#define THUNKRT_CLI_OVERWRITING_H_

#include "absl/status/status.h"
#include "cli/options.h"

namespace thunkrt::cli {

// Refuses a command line on which a path to be written is also one to be read.
absl::Status CheckNoInputIsOverwritten(const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_OVERWRITING_H_
