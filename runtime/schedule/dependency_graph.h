#ifndef THUNKRT_RUNTIME_SCHEDULE_DEPENDENCY_GRAPH_H_
#define THUNKRT_RUNTIME_SCHEDULE_DEPENDENCY_GRAPH_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "program/operand.h"
#include "runtime/thunk.h"

namespace thunkrt {

// The order that the thunks of one sequence must keep. Nodes are positions in
// the sequence, and each edge points forward. Every pair of thunks in conflict
// is joined by a path. Each list is sorted.
struct DependencyGraph {
  std::vector<std::vector<int32_t>> predecessors;
  std::vector<std::vector<int32_t>> successors;

  int32_t size() const { return static_cast<int32_t>(predecessors.size()); }
};

// Thunks conflict if one writes what the other reads or writes, or if both have
// side effects. What a nested sequence does counts as its owner's. Takes
// near-linear time: a sequence whose conflicts are too many becomes a chain.
DependencyGraph BuildDependencyGraph(const ThunkSequence& thunks,
                                     absl::Span<const Allocation> allocations);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_SCHEDULE_DEPENDENCY_GRAPH_H_
