#ifndef THUNKRT_RUNTIME_EXECUTE_TASK_GRAPH_H_
#define THUNKRT_RUNTIME_EXECUTE_TASK_GRAPH_H_

#include <functional>
#include <memory>

#include "machine/thread_pool.h"
#include "runtime/schedule/schedule.h"

namespace thunkrt {

// A stretch's tasks as a tbb::flow::graph. It serves one run at a time.
class TaskGraph {
 public:
  // Must not throw. To stop early, it skips its work: cancelling a flow graph
  // would leave its counters stale.
  using Body = std::function<void(const Task& task, int lane)>;

  // `pool` and `stretch` must outlive the graph.
  TaskGraph(ThreadPool& pool, const Stretch& stretch, Body body);
  ~TaskGraph();

  // Runs every task and waits, or returns false, having run none, if no worker
  // could take part.
  bool TryRun();

 private:
  struct Nodes;

  void Build();

  ThreadPool& pool_;
  const Stretch& stretch_;
  const Body body_;
  std::unique_ptr<Nodes> nodes_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_EXECUTE_TASK_GRAPH_H_
