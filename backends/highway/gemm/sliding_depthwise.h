#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_SLIDING_DEPTHWISE_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_SLIDING_DEPTHWISE_H_

#include <cstdint>

#include "backends/highway/gemm/depthwise.h"

// Depthwise kernels for the usual windows. They load each input once for all
// the neighbouring pixels that use it, and can add a bias and apply bounds.

namespace thunkrt::gemm {

// So many pixels go together. Their sums are enough to keep the multipliers
// busy, and leave AVX2 the registers for a line of seven weights.
inline constexpr int kSlidingPixels = 7;

struct SlidingKernel {
  DepthwiseKernel sum = nullptr;  // Null if there is none.
  int64_t lanes = 0;
};

// `window` is along the line.
SlidingKernel SelectSlidingKernel(ElementType input, int64_t channels,
                                  int64_t group_size,
                                  const WindowDimension& window);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_SLIDING_DEPTHWISE_H_
