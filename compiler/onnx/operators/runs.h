#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_RUNS_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_RUNS_H_

#include <optional>

#include "compiler/onnx/array.h"

// Finds runs of integers by how they are spelt, where they cannot be evaluated.

namespace thunkrt::onnx_import {

// The n for which the one integer of `limit` is spelt `start + n`, if n follows
// from constants and sizes. Then `start` may be data.
std::optional<Size> DistanceTo(Array limit, Array start);

// The first of `indices`, if they go up by one from there in row-major order.
std::optional<Size> FirstOfRun(Array indices);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_RUNS_H_
