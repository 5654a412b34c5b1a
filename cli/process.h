#ifndef THUNKRT_CLI_PROCESS_H_
#define THUNKRT_CLI_PROCESS_H_

#include <cstdint>

#include "absl/status/statusor.h"

// How the process ends.

namespace thunkrt::cli {

enum ExitStatus : uint8_t {
  kDone = 0,
  kResultsDiffer = 1,
  kRefused = 2,
  kFailed = 3,
};

// From now on a signal or an uncaught exception gives a message and an exit
// status. Leaving at any moment is safe, since files are written all or
// nothing. It needs no static object to have been constructed.
void ExitInsteadOfDying();

// Ends the process with kFailed, whatever it is then doing.
void ExitAfter(double seconds);

// Reports a failure, also one to print, and returns the status to exit with.
ExitStatus Conclude(const absl::StatusOr<ExitStatus>& outcome);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_PROCESS_H_
