// Drives a fuzz target in any build, without coverage feedback:
//
//   mutate TARGET SECONDS FINDINGS [SEED_FOLDER]...
//
// Inputs that crash, hang or show a fault are saved in the folder FINDINGS.
// With 0 seconds, the seeds themselves are written there instead, as a corpus.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "tests/fuzz/targets.h"

namespace thunkrt::fuzz {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned kHangSeconds = 5;
// How often an accepted input is damaged further before a new seed is taken.
constexpr int kSteps = 24;

// Outlives the process that crashes.
struct Progress {
  uint64_t round = 0;
  int64_t runs = 0;
  int64_t accepted = 0;
  size_t size = 0;
  char input[4 << 20];
};

[[noreturn]] void RunRounds(const Target& target,
                            const std::vector<std::string>& seeds,
                            Clock::time_point end, Progress& progress) {
  while (Clock::now() < end) {
    Random random(++progress.round);
    std::string parent = seeds[random() % seeds.size()];
    for (int step = 0; step < kSteps; ++step) {
      alarm(kHangSeconds);
      std::string input =
          target.mutate(parent, seeds[random() % seeds.size()], random);
      progress.size = input.copy(progress.input, sizeof(progress.input));
      ++progress.runs;
      const absl::Status status = target.run(input);
      if (IsFault(status)) {
        std::cerr << status.message() << "\n";
        _exit(1);
      }
      if (!status.ok()) continue;
      ++progress.accepted;
      parent = std::move(input);
    }
  }
  _exit(0);
}

int Main(const std::vector<std::string>& arguments) {
  const Target* target =
      arguments.size() < 3 ? nullptr : FindTarget(arguments[0]);
  if (target == nullptr) {
    std::cerr << "usage: mutate TARGET SECONDS FINDINGS [SEED_FOLDER]...\n";
    return 2;
  }
  const std::chrono::seconds duration(std::stoi(arguments[1]));
  const std::filesystem::path folder = arguments[2];
  std::filesystem::create_directories(folder);
  const auto save = [&](uint64_t number, std::string_view input) {
    const auto path =
        folder / absl::StrCat(target->name, "_", number, target->extension);
    std::ofstream(path, std::ios::binary) << input;
    return path.string();
  };
  const std::vector<std::string> seeds =
      LoadSeeds(*target, {arguments.begin() + 3, arguments.end()});
  if (duration.count() == 0) {
    for (size_t i = 0; i < seeds.size(); ++i) save(i, seeds[i]);
    return 0;
  }
  auto& progress = *static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const Clock::time_point end = Clock::now() + duration;
  int findings = 0;
  while (!seeds.empty() && Clock::now() < end) {
    if (fork() == 0) RunRounds(*target, seeds, end, progress);
    int status = 0;
    wait(&status);
    if (status == 0) break;
    ++findings;
    std::cerr << save(progress.round, {progress.input, progress.size}) << ": "
              << (WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "fault")
              << "\n";
  }
  std::cout << target->name << ": " << seeds.size() << " seeds, "
            << progress.runs << " runs, " << progress.accepted << " accepted, "
            << findings << " findings\n";
  return findings == 0 ? 0 : 1;
}

}  // namespace
}  // namespace thunkrt::fuzz

int main(int argc, char** argv) {
  return thunkrt::fuzz::Main({argv + 1, argv + argc});
}
