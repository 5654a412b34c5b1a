#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_MICROKERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_MICROKERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "base/element_type.h"

// The innermost loops of every product. A micro-kernel multiplies a few rows of
// the left operand, wherever they lie, by a panel of the right: as many columns
// as fill two vectors of sums. A step is one row of a panel, or for int8 two
// or four that are interleaved. All strides and offsets here are in bytes.

namespace thunkrt::gemm {

inline constexpr int64_t kCacheLine = 64;

// Six rows by two vectors of sums are the most that AVX2's registers hold, and
// by four AVX-512's.
inline constexpr int kMaxTileRows = 6;
// A tile of fewer rows takes more panels, to have enough independent sums.
inline constexpr int kMaxWideRows = 3;
inline constexpr int kMaxTileVectors = 8;

// A contiguous stretch of each row of the left operand. A matmul's rows have
// one; a convolution's have one for each line of the window.
struct Segment {
  int64_t begin = 0;
  int64_t end = 0;
};

// An array with the type of the sums and contiguous columns.
struct Addend {
  const std::byte* data;
  int64_t row_stride;
};

// Enough for earlier sums, a bias and a residual.
inline constexpr int kMaxAddends = 3;

// What the tiles of one column of a block share.
struct Panel {
  absl::Span<const Segment> segments;
  const std::byte* lhs;
  const std::byte* rhs;
  int64_t step_stride;
  int64_t panel_stride;
  int64_t column;   // The first, from that of every array but `rhs`.
  int64_t columns;  // Those that matter. Most kernels compute the rest too.
  int64_t prefetch_stride;  // For each step.
  // Added to the sums in turn, and then the bounds applied, in their registers.
  int num_addends;
  std::array<Addend, kMaxAddends> addends;
  const std::byte* lower_bound;  // These are as FinishStep's, or null.
  const std::byte* upper_bound;
};

// One or more tiles of the same height, each below the last.
struct Tile {
  const int64_t* row_offsets;  // From Panel::lhs.
  int64_t row;                 // The first, from that of the addends.
  std::byte* sums;
  int64_t sums_stride;
  const std::byte* prefetch;  // Need not be valid.
  int64_t count;
};

using TileKernel = void (*)(const Panel&, const Tile&);

enum class Method : uint8_t {
  kOuterProducts,

  // Each column has its own left operand, beside its neighbours', as in a
  // depthwise convolution. A segment is one step.
  kColumnwise,
  // The right operand's columns are contiguous and `step_stride` apart.
  kDotProducts,
  // These three are outer products of u8 by s8, on the same panels. The first
  // is faster than the second, but exact only for weights within
  // kLargestQuadWeight. The last is fastest and always exact, if HasVnni().
  kQuads,
  kWidenedQuads,
  kVnniQuads,
  // The last with s8 on the left, to each of which it adds kSignedQuadOffset.
  kSignedVnniQuads,
  // Outer products of pairs of bf16, if HasBf16Pairs(). They flush denormals.
  kBf16Pairs,
};

inline constexpr int kSignedQuadOffset = 128;

// Two products of such a weight and a u8 add up to an s16.
inline constexpr int kLargestQuadWeight = 64;

// The kernels of one method and type, for this CPU.
struct Microkernels {
  const char* target = "";  // "AVX2"
  ElementType lhs_type = ElementType::kF32;
  ElementType sum_type = ElementType::kF32;
  int64_t panel_columns = 0;
  int64_t step_depth = 1;
  int64_t step_bytes = 0;  // Of a packed panel.
  bool columnwise = false;
  bool takes_addends = true;  // And bounds.
  // Whether they neither read nor write the columns that do not matter.
  bool masks_columns = false;
  int max_rows = 0;
  // By number of rows, and then of vectors. Those of two are never null.
  std::array<std::array<TileKernel, kMaxTileVectors + 1>, kMaxTileRows + 1>
      tiles = {};
  TileKernel streaming_tile = nullptr;  // For one row, and a packed panel.

  // The most panels that one tile of so many rows takes.
  int64_t WidestPanels(int64_t rows) const {
    int64_t panels = kMaxTileVectors / 2;
    while (tiles[rows][2 * panels] == nullptr) --panels;
    return panels;
  }
};

// The types that `rhs_type` may be are:
//   kOuterProducts  f32, bf16, f16, f64, c64, c128, s8, u8, s32, s64
//   kColumnwise     f32, f64, s32
//   kDotProducts    f32, f64
//   kBf16Pairs      bf16
//   the rest        s8
Microkernels SelectMicrokernels(Method method, ElementType rhs_type);

// Whether this CPU sums quads in one instruction, at the width of our kernels.
bool HasVnni();
// The same for pairs of bf16.
bool HasBf16Pairs();

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_MICROKERNELS_H_
