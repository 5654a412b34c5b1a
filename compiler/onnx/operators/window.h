#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_WINDOW_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_WINDOW_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "compiler/onnx/call.h"
#include "program/operations.h"

// The attributes that convolutions and pooling share.

namespace thunkrt::onnx_import {

// A list of `count` sizes, each from `least` to Call::kMaxCount. They are all
// `least` if the attribute is absent or wrong.
Dims ReadSizes(const Call& call, std::string_view name, size_t count,
               int64_t least);

std::string ReadAutoPad(const Call& call);

// A window, and further padding in each of its dimensions. That is for what
// depends on a free size, which a window cannot hold.
struct PaddedWindow {
  explicit PaddedWindow(Window given)
      : window(std::move(given)), low(window.size()), high(window.size()) {}

  // Shares `total` between the two ends of dimension `d`, in place of what it
  // has. The high end gets any odd one if `upper`.
  void Split(size_t d, Size total, bool upper);
  // `x` with the further padding, where the window starts at `first_axis`.
  Array Pad(Array x, int64_t first_axis, Array fill) const;

  Window window;
  Sizes low;
  Sizes high;
};

// A window of `sizes` with the call's strides, dilations and explicit pads.
Window ReadWindow(const Call& call, const Sizes& sizes);

// The same, with the padding that auto_pad gives it over `dims`.
PaddedWindow ReadWindowOver(const Call& call, const Sizes& sizes,
                            const Sizes& dims);

// The elements from a window's first to its last.
int64_t Extent(const WindowDimension& window);

// The places that a window has along `size` elements. It is below 1 if the
// window does not fit.
Size Places(const WindowDimension& window, Size size);

// Presumes that `window` fits `dims`, if that makes for plainer formulas.
void PresumeItFits(const PaddedWindow& window, const Sizes& dims);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_WINDOW_H_
