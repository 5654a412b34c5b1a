#ifndef THUNKRT_TESTS_THUNKS_OPERATION_TESTING_H_
#define THUNKRT_TESTS_THUNKS_OPERATION_TESTING_H_

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "compiler/ir/graph.h"
#include "program/thunk_def.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

// For the thunks that run one operation on dense operands.

namespace thunkrt::testing {

using Tensors = std::vector<Tensor>;

// Runs one thunk. A scatter's operands are first copied to its results.
absl::StatusOr<Tensors> RunThunk(const ThunkSpec& spec, const Tensors& inputs,
                                 const op::Inferred& shapes,
                                 std::string* implementation);

absl::StatusOr<Tensors> EvaluateOperation(const Operation& operation,
                                          const Tensors& inputs);

::testing::AssertionResult SameAsEvaluator(const ThunkSpec& spec,
                                           const Operation& operation,
                                           const Tensors& inputs,
                                           const op::Inferred& shapes,
                                           const std::string& implementation);

std::vector<SymbolicShape> ShapesOfTensors(const Tensors& tensors);

template <typename Op>
absl::StatusOr<Tensors> RunOperation(const Op& op, const Tensors& inputs) {
  return RunThunk(op, inputs, op.InferShapes(ShapesOfTensors(inputs)), nullptr);
}

// The results equal the evaluator's, by `implementation` if one is named.
template <typename Op>
::testing::AssertionResult Agrees(const Op& op, const Tensors& inputs,
                                  const std::string& implementation = "") {
  return SameAsEvaluator(
      op, op, inputs, op.InferShapes(ShapesOfTensors(inputs)), implementation);
}

ElementType AnyType(Chooser& chooser);
ElementType AnyOrderedType(Chooser& chooser);
// Sizes from 1 to `largest`, and now and then 0.
Dims AnyDims(Chooser& chooser, int64_t rank, int64_t largest);
Dims Shuffled(Chooser& chooser, Dims values);
// Mostly small, and with no dilation unless `dilated`.
Window AnyWindow(Chooser& chooser, int rank, bool dilated);

// Whole numbers, so that sums are exact in any order.
Tensor WholeNumbers(Chooser& chooser, const Shape& shape, int64_t least,
                    int64_t most);
// The same, with NaN, infinities and -0 among floats.
Tensor AwkwardNumbers(Chooser& chooser, const Shape& shape);
Tensor ScalarTensor(ElementType type, double value);

// (a, b) -> b if it is not 0, else a. It associates, but does not commute.
Expression LastNonzero(ElementType type);
// (value, s32 index, value, s32 index) -> the first pair with the larger value.
Expression FirstMaximum(ElementType type);

// A valid gather with every attribute in play, and hostile indices for it.
struct IndexingCase {
  op::Gather op;
  Shape operand;
  Tensor indices;
};
IndexingCase AnyIndexing(Chooser& chooser);

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_THUNKS_OPERATION_TESTING_H_
