#ifndef THUNKRT_CLI_BENCH_PROFILE_REPORT_H_
#define THUNKRT_CLI_BENCH_PROFILE_REPORT_H_

#include <string>

#include "cli/bench/machine.h"
#include "cli/bench/profiler.h"
#include "cli/report/value.h"
#include "runtime/load/executable.h"

namespace thunkrt::cli {

// The "profile" record of docs/cli.md, with the slowest thunks first.
Value DescribeProfile(const Executable& executable, const Profile& profile,
                      const MachinePeak& peak);

// That record as text.
std::string ListProfile(const Value& profile);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_PROFILE_REPORT_H_
