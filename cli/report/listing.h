#ifndef THUNKRT_CLI_REPORT_LISTING_H_
#define THUNKRT_CLI_REPORT_LISTING_H_

#include <string>

#include "cli/options.h"
#include "cli/report/format.h"

// The records of describe.h as text.

namespace thunkrt::cli {

std::string ListProgram(const Json& program);

// Heeds --expressions and --values.
std::string ListEntry(const Json& entry, const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_REPORT_LISTING_H_
