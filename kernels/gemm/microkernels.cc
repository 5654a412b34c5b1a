#include "kernels/gemm/microkernels.h"

#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/microkernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "kernels/gemm/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

// Has a sum computed here and now. Left free, GCC reorders the steps of an
// unrolled loop until their products no longer fit in the registers.
template <class V>
HWY_INLINE void Settle([[maybe_unused]] V& sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm volatile("" : "+v"(sum.raw));
#endif
}

// A tile's sums and the rows that feed them, all in registers. Every loop over
// them must be unrolled for that. A lone vector is the first half of a panel.
template <class Format, int kRows, int kVectors>
struct Accumulators {
  using D = typename Format::D;
  using Sum = typename Format::Sum;
  static constexpr int kPanels = (kVectors + 1) / 2;

  HWY_INLINE Accumulators(const Panel& panel, const Tile& tile) {
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      rows[r] = panel.lhs + tile.row_offsets[r];
      HWY_UNROLL(8)
      for (int v = 0; v < 2 * kPanels; ++v) sums[r][v] = hn::Zero(D());
    }
  }

  // Adds the product of each row's element at `k` and a step of panel `p`.
  HWY_INLINE void Add(int64_t k, int p, const typename Format::Step& step) {
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      Format::Accumulate(rows[r] + k, step, sums[r][2 * p], sums[r][2 * p + 1]);
      Settle(sums[r][2 * p]);
      if constexpr (kVectors > 1) Settle(sums[r][2 * p + 1]);
    }
  }

  template <class Function>
  HWY_INLINE void ForEach(const Function& function) {
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v) function(r, v, sums[r][v]);
    }
  }

  HWY_INLINE void Store(const Panel& panel, const Tile& tile) {
    using V = hn::Vec<D>;
    ForEach([&](int r, int v, V& sum) HWY_ATTR {
      if (v % 2 == 0) Format::Order(sum, sums[r][v | 1]);
    });
    const int64_t offset = panel.column * Format::kColumnBytes;
    for (int i = 0; i < panel.num_addends; ++i) {
      const int64_t stride = panel.addends[i].row_stride;
      const std::byte* data =
          panel.addends[i].data + tile.row * stride + offset;
      ForEach([&](int r, int v, V& sum) HWY_ATTR {
        const Sum* row = As<Sum>(data + r * stride);
        sum = hn::Add(sum, hn::LoadU(D(), row + v * Format::kLanes));
      });
    }
    if (hwy::IsFloat<Sum>() && panel.lower_bound != nullptr) {
      const V bound = hn::Set(D(), *As<Sum>(panel.lower_bound));
      ForEach([&](int, int, V& sum) HWY_ATTR {
        sum = hn::IfThenElse(hn::Le(sum, bound), bound, sum);
      });
    }
    if (hwy::IsFloat<Sum>() && panel.upper_bound != nullptr) {
      const V bound = hn::Set(D(), *As<Sum>(panel.upper_bound));
      ForEach([&](int, int, V& sum) HWY_ATTR {
        sum = hn::IfThenElse(hn::Gt(sum, bound), bound, sum);
      });
    }
    std::byte* const out = tile.sums;
    const int64_t stride = tile.sums_stride;
    ForEach([&](int r, int v, V& sum) HWY_ATTR {
      auto* row = reinterpret_cast<Sum*>(out + r * stride);
      hn::StoreU(sum, D(), row + v * Format::kLanes);
    });
  }

  const std::byte* rows[kRows];
  hn::Vec<D> sums[kRows][2 * kPanels];
};

// Without unrolling, counting and prefetching are a fifth of a tall tile's
// instructions, which shows as soon as another thread shares the core.
constexpr int kUnroll = 4;
constexpr int64_t kCacheLine = 64;

// Stops the compiler from giving each row a pointer of its own to advance.
HWY_INLINE void KeepAsIndex(int64_t& index) { asm("" : "+r"(index)); }

template <class Format, int kRows, int kVectors, bool kUnrolled>
HWY_NOINLINE void SumSegments(const Panel& panel, const Tile& tile) {
  constexpr int64_t kLhsBytes = sizeof(typename Format::Lhs);
  Accumulators<Format, kRows, kVectors> acc(panel, tile);
  Format format;
  const std::byte* rhs = panel.rhs;
  const std::byte* prefetch = tile.prefetch;
  const int64_t step_stride =
      kUnrolled ? Format::kStepBytes : panel.step_stride;
  const int64_t panel_stride = panel.panel_stride;
  const int64_t prefetch_stride = panel.prefetch_stride;
  for (const Segment& segment : panel.segments) {
    format.Begin(panel, segment);
    const int64_t end = segment.end;
    int64_t k = segment.begin;
    while (kUnrolled && k <= end - kUnroll * kLhsBytes) {
      HWY_UNROLL(4)
      for (int i = 0; i < kUnroll; ++i) {
        acc.Add(k + i * kLhsBytes, 0, format.Load(rhs + i * step_stride));
      }
      hwy::Prefetch(prefetch);
      hwy::Prefetch(prefetch + 2 * prefetch_stride);
      rhs += kUnroll * step_stride;
      prefetch += kUnroll * prefetch_stride;
      KeepAsIndex(k += kUnroll * kLhsBytes);
    }
    while (k != end) {
      HWY_UNROLL(4)
      for (int p = 0; p < acc.kPanels; ++p) {
        acc.Add(k, p, format.Load(rhs + p * panel_stride));
        hwy::Prefetch(prefetch + p * panel_stride);
      }
      rhs += step_stride;
      prefetch += prefetch_stride;
      KeepAsIndex(k += kLhsBytes);
    }
  }
  acc.Store(panel, tile);
}

template <class Format, int kRows, int kVectors>
void OuterProducts(const Panel& panel, const Tile& tile) {
  if constexpr (Format::kUnrolled && kRows > kMaxWideRows && kVectors == 2) {
    if (panel.step_stride == Format::kStepBytes &&
        2 * panel.prefetch_stride <= kCacheLine) {
      return SumSegments<Format, kRows, kVectors, true>(panel, tile);
    }
  }
  SumSegments<Format, kRows, kVectors, false>(panel, tile);
}

template <class Format, int kRows>
void Columnwise(const Panel& panel, const Tile& tile) {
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

// The dot products of `row` with kColumns columns that start at `rhs`.
template <typename T, int kColumns>
HWY_INLINE void DotColumns(const T* row, int64_t depth, const std::byte* rhs,
                           int64_t stride, T* out) {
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
  for (int c = 0; c < kColumns; ++c) out[c] = hn::ReduceSum(d, sums[c]);
}

// One row, of one segment.
template <typename T>
void DotProducts(const Panel& panel, const Tile& tile) {
  constexpr int kTogether = 4;
  const Segment& segment = panel.segments[0];
  const T* row = As<T>(panel.lhs + tile.row_offsets[0] + segment.begin);
  const int64_t depth = (segment.end - segment.begin) / sizeof(T);
  const int64_t stride = panel.step_stride;
  auto* out = reinterpret_cast<T*>(tile.sums);
  int64_t c = 0;
  for (; c + kTogether <= panel.columns; c += kTogether) {
    DotColumns<T, kTogether>(row, depth, panel.rhs + c * stride, stride,
                             out + c);
  }
  for (; c < panel.columns; ++c) {
    DotColumns<T, 1>(row, depth, panel.rhs + c * stride, stride, out + c);
  }
}

template <class Format>
Microkernels Describe(ElementType lhs_type, ElementType sum_type) {
  Microkernels kernels;
  kernels.target = hwy::TargetName(HWY_TARGET);
  kernels.lhs_type = lhs_type;
  kernels.sum_type = sum_type;
  kernels.panel_columns =
      2 * Format::kLanes * sizeof(typename Format::Sum) / Format::kColumnBytes;
  kernels.step_depth = sizeof(typename Format::Lhs) / ByteWidth(lhs_type);
  kernels.step_bytes = Format::kStepBytes;
  return kernels;
}

// Rare formats have fewer kernels, and so has the fallback target, to keep the
// library small.
template <class Format, int kRows>
Microkernels OuterProductKernels(ElementType lhs_type, ElementType sum_type) {
  constexpr int kMaxRows = (HWY_TARGET & (HWY_EMU128 | HWY_SCALAR)) ? 2 : kRows;
  Microkernels kernels = Describe<Format>(lhs_type, sum_type);
  kernels.max_rows = kMaxRows;
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    kernels.tiles = {nullptr, OuterProducts<Format, kIndex + 1, 2>...};
    if constexpr (std::is_same_v<Format, Plain<float>> ||
                  std::is_same_v<Format, BytePairs<int8_t>>) {
      kernels.half_tiles = {nullptr, OuterProducts<Format, kIndex + 1, 1>...};
    }
  }(std::make_integer_sequence<int, kMaxRows>());
  if constexpr (kMaxRows == kMaxTileRows) {
    kernels.wide_tiles = {nullptr, OuterProducts<Format, 1, 2 * WidePanels(1)>,
                          OuterProducts<Format, 2, 2 * WidePanels(2)>,
                          OuterProducts<Format, 3, 2 * WidePanels(3)>};
  }
  return kernels;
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
    case kS8:
      return OuterProductKernels<BytePairs<int8_t>, 6>(kS16, kS32);
    case kU8:
      return OuterProductKernels<BytePairs<uint8_t>, 6>(kS16, kS32);
    case kS32:
      return OuterProductKernels<Plain<uint32_t>, 2>(kS32, kS32);
    case kS64:
      return OuterProductKernels<Plain<uint64_t>, 2>(kS64, kS64);
    default:
      return OuterProductKernels<Plain<float>, 6>(kF32, kF32);
  }
}

Microkernels SelectDequantizing(ElementType type) {
  using enum ElementType;
  switch (type) {
    case kS4:
      return OuterProductKernels<Dequantized<Nibbles<int8_t>>, 4>(kF32, kF32);
    case kU4:
      return OuterProductKernels<Dequantized<Nibbles<uint8_t>>, 4>(kF32, kF32);
    case kS8:
      return OuterProductKernels<Dequantized<Widened<int8_t>>, 4>(kF32, kF32);
    case kU8:
      return OuterProductKernels<Dequantized<Widened<uint8_t>>, 4>(kF32, kF32);
    default:
      return OuterProductKernels<Dequantized<Plain<float>>, 2>(kF32, kF32);
  }
}

template <typename T>
Microkernels ColumnwiseKernels(ElementType type) {
  using Format = Plain<T>;
  Microkernels kernels = Describe<Format>(type, type);
  kernels.columnwise = true;
  kernels.max_rows = kMaxTileRows;
  kernels.tiles = {nullptr,
                   Columnwise<Format, 1>,
                   Columnwise<Format, 2>,
                   Columnwise<Format, 3>,
                   Columnwise<Format, 4>,
                   Columnwise<Format, 5>,
                   Columnwise<Format, 6>};
  return kernels;
}

template <typename T>
Microkernels DotProductKernels(ElementType type) {
  Microkernels kernels = Describe<Plain<T>>(type, type);
  kernels.max_rows = 1;
  kernels.takes_addends = false;
  kernels.tiles = {nullptr, DotProducts<T>};
  return kernels;
}

Microkernels SelectForTarget(Method method, ElementType type) {
  const bool doubles = type == ElementType::kF64;
  switch (method) {
    case Method::kDequantizing:
      return SelectDequantizing(type);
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
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)(method, rhs_type);
}

}  // namespace thunkrt::gemm
#endif
