#include "cli/bench/stage_profiler.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace thunkrt::cli {

absl::Status StageProfiler::Run(Caller& caller) {
  // The entry keeps its latest bindings, so the last stage's is still there.
  caller.set_listener([this](int stage, const Executable& executable) {
    EndStage();
    stage_ = stage;
    executable_ = &executable;
    current_.emplace(executable).StartRun();
  });
  const absl::Status status = caller.Run({.observer = this});
  caller.set_listener(nullptr);
  EndStage();
  ++runs_;
  return status;
}

void StageProfiler::EndStage() {
  if (!current_) return;
  current_->EndRun();
  const Profile profile = std::exchange(current_, std::nullopt)->Summarize();
  const std::vector<double> own_us = OwnTimes(*executable_, profile);
  ++stages_[stage_].calls;
  for (const Thunk* thunk : executable_->thunks()) {
    const int32_t id = thunk->id();
    Total& total = thunks_[{stage_, id, thunk->info().name}];
    if (total.labels.is_null()) total.labels = LabelsOf(*thunk);
    stages_[stage_].us += own_us[id];
    total.us += own_us[id];
    total.calls += profile.calls[id];
    total.flops += OwnCost(*thunk).flops * profile.calls[id];
    total.bytes += OwnCost(*thunk).bytes * profile.calls[id];
  }
}

Json StageProfiler::Describe() const {
  double work_us = 0;
  for (const auto& [stage, total] : stages_) work_us += total.us;
  const auto describe = [&](Json row, const Total& total) {
    row.update({{"time_us", total.us / runs_},
                {"percent", 100 * total.us / work_us},
                {"calls", total.calls / runs_}});
    return row;
  };
  Json stages = Json::array();
  for (const auto& [stage, total] : stages_)
    stages.push_back(describe({{"stage", stage}}, total));
  std::vector<Json> thunks;
  for (const auto& [key, total] : thunks_) {
    Json& row = thunks.emplace_back(describe(
        {{"stage", std::get<0>(key)}, {"id", std::get<1>(key)}}, total));
    row["gflops"] = total.flops / total.us / 1e3;
    row["gb_per_s"] = total.bytes / total.us / 1e3;
    row.update(total.labels);
  }
  std::ranges::stable_sort(thunks, std::greater(), [](const Json& row) {
    return row["time_us"].get<double>();
  });
  return {{"runs", runs_},
          {"work_us", work_us / runs_},
          {"stages", std::move(stages)},
          {"kinds", DescribeKinds(thunks)},
          {"thunks", thunks}};
}

std::string ListStageProfile(const Json& profile) {
  return absl::StrCat(
      FormatTable(profile["thunks"]), "\n", FormatTable(profile["kinds"]), "\n",
      FormatTable(profile["stages"]), "\nThe thunks of a call take ",
      ToText(profile["work_us"]),
      " us together; the rest goes on binding and on the script.\n");
}

}  // namespace thunkrt::cli
