// A host that times binding, for a file whose parameters are all [batch,length]
// and may be zeros. It prints medians in microseconds, as JSON.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iostream>
#include <string>
#include <vector>

#include "thunkrt/thunkrt.hpp"

namespace {

constexpr int64_t kShortLength = 16;
// More lengths than an executable keeps, so that binding also has to evict.
constexpr int64_t kLeastLength = 5;
constexpr int64_t kMostLength = 512;
constexpr int64_t kRuns = 100;

template <typename Function>
double Microseconds(const Function& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now() - start)
      .count();
}

double Median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

thunkrt::Entry Bind(thunkrt::Context& context, int64_t length) {
  const std::vector<int64_t> dims = {1, length};
  return context.Bind(std::vector<thunkrt::Argument>(
      context.entry().get()->num_parameters, dims));
}

// Runs at the short length.
class ShortCall {
 public:
  explicit ShortCall(const thunkrt::Executable& executable)
      : context_(executable) {
    const thunkrt::Entry entry = Bind(context_, kShortLength);
    for (const thunkrt::Port& port : entry.parameters())
      parameters_.emplace_back(buffers_.emplace_back(port.size_bytes()));
    for (const thunkrt::Port& port : entry.results())
      results_.emplace_back(buffers_.emplace_back(port.size_bytes()));
  }
  void Run() { context_.Run(parameters_, results_); }

 private:
  thunkrt::Context context_;
  std::vector<std::vector<std::byte>> buffers_;
  std::vector<thunkrt::Input> parameters_;
  std::vector<thunkrt::Output> results_;
};

void Report(const std::string& path) {
  const thunkrt::Program program = thunkrt::Program::Load(path);
  std::vector<double> runs, in_a_row, after_a_run, repeated;
  {
    thunkrt::Context context(program.Prepare());
    for (int64_t length = kLeastLength; length <= kMostLength; ++length)
      in_a_row.push_back(Microseconds([&] { Bind(context, length); }));
    for (int64_t i = 0; i < kRuns; ++i)
      repeated.push_back(
          Microseconds([&] { Bind(context, kMostLength - 1 - i); }));
  }
  const thunkrt::Executable executable = program.Prepare();
  thunkrt::Context context(executable);
  ShortCall call(executable);
  for (int64_t i = 0; i < kRuns; ++i)
    runs.push_back(Microseconds([&] { call.Run(); }));
  for (int64_t i = 1; i <= kRuns; ++i) {
    call.Run();  // Its weights push the runtime out of the caches.
    after_a_run.push_back(
        Microseconds([&] { Bind(context, kShortLength + i); }));
  }
  std::cout << R"({"run": )" << Median(runs) << R"(, "new": )"
            << Median(in_a_row) << R"(, "new after a run": )"
            << Median(after_a_run) << R"(, "repeated": )" << Median(repeated)
            << "}\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: bind_time FILE.thunk\n";
    return 2;
  }
  try {
    Report(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
