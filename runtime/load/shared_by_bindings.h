#ifndef THUNKRT_RUNTIME_LOAD_SHARED_BY_BINDINGS_H_
#define THUNKRT_RUNTIME_LOAD_SHARED_BY_BINDINGS_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "runtime/schedule/dependency_graph.h"

namespace thunkrt {

// What the executables for one entry's different sizes have in common. They are
// made one at a time.
struct SharedByBindings {
  // By allocation: the constants of which other sizes read other parts. These
  // are read where they are, as parameters are.
  std::vector<bool> is_cut_by_sizes;
  // Whether none has been made, so that there are weights to pack.
  bool is_first = true;
  // The top-level sequence's at the first sizes. It only says whether an exact
  // graph is worth building.
  std::optional<DependencyGraph> likely_graph;

  // Packed weights, which outlast the executables that asked for them.
  std::mutex mutex;
  std::set<std::shared_ptr<const std::byte>> packed;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_LOAD_SHARED_BY_BINDINGS_H_
