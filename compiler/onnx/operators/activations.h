#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_ACTIVATIONS_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_ACTIVATIONS_H_

#include <functional>
#include <string_view>
#include <vector>

#include "compiler/onnx/call.h"

namespace thunkrt::onnx_import {

using Activation = std::function<Array(Array)>;

// The activation that recurrent and fused operators call `name`. It takes what
// parameters it needs from the front of `alphas` and `betas`.
Activation FindActivation(const Call& call, std::string_view name,
                          std::vector<double>& alphas,
                          std::vector<double>& betas);

Array Softmax(Array x, const Dims& axes);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_ACTIVATIONS_H_
