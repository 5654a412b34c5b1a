#ifndef THUNKRT_CLI_BENCH_STAGE_PROFILER_H_
#define THUNKRT_CLI_BENCH_STAGE_PROFILER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "absl/status/status.h"
#include "cli/bench/profiler.h"
#include "cli/run/caller.h"

namespace thunkrt::cli {

// Times each thunk of an entry that has stages. A stage may run many times in a
// call, at other sizes each time, so figures are totals for a call.
class StageProfiler final : public RunObserver {
 public:
  // Makes one call, and adds it to the profile.
  absl::Status Run(Caller& caller);

  // The "profile" record of docs/cli.md, with the means over the calls.
  Json Describe() const;

  absl::Status BeforeThunk(const Thunk& thunk, int thread,
                           const ExecuteParams& params) override {
    return current_->BeforeThunk(thunk, thread, params);
  }
  absl::Status AfterThunk(const Thunk& thunk, int thread,
                          const ExecuteParams& params) override {
    return current_->AfterThunk(thunk, thread, params);
  }

 private:
  struct Total {
    double us = 0;
    double calls = 0;
    double flops = 0;
    double bytes = 0;
    Json labels;  // Of its first run.
  };

  void EndStage();

  int64_t runs_ = 0;
  int stage_ = 0;
  const Executable* executable_ = nullptr;
  std::optional<Profiler> current_;
  std::map<int, Total> stages_;
  // By stage, id and name, since each case of a stage has its own ids.
  std::map<std::tuple<int, int32_t, std::string>, Total> thunks_;
};

// That record as text.
std::string ListStageProfile(const Json& profile);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_STAGE_PROFILER_H_
