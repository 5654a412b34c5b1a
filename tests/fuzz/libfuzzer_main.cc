// The entry points of libFuzzer. THUNKRT_FUZZ_TARGET names the target.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

const thunkrt::fuzz::Target& ChosenTarget() {
  const char* name = std::getenv("THUNKRT_FUZZ_TARGET");
  const auto* target = thunkrt::fuzz::FindTarget(name != nullptr ? name : "");
  if (target != nullptr) return *target;
  std::cerr << "THUNKRT_FUZZ_TARGET names no target\n";
  std::exit(2);
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::Status status =
      ChosenTarget().run({reinterpret_cast<const char*>(data), size});
  if (!thunkrt::fuzz::IsFault(status)) return 0;
  std::cerr << status << "\n";
  std::abort();
}

// Mixes libFuzzer's mutations with the target's own, of which far more parse.
[[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(
    uint8_t* data, size_t size, size_t max_size, unsigned int seed) {
  if (seed % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  thunkrt::fuzz::Random random(seed);
  const std::string before(data, data + size);
  const std::string after = ChosenTarget().mutate(before, before, random);
  return std::copy_n(after.begin(), std::min(after.size(), max_size), data) -
         data;
}

}  // extern "C"
