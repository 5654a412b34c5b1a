#include "cli/bench/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "base/tensor.h"
#include "cli/run/model.h"

namespace thunkrt::cli {
namespace {

constexpr int kTries = 5;
// Some milliseconds, so that starting the threads hardly counts.
constexpr int64_t kMultiplyAddSteps = 3'000'000;
// A sweep is twice the last cache's size, as far as these allow.
constexpr int64_t kMinSweepBytes = int64_t{128} << 20;
constexpr int64_t kMaxSweepBytes = int64_t{256} << 20;
constexpr int64_t kMaxPrivateCacheBytes = int64_t{4} << 20;

// Left alone, new threads often share a core for as long as a try lasts.
void RunOnSeparateCores(int threads, absl::FunctionRef<void(int)> body) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof(allowed), &allowed);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  std::vector<std::jthread> pinned;
  for (int i = 0; i < threads; ++i) {
    pinned.emplace_back([&, i] {
      // With cores to spare, the kernel knows better which of them are free.
      if (threads >= cores.size() && !cores.empty()) {
        cpu_set_t own;
        CPU_ZERO(&own);
        CPU_SET(cores[i % cores.size()], &own);
        sched_setaffinity(0, sizeof(own), &own);
      }
      body(i);
    });
  }
}

// The best of kTries, in billions a second; `work` returns how much it did.
double BestRate(absl::FunctionRef<double()> work) {
  double best = 0;
  for (int i = 0; i < kTries; ++i) {
    const Clock::time_point start = Clock::now();
    const double amount = work();
    best = std::max(best, amount / Microseconds(Clock::now() - start) / 1e3);
  }
  return best;
}

}  // namespace

absl::StatusOr<CacheSweeper> CacheSweeper::Create(int threads) {
  CacheSweeper sweeper;
  sweeper.threads_ = threads;
  sweeper.size_ = std::clamp<int64_t>(2 * sysconf(_SC_LEVEL3_CACHE_SIZE),
                                      kMinSweepBytes, kMaxSweepBytes);
  ASSIGN_OR_RETURN(sweeper.bytes_, AllocateBytes(sweeper.size_));
  // Pages that were never written are all the same page.
  std::memset(sweeper.bytes_.get(), 1, sweeper.size_);
  return sweeper;
}

void CacheSweeper::Sweep() const {
  const int64_t share = size_ / threads_ / kAlignment * kAlignment;
  // The caller's own core has caches to empty too.
  ReadBytes(bytes_.get(), kMaxPrivateCacheBytes);
  RunOnSeparateCores(threads_, [&](int thread) {
    ReadBytes(bytes_.get() + thread * share, share);
  });
}

absl::StatusOr<MachinePeak> MeasurePeak(int threads) {
  ASSIGN_OR_RETURN(const CacheSweeper sweeper, CacheSweeper::Create(threads));
  MachinePeak peak;
  peak.gflops = BestRate([&] {
    std::vector<double> flops(threads);
    RunOnSeparateCores(
        threads, [&](int i) { flops[i] = MultiplyAdd(kMultiplyAddSteps); });
    return flops[0] * threads;
  });
  peak.gb_per_s = BestRate([&] {
    sweeper.Sweep();
    return sweeper.size();
  });
  return peak;
}

int64_t PeakResidentBytes() {
  // getrusage would count what the parent process held before exec.
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

}  // namespace thunkrt::cli
