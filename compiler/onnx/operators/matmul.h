#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_MATMUL_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_MATMUL_H_

#include "compiler/onnx/array.h"

namespace thunkrt::onnx_import {

// NumPy's matmul, in the type of `a` widened. Dequantized operands are
// multiplied as integers, and narrow weights stay narrow.
Array Matmul(Array a, Array b);

Array TransposeMatrices(Array x);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_MATMUL_H_
