#include "backends/highway/gemm/sparse_kernels.h"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/sparse_kernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/byte_formats-inl.h"
#include "backends/highway/gemm/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

// Rows lie far apart, so the hardware does not see the next ones coming.
constexpr int64_t kRowsAhead = 4;

using Steps = hn::ScalableTag<int32_t>;

// A bit for each of a row's steps of which `test` holds. Bits past the last
// step are as for 0.
template <class Test>
HWY_INLINE uint64_t BitsWhere(const std::byte* row, int64_t steps,
                              const Test& test) {
  const Steps d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto* words = As<int32_t>(row);
  uint64_t bits = 0;
  const auto add = [&](auto values, int64_t step) HWY_ATTR {
    bits |= hn::BitsFromMask(d, test(values)) << step;
  };
  if (steps == kMaxSliceSteps) {
    HWY_UNROLL(8)
    for (int64_t k = 0; k < kMaxSliceSteps; k += kLanes)
      add(hn::LoadU(d, words + k), k);
    return bits;
  }
  int64_t k = 0;
  for (; k + kLanes <= steps; k += kLanes) add(hn::LoadU(d, words + k), k);
  if (k < steps) add(hn::LoadN(d, words + k, steps - k), k);
  return bits;
}

// The steps that have any bit set, so -0 is among them.
HWY_INLINE uint64_t Nonzeros(const std::byte* row, int64_t steps) {
  const auto is_zero = [](auto x)
                           HWY_ATTR { return hn::Eq(x, hn::Zero(Steps())); };
  return ~BitsWhere(row, steps, is_zero) & AllSteps(steps);
}

// Clears the lowest bit of `mask`, and returns its number.
HWY_INLINE int64_t TakeStep(uint64_t& mask) {
  const int64_t step = hwy::Num0BitsBelowLS1Bit_Nonzero64(mask);
  mask &= mask - 1;
  return step;
}

template <class Format>
HWY_INLINE int64_t OffsetOfStep(int64_t step) {
  int64_t offset = step * Format::kStepBytes;
  KeepInRegister(offset);
  return offset;
}

// A row's kernel finds its masks, and adds its products to two vectors of sums
// for each panel. This one takes a step at a time.
template <class Format>
struct SingleSteps : Format {
  static HWY_INLINE RowMasks Find(const std::byte* row, int64_t steps,
                                  int16_t) {
    return {Nonzeros(row, steps)};
  }

  template <int kPanels>
  static HWY_INLINE void AddStep(const std::byte* row, int64_t step,
                                 const std::byte* const* panels,
                                 typename Format::V* sums) {
    const int64_t offset = OffsetOfStep<Format>(step);
    HWY_UNROLL(6)
    for (int p = 0; p < kPanels; ++p) {
      Format::Accumulate(row + step * kSparseStepBytes,
                         Format().Load(panels[p] + offset), sums[2 * p],
                         sums[2 * p + 1]);
    }
  }

  template <int kPanels>
  static HWY_INLINE void Add(const std::byte* row, RowMasks masks,
                             const std::byte* const* panels,
                             typename Format::V* sums) {
    // Fewer independent sums than this leave the multipliers waiting.
    constexpr int kMinSumsInFlight = 8;
    if constexpr (2 * kPanels >= kMinSumsInFlight ||
                  !hwy::IsFloat<typename Format::Sum>()) {
      while (masks.plain != 0)
        AddStep<kPanels>(row, TakeStep(masks.plain), panels, sums);
    } else {
      typename Format::V others[2 * kPanels];
      HWY_UNROLL(6)
      for (auto& sum : others) sum = hn::Zero(typename Format::D());
      while (masks.plain != 0) {
        AddStep<kPanels>(row, TakeStep(masks.plain), panels, sums);
        if (masks.plain == 0) break;
        AddStep<kPanels>(row, TakeStep(masks.plain), panels, others);
      }
      HWY_UNROLL(6)
      for (int v = 0; v < 2 * kPanels; ++v)
        sums[v] = hn::Add(sums[v], others[v]);
    }
  }
};

#if HWY_TARGET != HWY_SCALAR

// Takes two quads at a time, and adds four of their products in 16 bits. That
// cannot overflow unless a quad is large: one in which two bytes add up to more
// than the safe sum. Those are taken alone, and in halves.
struct TwoQuads : Quads {
  static HWY_INLINE RowMasks Find(const std::byte* row, int64_t steps,
                                  int16_t safe_sum) {
    const auto is_large = [safe_sum](auto quads) HWY_ATTR {
      const auto pairs = hn::SatWidenMulPairwiseAdd(
          Words(), hn::BitCast(UnsignedBytes(), quads), hn::Set(Bytes(), 1));
      const auto excess =
          hn::SaturatedSub(hn::BitCast(hn::RebindToUnsigned<Words>(), pairs),
                           hn::Set(hn::RebindToUnsigned<Words>(), safe_sum));
      return hn::Gt(hn::BitCast(Steps(), excess), hn::Zero(Steps()));
    };
    const uint64_t nonzeros = Nonzeros(row, steps);
    const uint64_t large = BitsWhere(row, steps, is_large);
    const uint64_t small = nonzeros & ~large;
    // An odd one out is paired with a quad of zeros, or else counts as large.
    const uint64_t odd = 0 - static_cast<uint64_t>(hwy::PopCount(small) % 2);
    const uint64_t zeros = ~nonzeros & AllSteps(steps);
    const uint64_t spare = zeros != 0 ? zeros : small;
    const uint64_t changed = spare & (0 - spare) & odd;
    return {small ^ changed, large | (changed & small)};
  }

  template <int kPanels>
  static HWY_INLINE void Add(const std::byte* row, RowMasks masks,
                             const std::byte* const* panels, V* sums) {
    const auto products = [panels](auto quad, int64_t offset, int v) HWY_ATTR {
      return hn::SatWidenMulPairwiseAdd(
          Words(), quad, LoadBytes(panels[v / 2] + offset, v % 2));
    };
    const auto ones = hn::Set(Words(), 1);
    while (masks.plain != 0) {
      const int64_t first = TakeStep(masks.plain);
      const int64_t second = TakeStep(masks.plain);
      const auto early =
          Repeat(UnsignedBytes(), row + first * kSparseStepBytes);
      const auto late =
          Repeat(UnsignedBytes(), row + second * kSparseStepBytes);
      const int64_t early_offset = OffsetOfStep<Quads>(first);
      const int64_t late_offset = OffsetOfStep<Quads>(second);
      HWY_UNROLL(12)
      for (int v = 0; v < 2 * kPanels; ++v) {
        AddProducts(hn::Add(products(early, early_offset, v),
                            products(late, late_offset, v)),
                    ones, sums[v]);
      }
    }
    while (masks.large != 0) {
      const int64_t step = TakeStep(masks.large);
      const auto quad = Repeat(UnsignedBytes(), row + step * kSparseStepBytes);
      // No two of these exceed 256, so their products fit in 16 bits.
      const auto upper = hn::AverageRound(quad, hn::Zero(UnsignedBytes()));
      const auto lower = hn::Sub(quad, upper);
      const int64_t offset = OffsetOfStep<Quads>(step);
      HWY_UNROLL(12)
      for (int v = 0; v < 2 * kPanels; ++v) {
        AddNeighbours(products(upper, offset, v), sums[v]);
        AddNeighbours(products(lower, offset, v), sums[v]);
      }
    }
  }
};

#else

using TwoQuads = SingleSteps<Quads>;

#endif

template <class Multiplier>
StepCounts CountSteps(const SliceRows& rows, int64_t steps, int16_t safe_sum) {
  StepCounts counts;
  for (int64_t r = 0; r < rows.count; ++r) {
    const RowMasks masks =
        Multiplier::Find(rows.lhs + rows.offsets[r], steps, safe_sum);
    counts.plain += hwy::PopCount(masks.plain);
    counts.large += hwy::PopCount(masks.large);
  }
  return counts;
}

template <class Multiplier, int kPanels>
HWY_INLINE void MultiplyRow(const std::byte* row, RowMasks masks,
                            const std::byte* const* panels, bool first,
                            typename Multiplier::Sum* out) {
  const typename Multiplier::D d;
  KeepInRegister(row);
  typename Multiplier::V sums[2 * kPanels];
  HWY_UNROLL(12)
  for (auto& sum : sums) sum = hn::Zero(d);
  if (!first) {
    HWY_UNROLL(12)
    for (int v = 0; v < 2 * kPanels; ++v)
      sums[v] = hn::LoadU(d, out + v * Multiplier::kLanes);
  }
  Multiplier::template Add<kPanels>(row, masks, panels, sums);
  HWY_UNROLL(12)
  for (int v = 0; v < 2 * kPanels; ++v)
    hn::StoreU(sums[v], d, out + v * Multiplier::kLanes);
}

template <class Multiplier, int kPanels>
void Multiply(const Slice& given, int64_t first_row, int64_t end_row) {
  const Slice slice = given;  // Which no store can change.
  const auto row = [&slice](int64_t r) {
    return slice.rows.lhs +
           slice.rows.offsets[std::min(r, slice.rows.count - 1)];
  };
  const std::byte* panels[kPanels];
  HWY_UNROLL(6)
  for (int p = 0; p < kPanels; ++p) {
    panels[p] = slice.panels.data + p * slice.panels.stride;
    KeepInRegister(panels[p]);
  }
  const std::byte* ahead =
      slice.ahead.data + first_row * slice.lines_per_row * kCacheLine;
  if (slice.finds_masks && first_row == 0)
    slice.masks[0] = Multiplier::Find(row(0), slice.steps, slice.safe_sum);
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
    if (slice.finds_masks)
      slice.masks[r + 1] =
          Multiplier::Find(row(r + 1), slice.steps, slice.safe_sum);
    MultiplyRow<Multiplier, kPanels>(
        row(r), slice.masks[r], panels, slice.first,
        reinterpret_cast<typename Multiplier::Sum*>(slice.sums +
                                                    r * slice.sums_stride));
  }
}

template <class Multiplier, int kMostPanels = kMaxSlicePanels>
SparseKernels KernelsOf() {
  constexpr int kPanels = std::min<int64_t>(
      kMostPanels, kMaxSliceBytes / (kMaxSliceSteps * Multiplier::kStepBytes));
  SparseKernels kernels;
  kernels.max_panels = kPanels;
  kernels.count_steps = CountSteps<Multiplier>;
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    kernels.multiply = {nullptr, Multiply<Multiplier, kIndex + 1>...};
  }(std::make_integer_sequence<int, kPanels>());
  return kernels;
}

SparseKernels SelectForTarget(ElementType type) {
  if (type == ElementType::kF32) return KernelsOf<SingleSteps<Plain<float>>>();
  if (type == ElementType::kS16)
    return KernelsOf<SingleSteps<Pairs<int16_t>>>();
  // Two quads and their products take the registers of a sixth panel.
  return KernelsOf<TwoQuads, kMaxSlicePanels - 1>();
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
