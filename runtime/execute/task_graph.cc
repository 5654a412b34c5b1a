#include "runtime/execute/task_graph.h"

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/task_arena.h>

#include <deque>
#include <tuple>
#include <utility>
#include <vector>

namespace thunkrt {

using Node = tbb::flow::continue_node<tbb::flow::continue_msg>;

struct TaskGraph::Nodes {
  // Isolated, so that a host that cancels its own TBB tasks does not make ours
  // return without having run.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  tbb::flow::graph graph{context};
  std::deque<Node> nodes;
  std::vector<Node*> sources;
};

TaskGraph::TaskGraph(ThreadPool& pool, const Stretch& stretch, Body body)
    : pool_(pool), stretch_(stretch), body_(std::move(body)) {
  // A graph belongs to the arena that it is made in. If that is taken now, the
  // first run to get in makes it.
  pool_.TryInArena([this] { Build(); });
}

TaskGraph::~TaskGraph() {
  if (ThreadPool::LostWorkers()) std::ignore = nodes_.release();
}

void TaskGraph::Build() {
  auto built = std::make_unique<Nodes>();
  for (const Task& task : stretch_.tasks) {
    built->nodes.emplace_back(
        built->graph, [this, &task](tbb::flow::continue_msg message) {
          // A custom call may wait for TBB tasks of its own, and must not be
          // given another of ours meanwhile.
          tbb::this_task_arena::isolate(
              [&] { body_(task, ThreadPool::CurrentLane()); });
          return message;
        });
  }
  std::vector<bool> waits(stretch_.tasks.size());
  for (size_t index = 0; index < stretch_.tasks.size(); ++index) {
    if (!waits[index]) built->sources.push_back(&built->nodes[index]);
    for (const int32_t successor : stretch_.tasks[index].successors) {
      tbb::flow::make_edge(built->nodes[index], built->nodes[successor]);
      waits[successor] = true;
    }
  }
  nodes_ = std::move(built);
}

bool TaskGraph::TryRun() {
  return pool_.TryInArena([this] {
    if (nodes_ == nullptr) Build();
    try {
      for (Node* source : nodes_->sources) source->try_put({});
      nodes_->graph.wait_for_all();
    } catch (...) {
      // TBB ran out of memory. What has begun must end before we return,
      // and the next run needs a graph with fresh counters.
      nodes_->graph.cancel();
      nodes_->graph.wait_for_all();
      nodes_.reset();
      throw;
    }
  });
}

}  // namespace thunkrt
