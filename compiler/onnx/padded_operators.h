#ifndef THUNKRT_COMPILER_ONNX_PADDED_OPERATORS_H_
#define THUNKRT_COMPILER_ONNX_PADDED_OPERATORS_H_

#include <string_view>
#include <vector>

#include "compiler/onnx/model.h"

// An operator whose results have sizes that depend on data is lowered in two
// steps. "thunkrt.PaddedNonZero", for one, gives NonZero's results at their
// greatest size and then their count, as s64[1]. Slice nodes cut them to that.

namespace thunkrt::onnx_import {

// `nodes`, with those steps in place of each such operator.
std::vector<NodeDef> WithPaddedOperators(std::vector<NodeDef> nodes);

// The operator that `op` is the first step of, or else `op`.
std::string_view WithoutPadding(std::string_view op);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_PADDED_OPERATORS_H_
