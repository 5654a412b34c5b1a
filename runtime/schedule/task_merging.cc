#include "runtime/schedule/task_merging.h"

#include <algorithm>
#include <map>
#include <utility>

namespace thunkrt {
namespace {

// Each round undoes one level of small diamonds inside a branch. Few have more.
constexpr int kMaxRounds = 4;

// How many successors of a task are compared with each other, which is cubic
// work in a dense graph.
constexpr size_t kMaxPrunedSuccessors = 16;

std::vector<std::vector<int32_t>> PredecessorsOf(
    const std::vector<Task>& tasks) {
  std::vector<std::vector<int32_t>> predecessors(tasks.size());
  for (int32_t task = 0; task < tasks.size(); ++task) {
    for (const int32_t successor : tasks[task].successors) {
      predecessors[successor].push_back(task);
    }
  }
  return predecessors;
}

// Drops a -> c where there is a -> b -> c, as residual connections and reused
// buffers make. Such edges hide chains.
void PruneShortcuts(std::vector<Task>& tasks) {
  for (Task& task : tasks) {
    if (task.successors.size() < 2 ||
        task.successors.size() > kMaxPrunedSuccessors) {
      continue;
    }
    const std::vector<int32_t> all = task.successors;
    std::erase_if(task.successors, [&](int32_t far) {
      return std::ranges::any_of(all, [&](int32_t near) {
        return std::ranges::binary_search(tasks[near].successors, far);
      });
    });
  }
}

// Merges each task into its leader, which is its own leader and keeps its
// place.
std::vector<Task> Contract(const std::vector<Task>& tasks,
                           const std::vector<int32_t>& leaders) {
  std::vector<int32_t> position(tasks.size());
  int32_t count = 0;
  for (int32_t task = 0; task < tasks.size(); ++task) {
    if (leaders[task] == task) position[task] = count++;
  }
  std::vector<Task> merged(count);
  for (int32_t task = 0; task < tasks.size(); ++task) {
    const Task& from = tasks[task];
    Task& into = merged[position[leaders[task]]];
    into.nanoseconds += from.nanoseconds;
    into.thunks.insert(into.thunks.end(), from.thunks.begin(),
                       from.thunks.end());
    for (const int32_t successor : from.successors) {
      if (leaders[successor] == leaders[task]) continue;
      into.successors.push_back(position[leaders[successor]]);
    }
  }
  for (Task& task : merged) {
    std::ranges::sort(task.successors);
    task.successors.erase(std::ranges::unique(task.successors).begin(),
                          task.successors.end());
  }
  return merged;
}

// A task with one successor joins it if nothing else precedes that, or if what
// the successor takes in that way stays short.
std::vector<int32_t> LeadersAlongEdges(const std::vector<Task>& tasks,
                                       double grain) {
  const auto predecessors = PredecessorsOf(tasks);
  std::vector<int32_t> leaders(tasks.size());
  std::vector<double> taken_in(tasks.size());
  for (int32_t task = 0; task < tasks.size(); ++task) {
    leaders[task] = task;
    if (tasks[task].successors.size() != 1) continue;
    const int32_t next = tasks[task].successors.front();
    const double length = taken_in[task] + tasks[task].nanoseconds;
    if (predecessors[next].size() == 1 || taken_in[next] + length < grain) {
      leaders[task] = next;
      taken_in[next] += length;
    }
  }
  for (int32_t task = std::ssize(tasks) - 1; task >= 0; --task) {
    leaders[task] = leaders[leaders[task]];
  }
  return leaders;
}

// Short tasks with the same predecessors are ready together, so merging them
// makes no cycle and delays each by less than the grain.
std::vector<int32_t> LeadersAmongSiblings(const std::vector<Task>& tasks,
                                          double grain) {
  struct Group {
    int32_t leader;
    double nanoseconds;
  };
  auto predecessors = PredecessorsOf(tasks);
  std::map<std::vector<int32_t>, Group> open_groups;
  std::vector<int32_t> leaders(tasks.size());
  for (int32_t task = 0; task < tasks.size(); ++task) {
    leaders[task] = task;
    if (tasks[task].nanoseconds >= grain) continue;
    const auto found =
        open_groups.try_emplace(std::move(predecessors[task]), Group{task, 0});
    Group& group = found.first->second;
    leaders[task] = group.leader;
    group.nanoseconds += tasks[task].nanoseconds;
    if (group.nanoseconds >= grain) open_groups.erase(found.first);
  }
  return leaders;
}

}  // namespace

std::vector<Task> MergeTasks(std::vector<Task> tasks,
                             double grain_nanoseconds) {
  for (int round = 0; round < kMaxRounds; ++round) {
    const size_t before = tasks.size();
    PruneShortcuts(tasks);
    tasks = Contract(tasks, LeadersAlongEdges(tasks, grain_nanoseconds));
    tasks = Contract(tasks, LeadersAmongSiblings(tasks, grain_nanoseconds));
    if (tasks.size() == before) break;
  }
  for (Task& task : tasks) std::ranges::sort(task.thunks);
  return tasks;
}

}  // namespace thunkrt
