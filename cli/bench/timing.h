#ifndef THUNKRT_CLI_BENCH_TIMING_H_
#define THUNKRT_CLI_BENCH_TIMING_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cli/bench/machine.h"
#include "cli/run/caller.h"

namespace thunkrt::cli {

// How to call, and for how long. There is always at least one call.
struct Pace {
  double seconds = 0;
  std::optional<int64_t> runs;  // If set, `seconds` is ignored.
  std::optional<double> period_us;
  const CacheSweeper* sweeper = nullptr;  // Used before each call, untimed.
};

struct Timings {
  std::vector<float> call_us;
  double seconds = 0;    // That the calls took together, sweeps aside.
  int64_t overruns = 0;  // Calls that ended after the next was due.
};

// Each caller calls from a thread of its own.
absl::StatusOr<Timings> TimeCalls(absl::Span<Caller> callers, const Pace& pace);

struct Comparison {
  Timings first;
  Timings second;
  std::vector<float> ratios;  // Second's median over first's, for each round.
};

absl::StatusOr<Timings> TimeOneCaller(Caller& caller, const Pace& pace);

using Timer = absl::FunctionRef<absl::StatusOr<Timings>(const Pace&)>;

// Alternates in short rounds, so that both see the same noise.
absl::StatusOr<Comparison> CompareCalls(Timer first, Timer second,
                                        const Pace& pace);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_TIMING_H_
