#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_SPARSE_KERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_SPARSE_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/element_type.h"

// Kernels that skip the zeros of the left operand, such as a relu leaves. Each
// takes one row at a time through several of the micro-kernels' panels, and
// visits only the steps in that row's mask. It loads a weight for every
// multiplication, so it works on a slice of the panels that stays in L1.

namespace thunkrt::gemm {

// A step of the left operand is an f32, a pair of s16 or a quad of u8.
inline constexpr int64_t kSparseStepBytes = 4;
// A slice has a step for each bit of a mask, at most.
inline constexpr int64_t kMaxSliceSteps = 64;
// Twelve vectors of sums, as in a tile.
inline constexpr int kMaxSlicePanels = 6;
// On AVX2, four fill half of L1, and have just enough sums in flight.
inline constexpr int64_t kPreferredSlicePanels = 4;
// Three quarters of the smallest L1, since rows and sums pass through it too.
inline constexpr int64_t kMaxSliceBytes = 24 << 10;

// The same stretch of several rows of the left operand.
struct SliceRows {
  const std::byte* lhs;
  const int64_t* offsets;
  int64_t count;
};

// Some steps of neighbouring panels.
struct SlicePanels {
  const std::byte* data;
  int64_t stride;
};

// A row's steps that are not zero. Only quads can be large.
struct RowMasks {
  uint64_t plain;
  uint64_t large;
};

constexpr uint64_t AllSteps(int64_t steps) {
  return ~uint64_t{0} >> (kMaxSliceSteps - steps);
}

struct StepCounts {
  int64_t plain = 0;
  int64_t large = 0;
};

// The most that two bytes of a quad may add up to, so that four products with
// weights up to this size add up to an s16.
constexpr int16_t SafeSum(int largest_weight) {
  return static_cast<int16_t>(INT16_MAX / 2 / largest_weight);
}

struct Slice {
  SliceRows rows;
  int64_t steps;
  int16_t safe_sum;
  RowMasks* masks;   // For each row, and one more.
  bool finds_masks;  // Or else an earlier slice of these rows has.
  SlicePanels panels;
  bool first;  // Whether there are no sums to add to yet.
  std::byte* sums;
  int64_t sums_stride;
  // Each row fetches so many cache lines of each of these panels, in order.
  SlicePanels ahead;
  int64_t lines_per_row;
};

struct SparseKernels {
  int max_panels = 0;
  // Among the first `steps` of each row, which are at most a slice's.
  StepCounts (*count_steps)(const SliceRows&, int64_t steps,
                            int16_t safe_sum) = nullptr;
  // By number of panels. A slice's rows must be taken in order.
  using Function = void (*)(const Slice&, int64_t first_row, int64_t end_row);
  std::array<Function, kMaxSlicePanels + 1> multiply = {};
};

// For panels of f32, of pairs of s16, or of quads of s8 if `lhs_type` is u8.
SparseKernels SelectSparseKernels(ElementType lhs_type);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_SPARSE_KERNELS_H_
