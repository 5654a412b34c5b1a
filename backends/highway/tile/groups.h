#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_GROUPS_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_GROUPS_H_

#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "backends/generated/code.h"
#include "backends/highway/tile/graph.h"

namespace thunkrt::tile {

// Nodes that one generated kernel computes, so that only its outputs are
// stored.
struct Group {
  std::vector<NodeId> inputs;
  std::vector<NodeId> outputs;
  Level level = kFull;
  bool reduces = false;
  float cycles = 0;  // For each vector of f32.
  std::shared_ptr<const generated::Code> code;
};

// What becomes one step: a group, or else a node.
struct Unit {
  NodeId node = -1;
  std::shared_ptr<const Group> group;
};

std::vector<Unit> OneByOne(absl::Span<const NodeId> nodes);

// The nodes of a tile in an order that lets as many as can be form groups.
std::vector<Unit> InGroups(const Graph& graph, absl::Span<const NodeId> nodes,
                           const LoopNest& nest);

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_GROUPS_H_
