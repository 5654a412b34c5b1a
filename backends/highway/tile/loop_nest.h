#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_LOOP_NEST_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_LOOP_NEST_H_

#include <cstdint>
#include <vector>

#include "backends/highway/tile/step.h"
#include "base/shape.h"
#include "runtime/thunk_settings.h"

namespace thunkrt::tile {

// One or more dimensions of the index space, walked as one.
struct Loop {
  int64_t size = 1;
  bool reduces =
      false;     // Whether it is part of the row that reductions combine.
  Dims strides;  // For each operand, in bytes, or for an iota in indices.
  Level axis = kUniform;  // kPerRow or kPerColumn if tiles lie along it.
  int64_t tile_size = 1;
};

struct NestOperand {
  ElementType type = ElementType::kF32;
  bool reduced = false;  // An output with one element for each row.
  // Inputs and outputs that may have the same elements share a number.
  int alias = -1;
};

// The loops of a fusion. If any reduces, exactly one of the tile's two does.
struct LoopNest {
  ThunkSettings settings;
  std::vector<NestOperand> operands;  // Inputs, then outputs, then iotas.
  int num_inputs = 0;
  int num_outputs = 0;
  std::vector<Loop> outer;
  Loop rows;
  Loop columns;
  // If false, a run may cover any number of rows, and fewer columns.
  bool sizes_are_fixed = true;

  const Target& target() const { return *settings.target; }
  bool reduces() const { return rows.reduces || columns.reduces; }
  // The level of a reduction's result.
  Level kept_level() const { return columns.reduces ? kPerRow : kPerColumn; }
  Strides StridesOf(int operand) const {
    return {rows.strides[operand], columns.strides[operand]};
  }
};

// Merges and orders `loops`, and picks the two that tiles lie along, for an
// expression of about `num_steps` steps. A reducing loop may have size 1.
void ArrangeLoops(std::vector<Loop> loops, int64_t num_steps, LoopNest& nest);

// Sizes the tiles so that `bytes_per_element` of registers stay in cache.
// `revisits` says that values are computed from a reduction of themselves.
void SizeTiles(int64_t bytes_per_element, bool revisits, LoopNest& nest);

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_LOOP_NEST_H_
