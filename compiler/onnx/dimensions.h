#ifndef THUNKRT_COMPILER_ONNX_DIMENSIONS_H_
#define THUNKRT_COMPILER_ONNX_DIMENSIONS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace thunkrt::onnx_import {

// The sizes of symbolic dimensions, by name.
using NamedSizes = std::map<std::string, int64_t>;

// The value of a dimension's symbol: a name in `sizes`, or an expression of
// names, numbers, + - * / // and parentheses. Divisions round down. The names
// that `sizes` lacks go into `missing`; text that has no value is one name.
std::optional<int64_t> EvaluateDimension(const std::string& symbol,
                                         const NamedSizes& sizes,
                                         std::set<std::string>& missing);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_DIMENSIONS_H_
