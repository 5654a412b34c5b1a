#include "cli/bench/timing.h"

#include <algorithm>
#include <latch>
#include <thread>

#include "base/status.h"
#include "cli/bench/statistics.h"
#include "cli/run/model.h"

namespace thunkrt::cli {
namespace {

// Bounds the memory of a long measurement of a tiny program, which ends early.
constexpr size_t kMaxSamples = size_t{1} << 26;

// More rounds follow noise more closely, but each starts with colder caches.
constexpr int64_t kComparisonRounds = 40;

Clock::duration FromMicroseconds(double us) {
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double, std::micro>(us));
}

void Append(const Timings& part, Timings& whole) {
  whole.call_us.insert(whole.call_us.end(), part.call_us.begin(),
                       part.call_us.end());
  whole.overruns += part.overruns;
}

}  // namespace

absl::StatusOr<Timings> TimeOneCaller(Caller& caller, const Pace& pace) {
  Timings timings;
  const Clock::time_point begin = Clock::now();
  const Clock::time_point stop = begin + FromMicroseconds(pace.seconds * 1e6);
  Clock::time_point due = begin, end;
  double busy_us = 0;
  do {
    if (pace.sweeper != nullptr) pace.sweeper->Sweep();
    if (pace.period_us) std::this_thread::sleep_until(due);
    const Clock::time_point start = Clock::now();
    RETURN_IF_ERROR(caller.Run());
    end = Clock::now();
    busy_us += timings.call_us.emplace_back(Microseconds(end - start));
    if (pace.period_us) {
      const Clock::duration period = FromMicroseconds(*pace.period_us);
      const int64_t skipped = (end - due) / period;
      timings.overruns += skipped > 0;
      due += (skipped + 1) * period;
    }
  } while (pace.runs ? timings.call_us.size() < *pace.runs
                     : std::max(end, due) < stop &&
                           timings.call_us.size() < kMaxSamples);
  timings.seconds =
      (pace.sweeper ? busy_us : Microseconds(std::max(end, due) - begin)) / 1e6;
  return timings;
}

absl::StatusOr<Timings> TimeCalls(absl::Span<Caller> callers,
                                  const Pace& pace) {
  std::vector<absl::StatusOr<Timings>> parts(callers.size());
  std::latch ready(callers.size());
  const auto time = [&](size_t i) {
    ready.arrive_and_wait();
    parts[i] = TimeOneCaller(callers[i], pace);
  };
  // Not jthreads: if one cannot start, joining the others would wait for ever.
  std::vector<std::thread> others;
  for (size_t i = 1; i < callers.size(); ++i) others.emplace_back(time, i);
  time(0);
  for (std::thread& other : others) other.join();
  Timings all;
  for (const absl::StatusOr<Timings>& part : parts) {
    RETURN_IF_ERROR(part.status());
    Append(*part, all);
    all.seconds = std::max(all.seconds, part->seconds);
  }
  return all;
}

absl::StatusOr<Comparison> CompareCalls(Timer first, Timer second,
                                        const Pace& pace) {
  const Clock::time_point stop =
      Clock::now() + FromMicroseconds(2 * pace.seconds * 1e6);
  const int64_t rounds =
      std::min(pace.runs.value_or(kComparisonRounds), kComparisonRounds);
  Comparison comparison;
  const Timer timers[] = {first, second};
  Timings* const totals[] = {&comparison.first, &comparison.second};
  for (int64_t round = 0; round < rounds; ++round) {
    if (!pace.runs && round >= Distribution::kMinSamplesForInterval &&
        Clock::now() > stop) {
      break;
    }
    Pace turn = {.seconds = pace.seconds / rounds, .sweeper = pace.sweeper};
    if (pace.runs) turn.runs = (*pace.runs + round) / rounds;
    double medians[2];
    for (const int64_t side : {round % 2, 1 - round % 2}) {
      ASSIGN_OR_RETURN(const Timings part, timers[side](turn));
      Append(part, *totals[side]);
      totals[side]->seconds += part.seconds;
      medians[side] = Distribution(part.call_us).Median();
    }
    comparison.ratios.push_back(medians[1] / medians[0]);
  }
  return comparison;
}

}  // namespace thunkrt::cli
