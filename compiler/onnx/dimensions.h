#ifndef THUNKRT_COMPILER_ONNX_DIMENSIONS_H_
#define THUNKRT_COMPILER_ONNX_DIMENSIONS_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/free_sizes.h"

namespace thunkrt::onnx_import {

// The values that a dimension's symbol may have, if `ranges` has it, or has all
// the names in it. It may be arithmetic with + - * / // and parentheses, where
// divisions round down.
std::optional<SizeRange> RangeOfSymbol(const std::string& symbol,
                                       const SizeRanges& ranges);

// None if it is not arithmetic.
std::vector<std::string> NamesInSymbol(const std::string& symbol);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_DIMENSIONS_H_
