#ifndef THUNKRT_COMPILER_IR_LIVENESS_H_
#define THUNKRT_COMPILER_IR_LIVENESS_H_

#include <vector>

#include "compiler/ir/graph.h"

namespace thunkrt {

// For each node's id, whether a result or a side effect depends on the node.
inline std::vector<bool> FindLiveNodes(const Graph& graph) {
  std::vector<bool> live(graph.nodes().size());
  for (Value result : graph.results()) live[result->id] = true;
  for (size_t id = live.size(); id-- > 0;) {
    const Node& node = graph.nodes()[id];
    if (!live[id] && !node.HasSideEffect()) continue;
    live[id] = true;
    for (Value operand : node.operands) live[operand->id] = true;
  }
  return live;
}

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_LIVENESS_H_
