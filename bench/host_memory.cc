// A host that runs a .thunk file twice, and prints its own peak resident bytes.
// Unlike the command, it holds no compiler.

#include <cstddef>
#include <deque>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "thunkrt/thunkrt.hpp"

namespace {

void RunTwice(const std::string& path) {
  const thunkrt::Executable executable = thunkrt::Program::Load(path).Prepare();
  thunkrt::Context context(executable);
  std::deque<std::vector<std::byte>> buffers;
  std::vector<thunkrt::Input> parameters;
  std::vector<thunkrt::Output> results;
  for (const thunkrt::Port& port : executable.entry().parameters())
    parameters.emplace_back(buffers.emplace_back(port.size_bytes()));
  for (const thunkrt::Port& port : executable.entry().results()) {
    const std::optional<size_t> donor = port.alias();
    results.emplace_back(donor ? buffers[*donor]
                               : buffers.emplace_back(port.size_bytes()));
  }
  context.Run(parameters, results);
  context.Run(parameters, results);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: host_memory FILE.thunk\n";
    return 2;
  }
  try {
    RunTwice(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  std::cout << kilobytes * 1024 << "\n";
}
