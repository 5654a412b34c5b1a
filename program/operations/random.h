#ifndef THUNKRT_PROGRAM_OPERATIONS_RANDOM_H_
#define THUNKRT_PROGRAM_OPERATIONS_RANDOM_H_

#include <cstdint>

#include "program/operation.h"

namespace thunkrt::op {

// () -> u64[], a key for a counter-based generator. It is a function of a seed
// and of how many keys the run has drawn before, so no two of a run are alike.
struct RandomKey {
  static constexpr Traits kTraits = {
      .name = "random-key", .tag = 26, .since = 2};
  static constexpr bool has_side_effect = true;
  int64_t seed = -1;  // If it is negative, the run's is used.
  friend THUNKRT_FIELDS(RandomKey, seed);
  bool operator==(const RandomKey&) const = default;

  static Inferred InferShapes(Inputs inputs);
  static double Work(Inputs, Inputs) { return 0; }
  static absl::Status Evaluate(In in, Out out);

  static uint64_t KeyOf(uint64_t seed, uint64_t earlier_draws);
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_RANDOM_H_
