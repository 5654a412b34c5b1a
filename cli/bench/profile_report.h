#ifndef THUNKRT_CLI_BENCH_PROFILE_REPORT_H_
#define THUNKRT_CLI_BENCH_PROFILE_REPORT_H_

#include <string>

#include "cli/bench/machine.h"
#include "cli/bench/profiler.h"
#include "cli/report/format.h"
#include "runtime/load/executable.h"

namespace thunkrt::cli {

// The "profile" record of docs/cli.md, with the slowest thunks first.
Json DescribeProfile(const Executable& executable, const Profile& profile,
                     const MachinePeak& peak);

// That record as text.
std::string ListProfile(const Json& profile);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_PROFILE_REPORT_H_
