// Many callers load, run, cancel and unload several programs on one runtime.
// Every finished run must give the same bits, and memory must stay flat.

#include <malloc.h>
#include <oneapi/tbb/task_group.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <random>
#include <string_view>
#include <thread>

#include "tests/api/host.h"

namespace thunkrt::testing {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kCallers = 16;
constexpr int kRunsPerVisit = 8;

// The heap takes a while to settle, so a shorter soak does not judge memory.
constexpr double kMinSecondsToJudgeMemory = 30;
constexpr double kMaxGrowth = 1.2;

double ResidentMegabytes() {
  malloc_trim(0);  // What the allocator keeps in hand is not ours.
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) / 1e6;
}

class Soak {
 public:
  Soak() {
    AddModel(NetworkProgram(1, 32));
    AddModel(NetworkProgram(12, 64));
    AddModel(NetworkProgram(4, 1024));
  }

  // Takes a model, perhaps loading it afresh, and runs it a few times.
  void Visit(std::mt19937& random) {
    Model& model = models_[random() % models_.size()];
    Context context(Take(model, /*reload=*/random() % 8 == 0));
    for (int run = 0; run < kRunsPerVisit; ++run) {
      RunOptions options;
      if (random() % 4 == 0) options.canceller = &canceller_;
      if (random() % 4 == 0) {
        options.timeout = std::chrono::microseconds(random() % 300);
      }
      random() % 4 == 0 ? canceller_.Cancel() : canceller_.Reset();
      try {
        ++(RunNetwork(context, options) == model.want ? right_ : wrong_);
      } catch (const Error& error) {
        const bool asked_for =
            (error.code() == THUNKRT_CANCELLED && options.canceller) ||
            (error.code() == THUNKRT_DEADLINE_EXCEEDED && options.timeout);
        ++(asked_for ? stopped_ : wrong_);
      }
    }
  }

  bool Report() const {
    std::printf("%ld runs right, %ld wrong, %ld stopped; %ld loads\n",
                right_.load(), wrong_.load(), stopped_.load(), loads_.load());
    return wrong_ == 0 && right_ > 0;
  }

 private:
  struct Model {
    FileImage bytes;
    Executable executable;
    Floats want;
  };

  Executable Load(const FileImage& bytes) {
    ++loads_;
    return Program::FromMemory(runtime_, bytes).Prepare();
  }

  void AddModel(const FileImage& bytes) {
    const Executable executable = Load(bytes);
    Context context(executable);
    models_.push_back({bytes, executable, RunNetwork(context)});
  }

  Executable Take(Model& model, bool reload) {
    std::optional<Executable> fresh;
    if (reload) fresh = Load(model.bytes);
    const std::lock_guard lock(mutex_);
    if (fresh) std::swap(model.executable, *fresh);
    return model.executable;
  }

  const Runtime runtime_{{.num_threads = 4}};
  const Canceller canceller_;
  std::mutex mutex_;  // Guards each model's executable.
  std::vector<Model> models_;
  std::atomic<int64_t> right_ = 0, wrong_ = 0, stopped_ = 0, loads_ = 0;
};

// Rounds have from 1 to 16 callers, since workers take part only in the
// emptier ones.
void RunRounds(Soak& soak, double seconds, bool in_tbb_tasks) {
  static std::atomic<uint32_t> seed = 0;
  const auto call = [&soak] {
    std::mt19937 random(++seed);
    for (int visit = 0; visit < 3; ++visit) soak.Visit(random);
  };
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  for (int round = 0; round == 0 || Clock::now() < end; ++round) {
    const int callers = kCallers >> round % 5;
    if (in_tbb_tasks) {
      tbb::task_group group;
      for (int i = 0; i < callers; ++i) group.run(call);
      group.wait();
    } else {
      std::vector<std::jthread> threads(callers);
      for (std::jthread& thread : threads) thread = std::jthread(call);
    }
  }
}

int Main(double seconds, std::string_view mode) {
  if (mode == "one-cpu") {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) return 1;
  }
  Soak soak;
  RunRounds(soak, seconds / 4, mode == "tbb");
  const double early = ResidentMegabytes();
  RunRounds(soak, seconds * 3 / 4, mode == "tbb");
  const double late = ResidentMegabytes();
  std::printf("resident: %.1f MB after a quarter, %.1f MB at the end\n", early,
              late);
  const bool flat =
      seconds < kMinSecondsToJudgeMemory || late <= kMaxGrowth * early;
  return soak.Report() && flat ? 0 : 1;
}

}  // namespace
}  // namespace thunkrt::testing

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 0;
  const std::string_view mode = argc > 2 ? argv[2] : "threads";
  if (!(seconds > 0) || argc > 3 ||
      (mode != "threads" && mode != "one-cpu" && mode != "tbb")) {
    std::fputs("usage: soak SECONDS [threads|one-cpu|tbb]\n", stderr);
    return 2;
  }
  return thunkrt::testing::Main(seconds, mode);
}
