#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_WINOGRAD_KERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_WINOGRAD_KERNELS_H_

#include <cstddef>
#include <cstdint>

// Winograd's transforms for 3 by 3 windows of f32. A tile of `side` by `side`
// outputs, where that is 2 or 4, reads a patch of inputs that is 2 wider. The
// patch and the window each become as many points as the patch has pixels, and
// the points' products become the tile. Strides are in bytes.

namespace thunkrt::gemm {

inline constexpr int kMaxPatchSide = 6;
// Channels are at least as many as any vector holds.
inline constexpr int64_t kMinWinogradChannels = 16;

// How large some floats are, by their biased exponents.
struct Magnitudes {
  int64_t largest = 0;  // 255 for NaN and infinities.
  int64_t sum = 0;
  int64_t count = 0;  // Of those that are neither zero nor denormal.
};

struct WinogradKernels {
  // `pixels` are the patch's, line by line.
  void (*transform_patch)(const std::byte* const* pixels, int64_t channels,
                          std::byte* points, int64_t point_stride) = nullptr;
  // Takes whole vectors of columns.
  void (*transform_tile)(const std::byte* points, int64_t point_stride,
                         int64_t columns, std::byte* tile, int64_t line_stride,
                         int64_t pixel_stride) = nullptr;
  // From the nine steps of a panel that are one channel's taps, `tap_stride`
  // apart, to one for each point.
  void (*transform_window)(const std::byte* taps, int64_t tap_stride,
                           std::byte* points, int64_t point_stride) = nullptr;
  // Adds rows of contiguous floats, of fewer than 2^23 in all.
  void (*measure)(const std::byte* data, int64_t rows, int64_t stride,
                  int64_t columns, Magnitudes& magnitudes) = nullptr;
};

WinogradKernels SelectWinogradKernels(int side);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_WINOGRAD_KERNELS_H_
