#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_WINDOW_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_WINDOW_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/onnx/call.h"
#include "program/operations.h"

// The attributes that convolutions and pooling share.

namespace thunkrt::onnx_import {

// A list of `count` sizes, each from `least` to Call::kMaxCount. They are all
// `least` if the attribute is absent or wrong.
Dims ReadSizes(const Call& call, std::string_view name, size_t count,
               int64_t least);

std::string ReadAutoPad(const Call& call);

// A window of `sizes` with the call's strides, dilations and explicit pads.
Window ReadWindow(const Call& call, const Dims& sizes);

// The same, with the padding that auto_pad gives it over `dims`.
Window ReadWindowOver(const Call& call, const Dims& sizes, const Dims& dims);

// The elements from a window's first to its last.
int64_t Extent(const WindowDimension& window);

// Shares `total` between the two ends. The high end gets any odd one if
// `upper`.
void SplitPadding(int64_t total, bool upper, WindowDimension& window);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_WINDOW_H_
