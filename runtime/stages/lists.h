#ifndef THUNKRT_RUNTIME_STAGES_LISTS_H_
#define THUNKRT_RUNTIME_STAGES_LISTS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/tensor.h"
#include "program/script.h"
#include "runtime/stages/array_pool.h"

namespace thunkrt {

// What a variable of a script holds: a list, or one array.
using Arrays = std::vector<Tensor>;

// Runs a verified statement that makes or reads a list. It may move from
// `inputs`, but from a list only if it gives one.
absl::StatusOr<Arrays> RunListStatement(const Statement& statement,
                                        absl::Span<Arrays> inputs,
                                        ArrayPool& pool);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_STAGES_LISTS_H_
