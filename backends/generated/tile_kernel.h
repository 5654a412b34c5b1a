#ifndef THUNKRT_BACKENDS_GENERATED_TILE_KERNEL_H_
#define THUNKRT_BACKENDS_GENERATED_TILE_KERNEL_H_

#include <cstdint>
#include <memory>

#include "backends/generated/code.h"
#include "backends/highway/tile/graph.h"

namespace thunkrt::generated {

// The detail of a generated step lists these: its inputs, then its outputs.
// Rows are as a vector kernel's, and an input without columns has one element.
struct KernelOperand {
  int64_t slot = 0;
  int64_t offset = 0;
  int64_t row_stride = 0;
};

// Whether a kernel can do this reduction along its rows.
bool CanReduce(const tile::Node& node);

// A tile::KernelFunction that does all of `graph` in registers, or null. Inputs
// and stores number their operands. The other nodes have a vector form, or are
// reductions that are only stored, and then all have as many lanes.
//
// The code depends on no size or stride, and the process has one copy of it.
std::shared_ptr<const Code> TileKernel(const tile::Graph& graph);

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_TILE_KERNEL_H_
