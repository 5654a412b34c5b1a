#ifndef THUNKRT_CLI_REPORT_DOT_H_
#define THUNKRT_CLI_REPORT_DOT_H_

#include <string>

#include "cli/report/format.h"

namespace thunkrt::cli {

// The record that DescribeEntry gives, as a Graphviz graph. Each nested
// sequence is a cluster.
std::string EntryToDot(const Json& entry);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_REPORT_DOT_H_
