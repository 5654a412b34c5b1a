#ifndef THUNKRT_CLI_BENCH_SWEEP_H_
#define THUNKRT_CLI_BENCH_SWEEP_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace thunkrt::cli {

// A free dimension, and the values to measure it at, in rising order.
struct Sweep {
  std::string name;
  std::vector<int64_t> values;
};

// NAME=ITEM,ITEM..., where each is N, FIRST..LAST or FIRST..LAST:STEP. A range
// has both its ends; without a step, it also has some round numbers between.
absl::StatusOr<Sweep> ParseSweep(std::string_view flag, std::string_view text);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_BENCH_SWEEP_H_
