#ifndef THUNKRT_COMPILER_IR_EVALUATION_OPERATIONS_H_
#define THUNKRT_COMPILER_IR_EVALUATION_OPERATIONS_H_

#include "absl/types/span.h"
#include "base/tensor.h"
#include "compiler/ir/graph.h"

// What each operation computes. The operands fit the operation, and the results
// arrive zeroed, with their shapes, and not all empty.

namespace thunkrt::evaluation {

using In = absl::Span<const Tensor>;
using Out = absl::Span<Tensor>;

// movement.cc
void Compute(const op::Broadcast& op, In in, Out out);
void Compute(const op::Transpose& op, In in, Out out);
void Compute(const op::Slice& op, In in, Out out);
void Compute(const op::Reverse& op, In in, Out out);
void Compute(const op::DynamicSlice& op, In in, Out out);
void Compute(const op::DynamicUpdateSlice& op, In in, Out out);
void Compute(const op::Pad& op, In in, Out out);
void Compute(const op::Reinterpret& op, In in, Out out);
void Compute(const op::Concatenate& op, In in, Out out);
void Compute(const op::Gather& op, In in, Out out);

// elementwise.cc
void Compute(const op::Iota& op, In in, Out out);
void Compute(const op::Elementwise& op, In in, Out out);

// products.cc
void Compute(const op::Matmul& op, In in, Out out);
void Compute(const op::Convolution& op, In in, Out out);
void Compute(const op::Attention& op, In in, Out out);

// combining.cc
void Compute(const op::Reduce& op, In in, Out out);
void Compute(const op::ReduceWindow& op, In in, Out out);
void Compute(const op::Cumulative& op, In in, Out out);
void Compute(const op::SelectAndScatter& op, In in, Out out);
void Compute(const op::Scatter& op, In in, Out out);
void Compute(const op::Sort& op, In in, Out out);
void Compute(const op::TopK& op, In in, Out out);

// linear_algebra.cc
void Compute(const op::Fft& op, In in, Out out);
void Compute(const op::TriangularSolve& op, In in, Out out);
void Compute(const op::Decomposition& op, In in, Out out);  // Cholesky only.

}  // namespace thunkrt::evaluation

#endif  // THUNKRT_COMPILER_IR_EVALUATION_OPERATIONS_H_
