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

// As a Graphviz graph, in which each nested sequence is a cluster.
std::string EntryToDot(const Json& entry);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_REPORT_LISTING_H_
