#include "kernels/gemm/sparse_kernels.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/sparse_kernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "kernels/gemm/byte_formats-inl.h"
#include "kernels/gemm/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

// Fewer independent sums than this leave the multipliers waiting.
constexpr int kMinSumsInFlight = 8;
// Rows lie far apart, so the hardware does not see the next ones coming.
constexpr int64_t kRowsAhead = 4;

// A bit for each of a row's steps that has any bit set. So -0 is not skipped.
HWY_INLINE uint64_t MaskOf(const std::byte* row, int64_t steps) {
  const hn::ScalableTag<int32_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto* words = As<int32_t>(row);
  uint64_t zeros = 0;
  const auto add = [&](auto values, int64_t step) HWY_ATTR {
    zeros |= hn::BitsFromMask(d, hn::Eq(values, hn::Zero(d))) << step;
  };
  if (steps == kMaxSliceSteps) {
    HWY_UNROLL(8)
    for (int64_t k = 0; k < kMaxSliceSteps; k += kLanes)
      add(hn::LoadU(d, words + k), k);
    return ~zeros;
  }
  int64_t k = 0;
  for (; k + kLanes <= steps; k += kLanes) add(hn::LoadU(d, words + k), k);
  if (k < steps) add(hn::LoadN(d, words + k, steps - k), k);
  return ~zeros & ((uint64_t{1} << steps) - 1);
}

int64_t CountNonzeros(const SliceRows& rows, int64_t steps) {
  int64_t count = 0;
  for (int64_t r = 0; r < rows.count; ++r)
    count += hwy::PopCount(MaskOf(rows.lhs + rows.offsets[r], steps));
  return count;
}

// One row's sums, in registers. A narrow slice has a second set of them, and
// steps go to each in turn.
template <class Format, int kPanels>
class RowSums {
 public:
  HWY_INLINE explicit RowSums(const SlicePanels& panels) {
    HWY_UNROLL(6)
    for (int p = 0; p < kPanels; ++p) {
      panels_[p] = panels.data + p * panels.stride;
      KeepInRegister(panels_[p]);
    }
  }

  HWY_INLINE void Run(const std::byte* row, uint64_t mask, bool first,
                      std::byte* sums) {
    KeepInRegister(row);
    auto* out = reinterpret_cast<typename Format::Sum*>(sums);
    HWY_UNROLL(12)
    for (auto& sum : sums_) sum = hn::Zero(D());
    if (!first) {
      HWY_UNROLL(12)
      for (int v = 0; v < kVectors; ++v)
        sums_[v] = hn::LoadU(D(), out + v * Format::kLanes);
    }
    while (mask != 0) {
      AddNext<0>(row, mask);
      if constexpr (kTwoSets) {
        if (mask == 0) break;
        AddNext<kVectors>(row, mask);
      }
    }
    HWY_UNROLL(12)
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (kTwoSets) sums_[v] = hn::Add(sums_[v], sums_[kVectors + v]);
      hn::StoreU(sums_[v], D(), out + v * Format::kLanes);
    }
  }

 private:
  using D = typename Format::D;
  static constexpr int kVectors = 2 * kPanels;
  static constexpr bool kTwoSets =
      kVectors < kMinSumsInFlight && hwy::IsFloat<typename Format::Sum>();

  template <int kFirst>
  HWY_INLINE void AddNext(const std::byte* row, uint64_t& mask) {
    const int64_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(mask);
    mask &= mask - 1;
    int64_t offset = k * Format::kStepBytes;
    KeepInRegister(offset);
    HWY_UNROLL(6)
    for (int p = 0; p < kPanels; ++p) {
      auto* pair = sums_ + kFirst + 2 * p;
      Format::Accumulate(row + k * kSparseStepBytes,
                         Format().Load(panels_[p] + offset), pair[0], pair[1]);
    }
  }

  const std::byte* panels_[kPanels];
  hn::Vec<D> sums_[(kTwoSets ? 2 : 1) * kVectors];
};

template <class Format, int kPanels>
void Multiply(const Slice& given, int64_t first_row, int64_t end_row) {
  const Slice slice = given;  // Which no store can change.
  const auto row = [&slice](int64_t r) {
    return slice.rows.lhs + slice.rows.offsets[std::min(r, slice.rows.count - 1)];
  };
  RowSums<Format, kPanels> sums(slice.panels);
  const std::byte* ahead =
      slice.ahead.data + first_row * slice.lines_per_row * kCacheLine;
  if (slice.finds_masks && first_row == 0)
    slice.masks[0] = MaskOf(row(0), slice.steps);
  for (int64_t r = first_row; r < end_row; ++r) {
    for (int64_t i = 0; i < slice.lines_per_row; ++i, ahead += kCacheLine) {
      HWY_UNROLL(6)
      for (int p = 0; p < kPanels; ++p)
        __builtin_prefetch(ahead + p * slice.ahead.stride, 0, 2);
    }
    const std::byte* later = row(r + kRowsAhead);
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kMaxSliceSteps * kSparseStepBytes; i += kCacheLine)
      hwy::Prefetch(later + i);
    // A row early, so that the loop over the mask never waits for it.
    if (slice.finds_masks) slice.masks[r + 1] = MaskOf(row(r + 1), slice.steps);
    sums.Run(row(r), slice.masks[r], slice.first,
             slice.sums + r * slice.sums_stride);
  }
}

template <class Format>
SparseKernels KernelsOf() {
  constexpr int kMaxPanels = std::min<int64_t>(
      kMaxSlicePanels, kMaxSliceBytes / (kMaxSliceSteps * Format::kStepBytes));
  SparseKernels kernels;
  kernels.max_panels = kMaxPanels;
  kernels.count_nonzeros = CountNonzeros;
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    kernels.multiply = {nullptr, Multiply<Format, kIndex + 1>...};
  }(std::make_integer_sequence<int, kMaxPanels>());
  return kernels;
}

SparseKernels SelectForTarget(ElementType type) {
  return type == ElementType::kF32 ? KernelsOf<Plain<float>>()
                                   : KernelsOf<Pairs<int16_t>>();
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

SparseKernels SelectSparseKernels(ElementType lhs_type) {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)(lhs_type);
}

}  // namespace thunkrt::gemm
#endif
