#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_ML_COUPLING_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_ML_COUPLING_H_

#include <cstdint>

#include "compiler/onnx/array.h"

namespace thunkrt::onnx_import {

// The probabilities [rows, classes] that best explain those of class i against
// class j, [rows, i, j], whose diagonal is 0.
Array Coupled(Array contests, int64_t classes);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_ML_COUPLING_H_
