#include "backends/highway/quantized/kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/quantized/kernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "backends/highway/quantized/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::quantized::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());
constexpr int64_t kVectorBytes = kLanes * sizeof(float);
constexpr bool kHas32Registers = kLanes == 16 || HWY_ARCH_ARM_A64;

// Weights are fetched so far ahead: memory's latency times its bandwidth.
constexpr int64_t kPrefetchBytes = 4096;

constexpr int64_t GroupBytes(Storage storage) {
  return LanesInGroup(storage) * 2 * kVectorBytes;
}

template <typename T>
HWY_INLINE const T* As(const std::byte* data) {
  return reinterpret_cast<const T*>(data);
}

template <int64_t kBytes>
HWY_INLINE void PrefetchAhead(const std::byte* weights) {
  HWY_UNROLL(4)
  for (int64_t i = 0; i < kBytes; i += gemm::kCacheLine)
    hwy::Prefetch(weights + kPrefetchBytes + i);
}

template <typename T>
HWY_INLINE V Widen(const std::byte* array, int64_t vector) {
  const auto narrow =
      hn::LoadU(hn::Rebind<T, D>(), As<T>(array) + vector * kLanes);
  if constexpr (hwy::IsInteger<T>()) {
    return hn::ConvertTo(D(), hn::PromoteTo(DI(), narrow));
  } else if constexpr (sizeof(T) < sizeof(float)) {
    return hn::PromoteTo(D(), narrow);
  } else {
    return narrow;
  }
}

// Scales are a stream of their own, too thin for the hardware to run ahead of.
HWY_INLINE void PrefetchScales(const Panel& panel, int64_t piece) {
  constexpr int64_t kPiecesAhead = 8;
  const int64_t bytes =
      panel.scale_type == ElementType::kF32 ? 2 * kVectorBytes : kVectorBytes;
  hwy::Prefetch(panel.scales + (piece + kPiecesAhead) * bytes);
  hwy::Prefetch(panel.scales + (piece + kPiecesAhead + 1) * bytes - 1);
}

// These two are for half `v` of the panel.
HWY_INLINE V Scales(const Panel& panel, int64_t piece, int v) {
  const int64_t vector = 2 * piece + v;
  if (panel.scale_type == ElementType::kBF16)
    return Widen<hwy::bfloat16_t>(panel.scales, vector);
  return panel.scale_type == ElementType::kF16
             ? Widen<hwy::float16_t>(panel.scales, vector)
             : Widen<float>(panel.scales, vector);
}

HWY_INLINE V Zeros(const Panel& panel, int64_t piece, int v) {
  const V common = hn::Set(D(), static_cast<float>(panel.common_zero));
  if (panel.zero_points == nullptr) return common;
  const int64_t vector = 2 * piece + v;
  if (panel.zero_point_type == ElementType::kU8)
    return hn::Add(common, Widen<uint8_t>(panel.zero_points, vector));
  return hn::Add(common, panel.zero_point_type == ElementType::kS8
                             ? Widen<int8_t>(panel.zero_points, vector)
                             : Widen<float>(panel.zero_points, vector));
}

HWY_INLINE VI LoadLanes(const std::byte* group, int lane, int v) {
  return hn::LoadU(DI(), As<int32_t>(group) + (2 * lane + v) * kLanes);
}

// Has weight `k` of a group of integers in the low bits of each lane.
template <Storage kStorage>
HWY_INLINE VI ShiftedTo(const std::byte* group, int k, int v) {
  const bool bytes = kStorage == Storage::kBytes;
  return hn::ShiftRightSame(LoadLanes(group, bytes ? k / 4 : 0, v),
                            8 * (k % 4) + (bytes ? 0 : 4 * (k / 4)));
}

template <Storage kStorage>
HWY_INLINE V Stored(const std::byte* group, int k, int v) {
  if constexpr (kStorage == Storage::kFloats) {
    return hn::BitCast(D(), LoadLanes(group, k, v));
  } else {
    const VI mask = hn::Set(DI(), kStorage == Storage::kBytes ? 255 : 15);
    return hn::ConvertTo(D(), hn::And(ShiftedTo<kStorage>(group, k, v), mask));
  }
}

// A tile's totals stay in L1, which leaves the registers to each piece's sums.
HWY_INLINE void AddToTotals(V sum, V scale, std::byte* totals, int v) {
  float* place = reinterpret_cast<float*>(totals) + v * kLanes;
  hn::StoreU(hn::MulAdd(sum, scale, hn::LoadU(D(), place)), D(), place);
}

template <int kRows>
HWY_INLINE void ClearTotals(std::byte* sums, int64_t stride) {
  for (int r = 0; r < kRows; ++r)
    std::memset(sums + r * stride, 0, 2 * kVectorBytes);
}

template <Storage kStorage, int kRows, bool kLooksUp>
HWY_INLINE void SumFloats(const Panel panel, const std::byte* rows,
                          int64_t row_stride, std::byte* sums,
                          int64_t sums_stride) {
  constexpr int kChains = kRows == 1 ? 2 : 1;  // To hide the latency of adding.
  const int64_t count = panel.pieces->count();
  const int64_t groups = panel.pieces->groups();
  const std::byte* group = panel.weights;
  ClearTotals<kRows>(sums, sums_stride);
  for (int64_t piece = 0; piece < count; ++piece) {
    PrefetchScales(panel, piece);
    const V zeros[2] = {Zeros(panel, piece, 0), Zeros(panel, piece, 1)};
    const auto weight = [&](int k, int v) HWY_ATTR {
#if HWY_ARCH_X86 && HWY_TARGET < HWY_AVX2
      if constexpr (kLooksUp) {  // The instruction reads four bits of an index.
        const V table = hn::Sub(hn::Iota(D(), 0), zeros[0]);
        return hn::TableLookupLanes(table,
                                    {ShiftedTo<kStorage>(group, k, v).raw});
      }
#endif
      return hn::Sub(Stored<kStorage>(group, k, v), zeros[v]);
    };
    V acc[kRows * kChains][2];
    HWY_UNROLL(4)
    for (auto& pair : acc) pair[0] = pair[1] = hn::Zero(D());
    for (int64_t g = 0; g < groups; ++g) {
      PrefetchAhead<GroupBytes(kStorage)>(group);
      HWY_UNROLL(8)
      for (int k = 0; k < kGroup; ++k) {
        const V first = weight(k, 0);
        const V second = weight(k, 1);
        HWY_UNROLL(4)
        for (int r = 0; r < kRows; ++r) {
          const V x = hn::Set(D(), As<float>(rows + r * row_stride)[k]);
          auto& pair = acc[r + k % kChains];
          pair[0] = hn::MulAdd(x, first, pair[0]);
          pair[1] = hn::MulAdd(x, second, pair[1]);
        }
      }
      group += GroupBytes(kStorage);
      rows += kGroup * sizeof(float);
    }
    HWY_UNROLL(2)
    for (int v = 0; v < 2; ++v) {
      const V scales = Scales(panel, piece, v);
      if constexpr (kChains == 2) acc[0][v] = hn::Add(acc[0][v], acc[1][v]);
      HWY_UNROLL(4)
      for (int r = 0; r < kRows; ++r)
        AddToTotals(acc[r][v], scales, sums + r * sums_stride, v);
    }
  }
}

template <Storage kStorage, int kRows>
void FloatTile(const Panel& panel, const std::byte* rows, int64_t row_stride,
               std::byte* sums, int64_t sums_stride) {
  if constexpr (kStorage == Storage::kNibbles && kLanes == 16) {
    if (panel.zero_points == nullptr) {
      return SumFloats<kStorage, kRows, true>(panel, rows, row_stride, sums,
                                              sums_stride);
    }
  }
  SumFloats<kStorage, kRows, false>(panel, rows, row_stride, sums, sums_stride);
}

template <class Quads>
constexpr int ShiftOf(Storage storage) {
  return storage == Storage::kBytes ? Quads::kByteShift : 0;
}

// Adds the products of a group of weights and of each row's eight elements.
template <Storage kStorage, class Quads, int kRows>
HWY_INLINE void AddGroup(const std::byte* group, const std::byte* rows,
                         int64_t row_stride, VI (&acc)[kRows][2]) {
  VI low[2], high[2];
  HWY_UNROLL(2)
  for (int v = 0; v < 2; ++v) {
    if constexpr (kStorage == Storage::kNibbles) {
      const VI mask = hn::Set(DI(), 0x0F0F0F0F);
      const VI both = LoadLanes(group, 0, v);
      low[v] = hn::And(both, mask);
      high[v] = hn::And(hn::ShiftRight<4>(both), mask);
    } else {
      const VI flip =
          hn::Set(DI(), static_cast<int32_t>(Quads::kByteShift * 0x01010101U));
      low[v] = hn::Xor(LoadLanes(group, 0, v), flip);
      high[v] = hn::Xor(LoadLanes(group, 1, v), flip);
    }
  }
  HWY_UNROLL(8)
  for (int r = 0; r < kRows; ++r) {
    const std::byte* a = rows + r * row_stride;
    HWY_UNROLL(2)
    for (int v = 0; v < 2; ++v) {
      if constexpr (kStorage == Storage::kNibbles &&
                    requires { &Quads::AddNibbles; }) {
        Quads::AddNibbles(low[v], high[v], a, acc[r][v]);
      } else {
        Quads::AddBytes(low[v], a, acc[r][v]);
        Quads::AddBytes(high[v], a + 4, acc[r][v]);
      }
    }
  }
}

template <Storage kStorage, class Quads, int kRows, bool kZerosVary>
HWY_INLINE void SumRounded(const Panel panel, const std::byte* rows,
                           int64_t row_stride, std::byte* sums,
                           int64_t sums_stride) {
  const int64_t count = panel.pieces->count();
  const int64_t groups = panel.pieces->groups();
  const std::byte* group = panel.weights;
  ClearTotals<kRows>(sums, sums_stride);
  for (int64_t piece = 0; piece < count; ++piece) {
    const auto head = [first = rows, row_stride](int r) {
      return As<RoundedPiece>(first + r * row_stride);
    };
    rows += sizeof(RoundedPiece);
    PrefetchScales(panel, piece);
    VI acc[kRows][2];
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r)
      acc[r][0] = acc[r][1] = hn::Set(DI(), kZerosVary ? 0 : head(r)->sum);
    for (int64_t g = 0; g < groups; ++g) {
      PrefetchAhead<GroupBytes(kStorage)>(group);
      AddGroup<kStorage, Quads, kRows>(group, rows, row_stride, acc);
      group += GroupBytes(kStorage);
      rows += kGroup;
    }
    HWY_UNROLL(2)
    for (int v = 0; v < 2; ++v) {
      const V scales = Scales(panel, piece, v);
      const V zeros = kZerosVary
                          ? hn::Sub(Zeros(panel, piece, v),
                                    hn::Set(D(), ShiftOf<Quads>(kStorage)))
                          : hn::Zero(D());
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        V sum = hn::ConvertTo(D(), acc[r][v]);
        if constexpr (kZerosVary) {
          const V elements = hn::ConvertTo(D(), hn::Set(DI(), head(r)->sum));
          sum = hn::NegMulAdd(zeros, elements, sum);
        }
        AddToTotals(sum, hn::Mul(scales, hn::Set(D(), head(r)->scale)),
                    sums + r * sums_stride, v);
      }
    }
  }
}

template <Storage kStorage, class Quads, int kRows>
void RoundedTile(const Panel& panel, const std::byte* rows, int64_t row_stride,
                 std::byte* sums, int64_t sums_stride) {
  if (panel.zero_points != nullptr) {
    return SumRounded<kStorage, Quads, kRows, true>(panel, rows, row_stride,
                                                    sums, sums_stride);
  }
  SumRounded<kStorage, Quads, kRows, false>(panel, rows, row_stride, sums,
                                            sums_stride);
}

// Calls `visit(i, vector, lanes)` along `count` floats. Further lanes are 0.
template <class Visit>
HWY_INLINE void ForEachVector(const float* x, int64_t count,
                              const Visit& visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    visit(i, hn::LoadU(D(), x + i), kLanes);
  if (i < count) visit(i, hn::LoadN(D(), x + i, count - i), count - i);
}

// NaN if any of them is.
HWY_INLINE float LargestMagnitude(const float* x, int64_t count) {
  VI largest = hn::Zero(DI());
  ForEachVector(x, count, [&](int64_t, V vector, int64_t) HWY_ATTR {
    largest = hn::Max(largest, hn::BitCast(DI(), hn::Abs(vector)));
  });
  return hwy::BitCastScalar<float>(hn::ReduceMax(DI(), largest));
}

void Round(const Pieces& pieces, const float* row, int32_t sum_factor,
           std::byte* rounded) {
  constexpr float kLargestByte = 127;
  const hn::Rebind<int8_t, D> d8;
  const int64_t size = pieces.size();
  const int64_t block_size = pieces.block_size();
  const int64_t depth = pieces.depth();
  for (int64_t block = 0; block < depth; block += block_size) {
    const int64_t end = std::min(block + block_size, depth);
    const float largest = LargestMagnitude(row + block, end - block);
    const float inverse = kLargestByte / largest;
    const V factor = hn::Set(D(), std::isfinite(inverse) ? inverse : 0);
    for (int64_t begin = block; begin < end; begin += size) {
      auto* bytes = reinterpret_cast<int8_t*>(rounded + sizeof(RoundedPiece));
      const int64_t count = std::min(size, end - begin);
      if (count < size) std::memset(bytes, 0, size);
      VI sum = hn::Zero(DI());
      ForEachVector(
          row + begin, count, [&](int64_t i, V x, int64_t lanes) HWY_ATTR {
            const V scaled = hn::Mul(x, factor);
            const VI whole =
                hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(scaled), scaled));
            sum = hn::Add(sum, whole);
            hn::StoreN(hn::DemoteTo(d8, whole), d8, bytes + i, lanes);
          });
      *reinterpret_cast<RoundedPiece*>(rounded) = {
          largest / kLargestByte, hn::ReduceSum(DI(), sum) * sum_factor};
      rounded += sizeof(RoundedPiece) + size;
    }
  }
}

template <Storage kStorage>
void Dequantize(const Panel& panel, int64_t first, int64_t end, float* steps) {
  const Pieces& pieces = *panel.pieces;
  for (int64_t piece = first; piece < end; ++piece) {
    const std::byte* group =
        panel.weights + piece * pieces.groups() * GroupBytes(kStorage);
    const int64_t count = pieces.End(piece) - pieces.Begin(piece);
    for (int v = 0; v < 2; ++v) {
      const V zeros = Zeros(panel, piece, v);
      const V scales = Scales(panel, piece, v);
      for (int64_t k = 0; k < count; ++k) {
        const V stored = Stored<kStorage>(
            group + k / kGroup * GroupBytes(kStorage), k % kGroup, v);
        hn::StoreU(hn::Mul(hn::Sub(stored, zeros), scales), D(),
                   steps + (2 * k + v) * kLanes);
      }
    }
    steps += count * 2 * kLanes;
  }
}

// The fallback target has fewer kernels, to keep the library small.
constexpr int kFloatRows = kLanes == 1 ? 1 : 4;
constexpr int kRoundedRows = kLanes == 1 ? 1 : kHas32Registers ? 8 : 4;

template <Storage kStorage, class Quads>
void SetRoundedTiles(Kernels& kernels) {
  kernels.rounded_name = Quads::kName;
  kernels.rounded_shift = ShiftOf<Quads>(kStorage);
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    kernels.rounded_tiles = {
        kRoundedRows, {nullptr, RoundedTile<kStorage, Quads, kIndex + 1>...}};
  }(std::make_integer_sequence<int, kRoundedRows>());
}

template <Storage kStorage>
Kernels KernelsOf(bool dot_instructions) {
  Kernels kernels{.target = hwy::TargetName(HWY_TARGET),
                  .panel_columns = 2 * kLanes,
                  .round = Round,
                  .dequantize = Dequantize<kStorage>};
  if constexpr (kStorage != Storage::kFloats) {
    [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
      kernels.float_tiles = {kFloatRows,
                             {nullptr, FloatTile<kStorage, kIndex + 1>...}};
    }(std::make_integer_sequence<int, kFloatRows>());
    if (dot_instructions && DotQuads::IsAvailable()) {
      SetRoundedTiles<kStorage, DotQuads>(kernels);
    } else {
      SetRoundedTiles<kStorage, PlainQuads>(kernels);
    }
  }
  return kernels;
}

Kernels SelectForTarget(Storage storage, bool dot_instructions) {
  using enum Storage;
  if (storage == kFloats) return KernelsOf<kFloats>(dot_instructions);
  return storage == kBytes ? KernelsOf<kBytes>(dot_instructions)
                           : KernelsOf<kNibbles>(dot_instructions);
}

}  // namespace
}  // namespace thunkrt::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::quantized {

HWY_EXPORT(SelectForTarget);

Kernels SelectKernels(Storage storage, bool dot_instructions) {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)(storage, dot_instructions);
}

}  // namespace thunkrt::quantized
#endif
