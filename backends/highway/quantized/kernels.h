#ifndef THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_KERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/highway/quantized/pieces.h"
#include "base/element_type.h"

// The innermost loops of products whose weights have a scale for each block. A
// panel is two vectors of columns, and each column has a lane of 32 bits.

namespace thunkrt::quantized {

// How a group of a column's weights is stored. Integers are unsigned.
enum class Storage : uint8_t {
  kNibbles,  // One lane, whose byte j has weight j below weight j + 4.
  kBytes,    // Two lanes.
  kFloats,   // Eight lanes.
};

constexpr int64_t LanesInGroup(Storage storage) {
  if (storage == Storage::kFloats) return kGroup;
  return storage == Storage::kBytes ? 2 : 1;
}

// A weight is (stored - common_zero - its zero point) * its scale.
struct Panel {
  const Pieces* pieces;
  const std::byte* weights;      // [piece][group][lane of the group][column]
  const std::byte* scales;       // [piece][column]
  const std::byte* zero_points;  // The same, or null.
  ElementType scale_type;
  ElementType zero_point_type;
  int32_t common_zero;
};

// A rounded row has this before the s8 elements of each piece.
struct RoundedPiece {
  float scale;
  int32_t sum;  // Of the elements, times Kernels::SumFactor.
};

inline int64_t RoundedRowBytes(const Pieces& pieces) {
  return pieces.count() * (sizeof(RoundedPiece) + pieces.size());
}

// Writes the sums of a few rows by a panel. Strides are in bytes.
using TileKernel = void (*)(const Panel& panel, const std::byte* rows,
                            int64_t row_stride, std::byte* sums,
                            int64_t sums_stride);

inline constexpr int kMaxTileRows = 8;

struct Tiles {
  int max_rows = 0;
  std::array<TileKernel, kMaxTileRows + 1> by_rows = {};
};

// The kernels of one storage, for this CPU.
struct Kernels {
  const char* target = "";
  int64_t panel_columns = 0;

  Tiles float_tiles;  // For rows of f32, if all pieces are full.
  Tiles rounded_tiles;
  const char* rounded_name = "";
  int32_t rounded_shift = 0;  // What those tiles first take off each weight.

  // A block that is not finite gets a scale that is not.
  void (*round)(const Pieces& pieces, const float* row, int32_t sum_factor,
                std::byte* rounded) = nullptr;
  // Writes pieces [first, end) as a panel of f32, without their padding.
  void (*dequantize)(const Panel& panel, int64_t first, int64_t end,
                     float* steps) = nullptr;

  // With one zero point for all, the sums start from its share.
  int32_t SumFactor(const Panel& panel) const {
    return panel.zero_points != nullptr ? 1 : rounded_shift - panel.common_zero;
  }
};

// Without `dot_instructions` they are those of a CPU that has none.
Kernels SelectKernels(Storage storage, bool dot_instructions);

}  // namespace thunkrt::quantized

#endif  // THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_KERNELS_H_
