#ifndef THUNKRT_RUNTIME_SCHEDULE_SCHEDULE_H_
#define THUNKRT_RUNTIME_SCHEDULE_SCHEDULE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "runtime/schedule/dependency_graph.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Thunks that one thread runs one after another.
struct Task {
  std::vector<int32_t> thunks;      // Positions in the sequence, ascending.
  std::vector<int32_t> successors;  // Later tasks of the same stretch.
  double nanoseconds = 0;           // Estimated.
};

// The thunks at positions [begin, end). A stretch of one task runs inline on
// the caller; a stretch of several is a flow graph.
struct Stretch {
  int32_t begin = 0;
  int32_t end = 0;
  std::vector<Task> tasks;
  int num_threads = 1;  // What each of its thunks is prepared for.

  bool overlaps() const { return tasks.size() > 1; }
};

// Stretches run one after another, and cover the sequence in order.
using Schedule = std::vector<Stretch>;

enum class Scheduling : uint8_t {
  // Overlaps thunks wherever that is estimated to beat splitting each in turn.
  kAuto,
  // One flow graph with a task for each thunk, given two threads or more.
  kTaskGraph,
  // File order, and every thread for each thunk.
  kInOrder,
};

// If `capped`, the pool has more than `num_threads`, so tasks get extra edges
// that keep the rest idle. With one thread, or in order, `graph` is not read.
Schedule BuildSchedule(const Target& target, const DependencyGraph& graph,
                       absl::Span<const ThunkCost> costs, int num_threads,
                       bool capped = false,
                       Scheduling scheduling = Scheduling::kAuto);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_SCHEDULE_SCHEDULE_H_
