#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_FINISH_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_FINISH_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/highway/gemm/microkernels.h"

namespace thunkrt::gemm {

struct Quantization {
  float zero = 0;
  float scale = 1;
  float low = 0;  // The least and the greatest byte.
  float high = 0;
};

// One operation on a block of sums. Strides are in bytes.
struct FinishStep {
  enum class Op : uint8_t {
    kAdd,
    kSubtract,
    kSubtractFrom,
    kMultiply,
    kDivide,
    kAtLeast,  // These two keep a NaN sum. The bound is neither NaN nor -0.
    kAtMost,
    kAddInteger,  // The rest are for sums of four bytes.
    kSubtractInteger,
    kDequantize,       // From s32 to the f32 that it stands for.
    kConvertAndScale,  // From s32 to f32, times the operand.
    // From f32 to s32: divides by the scale, rounds, adds the zero and clamps.
    // NaN becomes 0.
    kQuantize,
    kAddU8,  // These two add the numbers that the operand's bytes stand for.
    kAddS8,
  };
  Op op;
  const std::byte* operand;  // At the block's first row and column.
  int64_t row_stride;
  int64_t column_stride;  // The size of an element, or 0 to broadcast.
  const Quantization* quantization;
};

// Enough to quantize a convolution's sums, add a residual and quantize again.
inline constexpr int kMaxFinishSteps = 10;

// An array that a block will soon read or write, at its first row and column.
struct Upcoming {
  const std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Enough for an optimiser's weights and two moments, and one more.
inline constexpr int kMaxUpcoming = 4;

// What happens to a block's sums on their way to memory. It is done a tile at a
// time, so that the arithmetic of the next tile hides its cache misses.
struct Finish {
  std::byte* out = nullptr;  // May have the same elements as an operand.
  int64_t out_stride = 0;
  bool narrows = false;  // Whether `out` takes the low byte of each s32.
  int num_steps = 0;
  int num_upcoming = 0;
  std::array<FinishStep, kMaxFinishSteps> steps;
  std::array<Upcoming, kMaxUpcoming> upcoming;  // Prefetched a tile at a time.
};

inline void PrefetchUpcoming(const Finish& finish, int64_t row, int64_t rows,
                             int64_t column, int64_t columns) {
  for (int i = 0; i < finish.num_upcoming; ++i) {
    const Upcoming& array = finish.upcoming[i];
    // Backwards, since a line that starts earlier has been fetched already.
    for (int64_t last = (column + columns - 1) * array.column_stride;
         last >= column * array.column_stride; last -= kCacheLine) {
      for (int64_t r = row; r < row + rows; ++r)
        __builtin_prefetch(array.data + r * array.row_stride + last);
    }
  }
}

// Sums that lie at `row` and `column` of the block that a Finish describes.
struct SumsView {
  const std::byte* data;
  int64_t stride;
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
  int first_step = 0;  // Those before have been done.
};

using FinishKernel = void (*)(const Finish&, const SumsView&);

// For sums of 4, 8 or 16 bytes. Steps compute in f32 or s32, in f64, and not at
// all, respectively.
FinishKernel SelectFinishKernel(int64_t sum_bytes);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_FINISH_H_
