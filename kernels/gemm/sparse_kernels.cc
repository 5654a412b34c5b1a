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

template <typename T>
void FindMasks(const SliceRows& rows, int64_t steps, uint64_t* masks) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto zeros = [&](auto values, int64_t step) HWY_ATTR {
    return hn::BitsFromMask(d, hn::Eq(values, hn::Zero(d))) << step;
  };
  const uint64_t all = ~uint64_t{0} >> (kMaxSliceSteps - steps);
  for (int64_t r = 0; r < rows.count; ++r) {
    const T* row = As<T>(rows.lhs + rows.offsets[r]);
    const std::byte* ahead =
        rows.lhs + rows.offsets[std::min(r + kRowsAhead, rows.count - 1)];
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kMaxSliceSteps * kSparseStepBytes; i += kCacheLine)
      hwy::Prefetch(ahead + i);
    uint64_t bits = 0;
    if (steps == kMaxSliceSteps) {
      HWY_UNROLL(8)
      for (int64_t k = 0; k < kMaxSliceSteps; k += kLanes)
        bits |= zeros(hn::LoadU(d, row + k), k);
    } else {
      int64_t k = 0;
      for (; k + kLanes <= steps; k += kLanes)
        bits |= zeros(hn::LoadU(d, row + k), k);
      if (k < steps) bits |= zeros(hn::LoadN(d, row + k, steps - k), k);
    }
    masks[r] = ~bits & all;
  }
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
void Multiply(const Slice& given) {
  const Slice slice = given;  // Which no store can change.
  RowSums<Format, kPanels> sums(slice.panels);
  const std::byte* ahead = slice.ahead.data;
  for (int64_t r = 0; r < slice.rows.count; ++r) {
    for (int64_t i = 0; i < slice.lines_per_row; ++i, ahead += kCacheLine) {
      HWY_UNROLL(6)
      for (int p = 0; p < kPanels; ++p)
        __builtin_prefetch(ahead + p * slice.ahead.stride, 0, 2);
    }
    const std::byte* next =
        slice.rows.lhs +
        slice.rows.offsets[std::min(r + 1, slice.rows.count - 1)];
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kMaxSliceSteps * kSparseStepBytes; i += kCacheLine)
      hwy::Prefetch(next + i);
    sums.Run(slice.rows.lhs + slice.rows.offsets[r], slice.masks[r],
             slice.first, slice.sums + r * slice.sums_stride);
  }
}

template <class Format>
SparseKernels KernelsOf() {
  constexpr int kMaxPanels = std::min<int64_t>(
      kMaxSlicePanels, kMaxSliceBytes / (kMaxSliceSteps * Format::kStepBytes));
  SparseKernels kernels;
  kernels.max_panels = kMaxPanels;
  kernels.find_masks = FindMasks<typename Format::Sum>;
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
