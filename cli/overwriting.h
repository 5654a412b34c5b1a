#ifndef THUNKRT_CLI_OVERWRITING_H_
#define THUNKRT_CLI_OVERWRITING_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/tensor.h"
#include "cli/options.h"

namespace thunkrt::cli {

// Refuses a command line on which a file to be written is also one to be read,
// or is written twice.
absl::Status CheckNothingIsOverwritten(const Options& options);

// WriteTensorFile, unless a file that it puts in a folder is one to be read.
absl::Status WriteTensors(const std::string& path,
                          const std::vector<NamedTensor>& tensors,
                          const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_OVERWRITING_H_
