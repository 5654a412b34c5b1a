#include "backends/highway/gemm/microkernels.h"

#include <algorithm>
#include <utility>

#include "backends/highway/gemm/bf16_microkernels.h"
#include "backends/highway/gemm/byte_microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/microkernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backends/highway/gemm/formats-inl.h"
#include "backends/highway/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

template <class Format, int kRows>
HWY_INLINE void SumColumnwise(const Panel& panel, const Tile& tile) {
  Accumulators<Format, kRows, 2> acc(panel, tile);
  const Format format;
  const std::byte* rhs = panel.rhs;
  for (const Segment& segment : panel.segments) {
    const auto weights = format.Load(rhs);
    const int64_t offset = segment.begin + panel.column * Format::kColumnBytes;
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      const auto values = format.Load(acc.rows[r] + offset);
      auto& sums = acc.sums[r];
      sums[0] = hn::MulAdd(values.first, weights.first, sums[0]);
      sums[1] = hn::MulAdd(values.second, weights.second, sums[1]);
    }
    rhs += panel.step_stride;
  }
  acc.Store(panel, tile);
}

template <class Format, int kRows>
HWY_FLATTEN void Columnwise(const Panel& panel, const Tile& tiles) {
  ForEachTile<kRows>(tiles, [&](const Tile& tile) HWY_ATTR {
    SumColumnwise<Format, kRows>(panel, tile);
  });
}

// Dot products spread so many terms over their lanes, and add up such blocks in
// f64. More would lose accuracy, and fewer make the horizontal sums show.
constexpr int64_t kDotBlock = 4096;

// Adds the dot products of `row` with kColumns columns that start at `rhs`.
template <typename T, int kColumns>
HWY_INLINE void DotColumns(const T* row, int64_t depth, const std::byte* rhs,
                           int64_t stride, double* totals) {
  const hn::ScalableTag<T> d;
  constexpr int kLanes = hn::MaxLanes(d);
  hn::Vec<decltype(d)> sums[kColumns];
  HWY_UNROLL(8)
  for (int c = 0; c < kColumns; ++c) sums[c] = hn::Zero(d);
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    const auto values = hn::LoadU(d, row + k);
    HWY_UNROLL(8)
    for (int c = 0; c < kColumns; ++c) {
      const T* column = As<T>(rhs + c * stride) + k;
      sums[c] = hn::MulAdd(values, hn::LoadU(d, column), sums[c]);
    }
  }
  if (k < depth) {
    const auto values = hn::LoadN(d, row + k, depth - k);
    HWY_UNROLL(8)
    for (int c = 0; c < kColumns; ++c) {
      const T* column = As<T>(rhs + c * stride) + k;
      sums[c] = hn::MulAdd(values, hn::LoadN(d, column, depth - k), sums[c]);
    }
  }
  HWY_UNROLL(8)
  for (int c = 0; c < kColumns; ++c) totals[c] += hn::ReduceSum(d, sums[c]);
}

template <typename T, int kColumns>
HWY_INLINE void DotInBlocks(const T* row, int64_t depth, const std::byte* rhs,
                            int64_t stride, T* out) {
  double totals[kColumns] = {};
  for (int64_t k = 0; k < depth; k += kDotBlock) {
    DotColumns<T, kColumns>(row + k, std::min(kDotBlock, depth - k),
                            rhs + k * sizeof(T), stride, totals);
  }
  std::copy_n(totals, kColumns, out);
}

// One row, of one segment.
template <typename T>
HWY_INLINE void DotRow(const Panel& panel, const Tile& tile) {
  constexpr int kTogether = 4;
  const Segment& segment = panel.segments[0];
  const T* row = As<T>(panel.lhs + tile.row_offsets[0] + segment.begin);
  const int64_t depth = (segment.end - segment.begin) / sizeof(T);
  const int64_t stride = panel.step_stride;
  auto* out = reinterpret_cast<T*>(tile.sums);
  int64_t c = 0;
  for (; c + kTogether <= panel.columns; c += kTogether) {
    DotInBlocks<T, kTogether>(row, depth, panel.rhs + c * stride, stride,
                              out + c);
  }
  for (; c < panel.columns; ++c) {
    DotInBlocks<T, 1>(row, depth, panel.rhs + c * stride, stride, out + c);
  }
}

template <typename T>
void DotProducts(const Panel& panel, const Tile& tiles) {
  ForEachTile<1>(tiles,
                 [&](const Tile& tile) HWY_ATTR { DotRow<T>(panel, tile); });
}

Microkernels SelectOuterProducts(ElementType type) {
  using enum ElementType;
  switch (type) {
    case kBF16:
      return OuterProductKernels<BFloat16, 6>(kF32, kF32);
    case kF16:
      return OuterProductKernels<Widened<hwy::float16_t>, 6>(kF32, kF32);
    case kF64:
      return OuterProductKernels<Plain<double>, 6>(kF64, kF64);
    case kC64:
      return OuterProductKernels<Complex<float>, 4>(kC64, kC64);
    case kC128:
      return OuterProductKernels<Complex<double>, 4>(kC128, kC128);
    case kS32:
      return OuterProductKernels<Plain<uint32_t>, 2>(kS32, kS32);
    case kS64:
      return OuterProductKernels<Plain<uint64_t>, 2>(kS64, kS64);
    default:
      return OuterProductKernels<Plain<float>, 6, true>(kF32, kF32);
  }
}

template <typename T>
Microkernels ColumnwiseKernels(ElementType type) {
  using Format = Plain<T>;
  Microkernels kernels = Describe<Format>(type, type);
  kernels.columnwise = true;
  kernels.max_rows = kMaxTileRows;
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    ((kernels.tiles[kIndex + 1][2] = Columnwise<Format, kIndex + 1>), ...);
  }(std::make_integer_sequence<int, kMaxTileRows>());
  return kernels;
}

template <typename T>
Microkernels DotProductKernels(ElementType type) {
  Microkernels kernels = Describe<Plain<T>>(type, type);
  kernels.max_rows = 1;
  kernels.takes_addends = false;
  kernels.tiles[1][2] = DotProducts<T>;
  return kernels;
}

Microkernels SelectForTarget(Method method, ElementType type) {
  const bool doubles = type == ElementType::kF64;
  switch (method) {
    case Method::kColumnwise:
      if (type == ElementType::kS32) return ColumnwiseKernels<uint32_t>(type);
      return doubles ? ColumnwiseKernels<double>(type)
                     : ColumnwiseKernels<float>(type);
    case Method::kDotProducts:
      return doubles ? DotProductKernels<double>(type)
                     : DotProductKernels<float>(type);
    default:
      return SelectOuterProducts(type);
  }
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

Microkernels SelectMicrokernels(Method method, ElementType rhs_type) {
  if (method == Method::kBf16Pairs) return SelectBf16Microkernels();
  if (ByteWidth(rhs_type) == 1) return SelectByteMicrokernels(method, rhs_type);
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)(method, rhs_type);
}

}  // namespace thunkrt::gemm
#endif
