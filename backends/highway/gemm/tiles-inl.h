// The micro-kernels that sum outer products, for any format of panel.

#if defined(THUNKRT_BACKENDS_HIGHWAY_GEMM_TILES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef THUNKRT_BACKENDS_HIGHWAY_GEMM_TILES_INL_H_
#undef THUNKRT_BACKENDS_HIGHWAY_GEMM_TILES_INL_H_
#else
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_TILES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <utility>

#include "backends/highway/gemm/formats-inl.h"
#include "backends/highway/gemm/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {

// A tile's sums and the rows that feed them, all in registers. Every loop over
// them must be unrolled for that. An odd vector is the first half of a panel.
template <class Format, int kRows, int kVectors>
struct Accumulators {
  using D = typename Format::D;
  using Sum = typename Format::Sum;
  static constexpr int kPanels = (kVectors + 1) / 2;

  HWY_INLINE Accumulators(const Panel& panel, const Tile& tile) {
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      rows[r] = panel.lhs + tile.row_offsets[r];
      KeepInRegister(rows[r]);
      HWY_UNROLL(8)
      for (int v = 0; v < 2 * kPanels; ++v) sums[r][v] = hn::Zero(D());
    }
  }

  // Adds the product of each row's element at `k` and a step of panel `p`.
  HWY_INLINE void Add(int64_t k, int p, const typename Format::PanelRow& step) {
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      Format::Accumulate(rows[r] + k, step, sums[r][2 * p], sums[r][2 * p + 1]);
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
    // Only the last panel can have columns that do not matter.
    constexpr int kWhole = kIsAvx512 ? 2 * (kPanels - 1) : kVectors;
    const int64_t rest = panel.columns * (Format::kColumnBytes / sizeof(Sum)) -
                         kWhole * Format::kLanes;
    const hn::Mask<D> masks[] = {
        hn::FirstN(D(), std::max<int64_t>(rest, 0)),
        hn::FirstN(D(), std::max<int64_t>(rest - Format::kLanes, 0))};
    for (int i = 0; i < panel.num_addends; ++i) {
      const int64_t stride = panel.addends[i].row_stride;
      const std::byte* data =
          panel.addends[i].data + tile.row * stride + offset;
      ForEach([&](int r, int v, V& sum) HWY_ATTR {
        const Sum* from = As<Sum>(data + r * stride) + v * Format::kLanes;
        sum =
            hn::Add(sum, v < kWhole ? hn::LoadU(D(), from)
                                    : hn::MaskedLoad(masks[v % 2], D(), from));
      });
    }
    if (hwy::IsFloat<Sum>() && panel.lower_bound != nullptr) {
      const V bound = hn::Set(D(), *As<Sum>(panel.lower_bound));
      ForEach([&](int, int, V& sum) HWY_ATTR { sum = AtLeast(sum, bound); });
    }
    if (hwy::IsFloat<Sum>() && panel.upper_bound != nullptr) {
      const V bound = hn::Set(D(), *As<Sum>(panel.upper_bound));
      ForEach([&](int, int, V& sum) HWY_ATTR { sum = AtMost(sum, bound); });
    }
    std::byte* const out = tile.sums;
    const int64_t stride = tile.sums_stride;
    ForEach([&](int r, int v, V& sum) HWY_ATTR {
      auto* to = reinterpret_cast<Sum*>(out + r * stride) + v * Format::kLanes;
      if (v < kWhole) return hn::StoreU(sum, D(), to);
      hn::BlendedStore(sum, masks[v % 2], D(), to);
    });
  }

  const std::byte* rows[kRows];
  hn::Vec<D> sums[kRows][2 * kPanels];
};

// Without unrolling, counting and prefetching are a fifth of the instructions
// for one panel, which shows as soon as another thread shares the core.
inline constexpr int kUnroll = 4;

template <class Format, int kRows, int kVectors, bool kUnrolled>
HWY_INLINE void SumSegments(const Panel& panel, Tile& tile) {
  constexpr int64_t kLhsBytes = sizeof(typename Format::Lhs);
  Accumulators<Format, kRows, kVectors> acc(panel, tile);
  const Format format;
  const std::byte* rhs = panel.rhs;
  const std::byte* prefetch = tile.prefetch;
  const int64_t step_stride =
      kUnrolled ? Format::kStepBytes : panel.step_stride;
  const int64_t panel_stride = panel.panel_stride;
  const int64_t prefetch_stride = panel.prefetch_stride;
  for (const Segment& segment : panel.segments) {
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
      KeepInRegister(k += kUnroll * kLhsBytes);
    }
    while (k != end) {
      HWY_UNROLL(4)
      for (int p = 0; p < acc.kPanels; ++p) {
        acc.Add(k, p, format.Load(rhs + p * panel_stride));
        hwy::Prefetch(prefetch + p * panel_stride);
      }
      rhs += step_stride;
      prefetch += prefetch_stride;
      KeepInRegister(k += kLhsBytes);
    }
  }
  acc.Store(panel, tile);
  tile.prefetch = prefetch;
}

// Calls `sum` for each of the tiles in turn.
template <int kRows, class Function>
HWY_INLINE void ForEachTile(Tile tile, const Function& sum) {
  do {
    sum(tile);
    tile.row_offsets += kRows;
    tile.row += kRows;
    tile.sums += kRows * tile.sums_stride;
  } while (--tile.count > 0);
}

template <class Format, int kRows, int kVectors, bool kUnrolled>
HWY_NOINLINE HWY_FLATTEN void SumTiles(const Panel& panel, const Tile& tiles) {
  ForEachTile<kRows>(tiles, [&](Tile& tile) HWY_ATTR {
    SumSegments<Format, kRows, kVectors, kUnrolled>(panel, tile);
  });
}

template <class Format, int kRows, int kVectors>
void OuterProducts(const Panel& panel, const Tile& tile) {
  if constexpr (Format::kUnrolled && kRows > kMaxWideRows && kVectors == 2) {
    if (panel.step_stride == Format::kStepBytes &&
        2 * panel.prefetch_stride <= kCacheLine) {
      return SumTiles<Format, kRows, kVectors, true>(panel, tile);
    }
  }
  SumTiles<Format, kRows, kVectors, false>(panel, tile);
}

// One row by packed panels that come from memory, which is fastest in one
// stream. Successive steps go to different sums.
template <class Format>
void StreamPanel(const Panel& panel, const Tile& tile) {
  constexpr int64_t kLhsBytes = sizeof(typename Format::Lhs);
  // Memory's latency times its bandwidth.
  constexpr int64_t kBytesAhead = 4096;
  Accumulators<Format, 1, 2 * kUnroll> apart(panel, tile);
  const Format format;
  const std::byte* rhs = panel.rhs;
  for (const Segment& segment : panel.segments) {
    int64_t k = segment.begin;
    for (; k <= segment.end - kUnroll * kLhsBytes; k += kUnroll * kLhsBytes) {
      HWY_UNROLL(8)
      for (int i = 0; i < kUnroll * Format::kStepBytes; i += kCacheLine)
        hwy::Prefetch(rhs + kBytesAhead + i);
      HWY_UNROLL(4)
      for (int i = 0; i < kUnroll; ++i, rhs += Format::kStepBytes)
        apart.Add(k + i * kLhsBytes, i, format.Load(rhs));
    }
    for (; k != segment.end; k += kLhsBytes, rhs += Format::kStepBytes)
      apart.Add(k, 0, format.Load(rhs));
  }
  Accumulators<Format, 1, 2> acc(panel, tile);
  apart.ForEach([&](int, int v, auto& sum) HWY_ATTR {
    acc.sums[0][v % 2] = hn::Add(acc.sums[0][v % 2], sum);
  });
  acc.Store(panel, tile);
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
  kernels.masks_columns = kIsAvx512;
  return kernels;
}

// Rare formats have fewer kernels, and so has the fallback target, to keep the
// library small. A common one has them for every width that registers allow.
template <class Format, int kRows, bool kIsCommon = false>
Microkernels OuterProductKernels(ElementType lhs_type, ElementType sum_type) {
  constexpr int kMaxRows = (HWY_TARGET & (HWY_EMU128 | HWY_SCALAR)) ? 2 : kRows;
  Microkernels kernels = Describe<Format>(lhs_type, sum_type);
  kernels.max_rows = kMaxRows;
  auto& tiles = kernels.tiles;
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    ((tiles[kIndex + 1][2] = OuterProducts<Format, kIndex + 1, 2>), ...);
    if constexpr (kIsCommon) {
      ((tiles[kIndex + 1][1] = OuterProducts<Format, kIndex + 1, 1>), ...);
    }
    if constexpr (kIsCommon && kIsAvx512) {
      ((tiles[kIndex + 1][3] = OuterProducts<Format, kIndex + 1, 3>), ...);
      ((tiles[kIndex + 1][4] = OuterProducts<Format, kIndex + 1, 4>), ...);
    }
  }(std::make_integer_sequence<int, kMaxRows>());
  if constexpr (kMaxRows == kMaxTileRows) {
    tiles[1][kMaxTileVectors] = OuterProducts<Format, 1, kMaxTileVectors>;
    tiles[2][4] = OuterProducts<Format, 2, 4>;
    tiles[3][4] = OuterProducts<Format, 3, 4>;
    // CPUs with narrower vectors do well with the four streams of a wide tile.
    if constexpr (HWY_MAX_BYTES == kCacheLine &&
                  std::is_same_v<typename Format::Lhs, float>)
      kernels.streaming_tile = StreamPanel<Format>;
  }
  return kernels;
}

}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_TILES_INL_H_
