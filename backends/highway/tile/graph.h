#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_GRAPH_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_GRAPH_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "backends/highway/tile/kernel_table.h"
#include "backends/highway/tile/loop_nest.h"
#include "program/expression.h"

namespace thunkrt::tile {

using NodeId = int32_t;

// Where a value changes, which says how often it must be computed.
struct Variation {
  Level level = kUniform;
  bool along_row = false;  // Between the tiles that one reduction combines.
  bool at_all = false;
  bool operator==(const Variation&) const = default;
};

Variation VariationOf(const LoopNest& nest, int32_t operand);

// A value of the tile machine. Nodes hold bits: each user says what they mean.
struct Node {
  Opcode op = ScalarOp::kConstant;
  ElementType type = ElementType::kF32;  // That the kernel takes.
  int64_t width = 0;                     // Of an element of the result.
  absl::InlinedVector<NodeId, kMaxArguments> arguments;
  Kernel kernel;
  int32_t operand = -1;   // Of an input, iota or store.
  Evaluation evaluation;  // Its term also holds a constant's value.
  Variation variation;
  int32_t pass = 0;      // How many passes over the row must precede it.
  bool reduces = false;  // It reduces a tile along one axis.
  // It starts as argument 0, and takes in argument 1 from every tile of a row.
  bool accumulates = false;

  Level level() const { return variation.level; }
  // The level at which its kernel goes through its arguments.
  Level working_level() const { return reduces ? kFull : level(); }
};

// Arguments come before their users, and stores last.
using Graph = std::vector<Node>;

// Gives each term of `expression` kernels. An iota's index is its operand's.
// With `many_tiles`, rows span several tiles, so reductions accumulate. A graph
// does not depend on the sizes of loops, or on strides but for VariationOf.
Graph Lower(const Expression& expression, const LoopNest& nest,
            bool many_tiles);

// Merges operations into the machine's longer ones, drops unused nodes, loads
// inputs as late as can be, and splats what vector kernels cannot broadcast.
Graph Optimize(Graph graph, const LoopNest& nest);

// The best kernel for an operation on elements, if there is any.
Kernel FindKernel(Opcode op, ElementType type);

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_GRAPH_H_
