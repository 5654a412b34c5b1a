#ifndef THUNKRT_CLI_VERSION_H_
#define THUNKRT_CLI_VERSION_H_

#include <string>

namespace thunkrt::cli {

// A line each for thunkrt, its libraries and the instruction set in use.
std::string VersionText();

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_VERSION_H_
