#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_PLAN_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_PLAN_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/generated/tile_kernel.h"
#include "backends/highway/block_copy.h"
#include "backends/highway/tile/graph.h"
#include "backends/highway/tile/kernel_table.h"
#include "backends/highway/tile/loop_nest.h"
#include "backends/highway/tile/step.h"
#include "program/expression.h"

namespace thunkrt::tile {

// Beside the four levels, a step may cover a full tile as if it were one row.
inline constexpr uint8_t kFlat = 4;
inline constexpr int kNumExtents = 5;

using Steps = std::vector<Step>;

// One sweep over the tiles of a block.
struct Pass {
  Steps start;
  // For each tile. Where its columns are whole vectors, kernels work on the
  // operands themselves; where they are ragged, on padded copies.
  Steps whole;
  Steps ragged;
  Steps merge;  // Takes in what the partner has accumulated.
};

// A constant, repeated across the widest vector.
struct alignas(64) Splatted {
  std::array<std::byte, 64> bytes;
};

// What a generated step points to.
struct GeneratedCall {
  std::shared_ptr<const generated::Code> code;
  std::vector<generated::KernelOperand> operands;
};

// What a plan was made from, so that a loop can spell it element by element.
struct Recipe {
  std::shared_ptr<const Graph> graph;
  LoopNest nest;
};

// Everything that running a fusion needs. A block is one tile of the kept loops
// together with all of the reduced ones. If that is more than one tile, it
// takes a pass for each depth of reduction.
struct Plan {
  Plan() = default;
  Plan(Plan&&) = default;  // Steps point into it, so it cannot be copied.
  Plan& operator=(Plan&&) = default;

  Steps setup;  // Once for a run of blocks.
  std::vector<Pass> passes;
  Steps finish;  // After each block's passes.

  std::vector<Loop> kept;
  std::vector<Loop> reduced;
  int64_t rows = 1;  // The sizes of the loops that tiles lie along.
  int64_t columns = 1;
  int64_t tile_rows = 1;
  int64_t tile_columns = 1;
  int64_t granule = 1;  // Columns that make whole vectors: a power of two.
  int64_t pitch = 1;    // Elements between the rows of a register.
  bool is_generated = false;  // In part, at least.

  // Scratch holds the slots, the registers that outlast a tile, and the rest.
  int64_t num_operands = 0;
  int64_t slot_bytes = 0;
  int64_t lasting_bytes = 0;
  int64_t scratch_bytes = 0;
  // Roughly, over all passes, and as if no code were generated: it decides how
  // rows are split, and so the bits of their sums.
  double cycles_per_tile = 0;

  std::vector<Splatted> constants;
  std::forward_list<Evaluation> evaluations;
  std::forward_list<BlockCopy> copies;
  std::forward_list<Steps> chains;
  std::forward_list<std::vector<Place>> prefetches;
  std::forward_list<GeneratedCall> calls;
  // Only for a few elements, whose rows each lie in one tile.
  std::unique_ptr<const Recipe> recipe;
  // The plan for other sizes whose steps these are, and point into, if any.
  std::shared_ptr<const Plan> donor;
};

// `expression` is valid, with an iota's index naming its operand. No loop is
// empty.
absl::StatusOr<Plan> MakePlan(const Expression& expression, LoopNest nest);

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_PLAN_H_
