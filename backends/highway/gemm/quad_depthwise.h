#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_QUAD_DEPTHWISE_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_QUAD_DEPTHWISE_H_

#include <cstdint>

#include "backends/highway/gemm/depthwise.h"

// A sliding depthwise kernel for 3 by 3 windows of u8 by s8, on AVX-512 with
// VNNI. Each channel's three lines go into one quad, so that one instruction
// takes a column of the window.
//
// Its weights are such quads, with a fourth byte of 0: for each column of the
// window, one for each channel. They are not advanced to the first line that is
// inside the input, which DepthwiseLine::first_line gives instead.

namespace thunkrt::gemm {

inline constexpr int64_t kQuadWindow = 3;

// Null if this CPU has none. The window must suit a SlidingKernel too.
DepthwiseKernel SelectQuadDepthwiseKernel(int64_t stride);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_QUAD_DEPTHWISE_H_
