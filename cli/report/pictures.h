#ifndef THUNKRT_CLI_REPORT_PICTURES_H_
#define THUNKRT_CLI_REPORT_PICTURES_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/bench/profiler.h"
#include "cli/options.h"
#include "cli/report/format.h"
#include "cli/run/call.h"

// The files behind --trace and --html.

namespace thunkrt::cli {

inline bool WantsPictures(const Options& options) {
  return !options.trace.empty() || !options.html.empty();
}

// Writes the pictures that `options` ask for. Returns DescribeProfile's record
// if --html or --profile needs one, else null. `sweep` is a chart for the page.
absl::StatusOr<Json> ReportProfile(const Call& call,
                                   const Executable& executable,
                                   const Profile& profile,
                                   const Options& options,
                                   const Json& sweep = {});

// `data` has the records "program" and "entry", and perhaps "profile",
// "timeline" and "sweep". The page needs nothing from elsewhere.
absl::Status WritePage(const Json& data, const std::string& path);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_REPORT_PICTURES_H_
