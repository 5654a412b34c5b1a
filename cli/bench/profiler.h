#ifndef THUNKRT_CLI_BENCH_PROFILER_H_
#define THUNKRT_CLI_BENCH_PROFILER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cli/bench/machine.h"
#include "cli/report/format.h"
#include "cli/run/model.h"
#include "runtime/execute/run_options.h"
#include "runtime/load/executable.h"

namespace thunkrt::cli {

// One execution of one thunk. Times count from the start of the run.
struct Span {
  int32_t thunk = 0;
  int32_t thread = 0;
  double start_us = 0;
  double duration_us = 0;
};

struct Profile {
  int64_t runs = 0;
  double run_us = 0;  // The median.
  // By thunk id: the calls in the last run, and the median over runs of their
  // total time, nested thunks included.
  std::vector<int64_t> calls;
  std::vector<double> total_us;
  // Of the last run, in order of start. A very long one has only its beginning.
  std::vector<Span> timeline;
};

// Times each thunk of the runs that it observes.
class Profiler final : public RunObserver {
 public:
  explicit Profiler(const Executable& executable);

  void StartRun();
  void EndRun();
  // Whether so many runs are kept that more would only cost memory.
  bool IsFull() const;
  // Needs at least one run.
  Profile Summarize() const;

  absl::Status BeforeThunk(const Thunk& thunk, int thread,
                           const ExecuteParams& params) override;
  absl::Status AfterThunk(const Thunk& thunk, int thread,
                          const ExecuteParams& params) override;

 private:
  // A thunk never overlaps itself, so these need no lock.
  struct Counter {
    Clock::time_point start;
    Clock::duration total{};
    int64_t calls = 0;
    bool on_timeline = false;
  };

  Clock::time_point run_start_;
  std::vector<Counter> counters_;
  std::vector<std::vector<Span>> spans_by_thread_;
  std::vector<float> run_us_;
  std::vector<std::vector<float>> total_us_by_thunk_;
};

// Each thunk's time and cost without those of the thunks inside it.
std::vector<double> OwnTimes(const Executable& executable,
                             const Profile& profile);
ThunkCost OwnCost(const Thunk& thunk);

// The text in a profile's record of a thunk.
Json LabelsOf(const Thunk& thunk);
// Adds up such records.
Json DescribeKinds(const Json& thunks);

// The "profile" record of docs/cli.md, with the slowest thunks first.
Json DescribeProfile(const Executable& executable, const Profile& profile,
                     const MachinePeak& peak);

// That record as text.
std::string ListProfile(const Json& profile);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_PROFILER_H_
