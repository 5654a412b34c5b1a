#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_FOLDING_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_FOLDING_H_

#include <cstdint>
#include <vector>

#include "backends/highway/gemm/finish.h"
#include "base/scalar.h"
#include "base/shape.h"
#include "program/expression.h"

namespace thunkrt {

// One or more terms of an epilogue, as a step of a gemm::Finish.
struct FoldedStep {
  gemm::FinishStep::Op op;
  int32_t term = 0;  // The last of them.
  int array = -1;    // The operand is input `array + 1`, or else the constant.
  Scalar constant;
  gemm::Quantization quantization;
};

// The longest chain of steps from term 0, which is the sums, in which each
// value has no other use. `column_strides` are the arrays', in bytes.
std::vector<FoldedStep> FoldSteps(const Expression& expression,
                                  DimsView column_strides);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_FOLDING_H_
