#ifndef THUNKRT_KERNELS_GEMM_FINISH_H_
#define THUNKRT_KERNELS_GEMM_FINISH_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace thunkrt::gemm {

// One operation on a block of sums. Strides are in bytes.
struct FinishStep {
  enum class Op : uint8_t {
    kAdd,
    kSubtract,
    kSubtractFrom,
    kMultiply,
    kAtLeast,  // These two keep a NaN sum. The bound is neither NaN nor -0.
    kAtMost,
    kAddInteger,  // The rest are for s32 sums.
    kSubtractInteger,
    kToFloat,
  };
  Op op;
  const std::byte* operand;  // At the block's first row and column.
  int64_t row_stride;
  int64_t column_stride;  // The size of an element, or 0 to broadcast.
};

// Enough for a zero point, conversion, scale, bias, residual and both bounds.
inline constexpr int kMaxFinishSteps = 7;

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
  int num_steps = 0;
  int num_upcoming = 0;
  std::array<FinishStep, kMaxFinishSteps> steps;
  std::array<Upcoming, kMaxUpcoming> upcoming;  // Prefetched a tile at a time.
};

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

#endif  // THUNKRT_KERNELS_GEMM_FINISH_H_
