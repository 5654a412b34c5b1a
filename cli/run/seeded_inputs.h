#ifndef THUNKRT_CLI_RUN_SEEDED_INPUTS_H_
#define THUNKRT_CLI_RUN_SEEDED_INPUTS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "program/program_def.h"

namespace thunkrt::cli {

// Makes up inputs that keep a model on its usual path: floats are finite and
// moderate, integers are valid indices, and masks are true.
class SeededInputs {
 public:
  // Sizes that are still free in `entry` do not limit indices.
  SeededInputs(const EntryDef& entry, uint64_t seed);

  // Depends only on the seed, the port and what the entry point indexes.
  absl::StatusOr<Tensor> Make(const Port& port) const;

 private:
  uint64_t seed_;
  int64_t index_bound_ = 0;
  bool avoids_zero_ = false;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_SEEDED_INPUTS_H_
