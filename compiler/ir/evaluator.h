#ifndef THUNKRT_COMPILER_IR_EVALUATOR_H_
#define THUNKRT_COMPILER_IR_EVALUATOR_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/tensor.h"
#include "compiler/ir/graph.h"

// The plain meaning of the IR, an element at a time. It folds constants, and is
// the oracle that thunks and passes are tested against. Custom calls and
// decompositions other than Cholesky, and free sizes, are Unimplemented.

namespace thunkrt {

// Gives up with ResourceExhausted, before doing the work, past `max_work`
// element operations.
absl::StatusOr<std::vector<Tensor>> EvaluateNode(
    const Node& node, absl::Span<const Tensor> operands,
    int64_t max_work = INT64_MAX);

absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph,
                                             absl::Span<const Tensor> arguments,
                                             int64_t max_work = INT64_MAX);

const Graph& ChooseBranch(const op::Conditional& choice,
                          const Scalar& selector);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_EVALUATOR_H_
