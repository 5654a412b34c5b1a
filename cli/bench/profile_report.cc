#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/bench/profiler.h"
#include "cli/report/describe.h"
#include "cli/run/outline.h"

namespace thunkrt::cli {
namespace {

// Splitting a thunk further than this gains nothing over waking the threads.
constexpr double kLeastSplitUs = 5;
// The text shows this much of a long critical path.
constexpr size_t kMaxListedPath = 24;

struct Path {
  double us = 0;
  std::vector<int32_t> thunks;
};

// The chain of dependent thunks that takes longest, into nested sequences too.
Path LongestPath(const Executable& executable, const SequencePlan& plan,
                 const std::vector<double>& own_us) {
  const int32_t count = executable.graph(plan).size();
  std::vector<Path> steps(count);
  std::vector<double> finish(count);
  std::vector<int32_t> previous(count, -1);
  for (int32_t i = 0; i < count; ++i) {
    const Thunk& thunk = *(*plan.thunks)[i];
    Path& step = steps[i] = {own_us[thunk.id()], {thunk.id()}};
    for (int s = 0; s < thunk.sequences().size(); ++s) {
      const Path inner =
          LongestPath(executable, executable.plan(thunk, s), own_us);
      step.us += inner.us;
      step.thunks.insert(step.thunks.end(), inner.thunks.begin(),
                         inner.thunks.end());
    }
    for (const int32_t earlier : executable.graph(plan).predecessors[i]) {
      if (previous[i] < 0 || finish[earlier] > finish[previous[i]]) {
        previous[i] = earlier;
      }
    }
    finish[i] = step.us + (previous[i] < 0 ? 0 : finish[previous[i]]);
  }
  Path path;
  if (count == 0) return path;
  const int32_t last = std::ranges::max_element(finish) - finish.begin();
  path.us = finish[last];
  for (int32_t i = last; i >= 0; i = previous[i]) {
    path.thunks.insert(path.thunks.end(), steps[i].thunks.begin(),
                       steps[i].thunks.end());
  }
  std::ranges::sort(path.thunks);
  return path;
}

// The most that `factor` times the cores could bring, if thunks that can split
// did so perfectly and all else overlapped.
double SpeedupBound(const Executable& executable, const Profile& profile,
                    std::vector<double> own_us, int factor) {
  for (const Thunk* thunk : executable.thunks()) {
    if (!thunk->cost().splits) continue;
    double& time = own_us[thunk->id()];
    const double share = 1.0 * executable.num_threads(*thunk) /
                         (factor * executable.num_threads());
    time = std::min(time, std::max(time * share,
                                   kLeastSplitUs * profile.calls[thunk->id()]));
  }
  const double path_us = LongestPath(executable, executable.plan(), own_us).us;
  return std::clamp<double>(profile.run_us / path_us, 1, factor);
}

Json DescribeThunks(const Executable& executable, const Profile& profile,
                    const MachinePeak& peak, const std::vector<double>& own_us,
                    double work_us) {
  std::vector<const Thunk*> thunks = executable.thunks();
  std::ranges::stable_sort(thunks, std::greater(), [&](const Thunk* thunk) {
    return own_us[thunk->id()];
  });
  Json rows = Json::array();
  for (const Thunk* thunk : thunks) {
    const double us = own_us[thunk->id()];
    const int64_t calls = profile.calls[thunk->id()];
    const int threads = executable.num_threads(*thunk);
    const ThunkCost cost = OwnCost(*thunk);
    const double gflops = cost.flops * calls / us / 1e3;
    const double gb_per_s = cost.bytes * calls / us / 1e3;
    const double own_peak = peak.gflops * threads / executable.num_threads();
    rows.push_back({{"id", thunk->id()},
                    {"time_us", us},
                    {"percent", 100 * us / work_us},
                    {"calls", calls},
                    {"threads", threads},
                    {"gflops", gflops},
                    {"of_peak", 100 * gflops / own_peak},
                    {"gb_per_s", gb_per_s},
                    {"of_memory", 100 * gb_per_s / peak.gb_per_s}});
    rows.back().update(LabelsOf(*thunk));
  }
  return rows;
}

}  // namespace

std::vector<double> OwnTimes(const Executable& executable,
                             const Profile& profile) {
  std::vector<double> own = profile.total_us;
  for (const Thunk* thunk : executable.thunks()) {
    double& time = own[thunk->id()];
    for (const ThunkSequence& sequence : thunk->sequences()) {
      for (const ThunkPtr& inner : sequence) {
        time = std::max(0.0, time - profile.total_us[inner->id()]);
      }
    }
  }
  return own;
}

ThunkCost OwnCost(const Thunk& thunk) {
  return thunk.sequences().empty() ? thunk.cost() : ThunkCost();
}

Json LabelsOf(const Thunk& thunk) {
  return {{"kind", thunk.kind()},
          {"implementation", thunk.implementation()},
          {"shape",
           thunk.outputs().empty()
               ? ""
               : AsInSource(thunk.info(), thunk.outputs()[0]).shape.ToString()},
          {"name", thunk.info().name},
          {"backend", BackendOf(thunk)}};
}

Json DescribeKinds(const Json& thunks) {
  std::map<std::string, std::pair<double, int>> totals;
  double work_us = 0;
  for (const Json& thunk : thunks) {
    auto& [us, count] = totals[thunk["kind"]];
    us += thunk["time_us"].get<double>();
    work_us += thunk["time_us"].get<double>();
    ++count;
  }
  std::multimap<double, Json, std::greater<>> slowest_first;
  for (const auto& [kind, total] : totals) {
    slowest_first.emplace(total.first,
                          Json{{"time_us", total.first},
                               {"percent", 100 * total.first / work_us},
                               {"thunks", total.second},
                               {"kind", kind}});
  }
  Json rows = Json::array();
  for (const auto& [us, row] : slowest_first) rows.push_back(row);
  return rows;
}

Json DescribeProfile(const Executable& executable, const Profile& profile,
                     const MachinePeak& peak) {
  const std::vector<double> own_us = OwnTimes(executable, profile);
  const double work_us = std::accumulate(own_us.begin(), own_us.end(), 0.0);
  const Path path = LongestPath(executable, executable.plan(), own_us);
  const Json thunks =
      DescribeThunks(executable, profile, peak, own_us, work_us);
  return {
      {"runs", profile.runs},
      {"run_us", profile.run_us},
      {"work_us", work_us},
      {"critical_path_us", path.us},
      {"critical_path", path.thunks},
      {"max_speedup_2x_cores", SpeedupBound(executable, profile, own_us, 2)},
      {"max_speedup_8x_cores", SpeedupBound(executable, profile, own_us, 8)},
      {"peak_gflops", peak.gflops},
      {"peak_gb_per_s", peak.gb_per_s},
      {"kinds", DescribeKinds(thunks)},
      {"thunks", thunks}};
}

std::string ListProfile(const Json& profile) {
  const auto text = [&](const char* key) { return ToText(profile[key]); };
  const Json& path = profile["critical_path"];
  std::string path_text;
  for (size_t i = 0; i < std::min(path.size(), kMaxListedPath); ++i) {
    absl::StrAppend(&path_text, " #", ToText(path[i]));
  }
  return absl::StrCat(
      FormatTable(profile["thunks"]), "\n", FormatTable(profile["kinds"]),
      "\nA profiled run takes ", text("run_us"), " us, and its thunks ",
      text("work_us"), " us together.\nThis machine's peak is ",
      text("peak_gflops"), " GFLOP/s and ", text("peak_gb_per_s"),
      " GB/s from memory; of_peak and of_memory are percentages of these.\n",
      "The critical path takes ", text("critical_path_us"), " us in ",
      path.size(), " thunks:", path_text,
      path.size() > kMaxListedPath ? " ..." : "",
      "\nTwice the cores could make a run at most ",
      text("max_speedup_2x_cores"),
      " times as fast, and eight times the cores ",
      text("max_speedup_8x_cores"), ".\n");
}

}  // namespace thunkrt::cli
