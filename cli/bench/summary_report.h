#ifndef THUNKRT_CLI_BENCH_SUMMARY_REPORT_H_
#define THUNKRT_CLI_BENCH_SUMMARY_REPORT_H_

#include <vector>

#include "cli/options.h"
#include "cli/report/format.h"

// A round is one thread count and one set of sizes. It is a list with the
// summary of docs/cli.md for each program: one, or two that are compared. The
// rounds of one thread count are together, in the order of the sizes.

namespace thunkrt::cli {

// The record of chart.h for time against the size that `sweep` varies. Each
// point also has the time to bind.
Json ChartOfSweep(const std::vector<Json>& rounds, const Sweep& sweep);

// As text, JSON or CSV.
void PrintRounds(const std::vector<Json>& rounds, const Json& profile,
                 const Options& options);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_SUMMARY_REPORT_H_
