#include "cli/bench/profiler.h"

#include <algorithm>

#include "cli/bench/statistics.h"

namespace thunkrt::cli {
namespace {

// More would make a timeline too large to open.
constexpr size_t kMaxSpansPerThread = 100'000;
constexpr size_t kMaxKeptTimes = size_t{1} << 22;

}  // namespace

Profiler::Profiler(const Executable& executable)
    : counters_(executable.thunks().size()),
      spans_by_thread_(executable.runtime().num_threads()),
      total_us_by_thunk_(counters_.size()) {}

void Profiler::StartRun() {
  std::ranges::fill(counters_, Counter());
  for (std::vector<Span>& spans : spans_by_thread_) spans.clear();
  run_start_ = Clock::now();
}

void Profiler::EndRun() {
  const double run_us = Microseconds(Clock::now() - run_start_);
  if (IsFull()) return;
  run_us_.push_back(run_us);
  for (size_t id = 0; id < counters_.size(); ++id) {
    total_us_by_thunk_[id].push_back(Microseconds(counters_[id].total));
  }
}

bool Profiler::IsFull() const {
  return run_us_.size() * (counters_.size() + 1) > kMaxKeptTimes;
}

absl::Status Profiler::BeforeThunk(const Thunk& thunk, int thread,
                                   const ExecuteParams&) {
  Counter& counter = counters_[thunk.id()];
  counter.on_timeline = spans_by_thread_[thread].size() < kMaxSpansPerThread;
  counter.start = Clock::now();
  return absl::OkStatus();
}

absl::Status Profiler::AfterThunk(const Thunk& thunk, int thread,
                                  const ExecuteParams&) {
  Counter& counter = counters_[thunk.id()];
  const Clock::duration duration = Clock::now() - counter.start;
  counter.total += duration;
  ++counter.calls;
  if (counter.on_timeline) {
    spans_by_thread_[thread].push_back(
        {thunk.id(), thread, Microseconds(counter.start - run_start_),
         Microseconds(duration)});
  }
  return absl::OkStatus();
}

Profile Profiler::Summarize() const {
  Profile profile{static_cast<int64_t>(run_us_.size()),
                  Distribution(run_us_).Median()};
  for (size_t id = 0; id < counters_.size(); ++id) {
    profile.calls.push_back(counters_[id].calls);
    profile.total_us.push_back(Distribution(total_us_by_thunk_[id]).Median());
  }
  for (const std::vector<Span>& spans : spans_by_thread_) {
    profile.timeline.insert(profile.timeline.end(), spans.begin(), spans.end());
  }
  std::ranges::sort(profile.timeline, {}, &Span::start_us);
  return profile;
}

}  // namespace thunkrt::cli
