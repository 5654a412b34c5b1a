#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_DEPTHWISE_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_DEPTHWISE_H_

#include <cstddef>
#include <cstdint>

#include "base/shape.h"
#include "program/window.h"

namespace thunkrt::gemm {

// The taps [begin, end) of a window that lie inside its input.
struct TapRange {
  int64_t first_input = 0;  // Under tap 0.
  int64_t begin = 0;
  int64_t end = 0;
};

// For a window with no base dilation, at output `position`.
inline TapRange TapsInside(const WindowDimension& window, int64_t input_size,
                           int64_t position) {
  TapRange taps{position * window.stride - window.padding_low, 0, window.size};
  const int64_t room = input_size - taps.first_input;
  if (taps.first_input < 0) {
    taps.begin = CeilDiv(-taps.first_input, window.window_dilation);
  }
  if (room <= (window.size - 1) * window.window_dilation) {
    taps.end = room <= 0 ? 0 : CeilDiv(room, window.window_dilation);
  }
  return taps;
}

// Part of one line of the output of a convolution whose groups have as many
// outputs as inputs, and no more than a vector holds. Channels are contiguous
// in all three arrays, and strides are in elements.
struct DepthwiseLine {
  // Both are at the first of `lines` lines of the window.
  const std::byte* input;
  const float* weights;
  int64_t lines;
  int64_t first_line;         // Its number in the window.
  int64_t input_line_stride;  // Between the window's lines.
  int64_t weights_line_stride;
  int64_t input_pixel_stride;
  int64_t weights_tap_stride;
  int64_t weights_member_stride;  // Between the inputs of a group.
  WindowDimension window;         // Along the line.
  int64_t input_pixels;
  int64_t first_pixel;
  int64_t pixels;
  int64_t channels;
  std::byte* sums;  // f32, or s32 if the input is bytes.

  // Only a SlidingKernel takes other values than those given here.
  int64_t sums_stride;             // In bytes: dense.
  int64_t weights_channel_stride;  // 1. It holds between whole vectors.
  const std::byte* bias;           // Null. These are as in a Panel.
  const std::byte* lower_bound;
  const std::byte* upper_bound;
};

using DepthwiseKernel = void (*)(const DepthwiseLine&);

// Bytes are summed in f32, which is exact for so many taps.
inline constexpr int64_t kMaxByteTaps = (1 << 24) / (255 * 255);
// Channels must be a multiple of this, unless each is a group of its own.
inline constexpr int64_t kGroupedChannels = 8;

// Null unless the input is f32, s8 or u8 in groups of one, or f32 in groups of
// four or eight on a CPU with vectors of kGroupedChannels.
DepthwiseKernel SelectDepthwiseKernel(ElementType input, int64_t group_size);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_DEPTHWISE_H_
