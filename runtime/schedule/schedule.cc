#include "runtime/schedule/schedule.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include "runtime/schedule/task_merging.h"

namespace thunkrt {
namespace {

// All times are nanoseconds.

// Tasks are merged until each is as long as this share of what a graph costs,
// or until each thread has this many. Longer ones cost less to schedule, and
// balance worse.
constexpr double kMinTaskShare = 0.5;
constexpr int kTasksPerThread = 32;

// Estimates are rough, so overlapping must promise this share of the time.
constexpr double kRequiredRatio = 0.85;
// Graphs are looked for only if the thunks that would gain from one could save
// this share of the whole. Looking takes as long as binding a size does.
constexpr double kLeastShareSaved = 0.02;

double Duration(const ThreadCosts& threads, const ThunkCost& cost,
                int num_threads) {
  if (!cost.splits) return cost.nanoseconds;
  const double speedup = 1 + threads.split_efficiency * (num_threads - 1);
  return std::min(cost.nanoseconds, cost.nanoseconds / speedup + threads.split);
}

// How many tasks can run at once, on average.
double Breadth(const std::vector<Task>& tasks) {
  std::vector<double> ready(tasks.size());
  double work = 0;
  double longest = 0;
  for (size_t task = 0; task < tasks.size(); ++task) {
    const double end = ready[task] + tasks[task].nanoseconds;
    work += tasks[task].nanoseconds;
    longest = std::max(longest, end);
    for (const int32_t next : tasks[task].successors) {
      ready[next] = std::max(ready[next], end);
    }
  }
  return longest > 0 ? work / longest : 1;
}

// Deals the tasks, in order, to `width` threads, and returns when the last
// ends. With `bind`, adds edges so that each thread's tasks form a chain.
double Simulate(std::vector<Task>& tasks, double overhead, int width,
                bool bind) {
  constexpr int32_t kNoTask = -1;
  std::multiset<std::pair<double, int32_t>> threads;  // Free time, last task.
  for (int i = 0; i < width; ++i) threads.emplace(0, kNoTask);
  std::vector<double> ready(tasks.size());
  for (int32_t task = 0; task < tasks.size(); ++task) {
    // The thread that has waited least, or else the first to come free.
    auto thread = threads.upper_bound({ready[task], task});
    if (thread != threads.begin()) --thread;
    const auto [free, last] = *thread;
    const double end =
        std::max(free, ready[task]) + tasks[task].nanoseconds + overhead;
    threads.erase(thread);
    threads.emplace(end, task);
    for (const int32_t next : tasks[task].successors) {
      ready[next] = std::max(ready[next], end);
    }
    if (bind && last != kNoTask &&
        std::ranges::count(tasks[last].successors, task) == 0) {
      tasks[last].successors.push_back(task);
    }
  }
  return threads.rbegin()->first;
}

// Any range of positions can be a stretch, since no path leaves it and returns.
class Scheduler {
 public:
  Scheduler(const ThreadCosts& threads, const DependencyGraph& graph,
            absl::Span<const ThunkCost> costs, int num_threads, bool capped)
      : threads_(threads),
        graph_(graph),
        costs_(costs),
        num_threads_(num_threads),
        capped_(capped) {}

  struct Proposal {
    std::vector<Stretch> overlapped;  // In order; the rest runs inline.
    double saving = 0;
  };

  // Cuts the range at barriers, and for each piece takes the better of one
  // graph and of cutting it again.
  Proposal Propose(int32_t begin, int32_t end,
                   absl::Span<const double> barrier_lengths) const {
    Proposal all;
    if (barrier_lengths.empty()) return all;
    const double barrier = barrier_lengths.front() * num_threads_;
    for (int32_t first = begin, last = begin; first < end; first = ++last) {
      while (last < end &&
             !(costs_[last].splits && costs_[last].nanoseconds >= barrier)) {
        ++last;
      }
      Proposal whole = ProposeOneGraph(first, last);
      Proposal cut = Propose(first, last, barrier_lengths.subspan(1));
      Proposal& best = whole.saving > cut.saving ? whole : cut;
      all.saving += best.saving;
      std::ranges::move(best.overlapped, std::back_inserter(all.overlapped));
    }
    return all;
  }

  // Whether much time goes to thunks that leave threads idle, though others
  // could run beside them.
  bool IsPromising() const {
    const int32_t count = graph_.size();
    // All later thunks follow one if each has a predecessor from it on.
    std::vector<bool> precedes_all(count);
    for (int32_t node = count - 1, lowest = count; node >= 0; --node) {
      precedes_all[node] = lowest >= node;
      const auto& before = graph_.predecessors[node];
      lowest = std::min(lowest, before.empty() ? -1 : before.back());
    }
    double total = 0;
    double saving = 0;
    for (int32_t node = 0, highest = 0; node < count; ++node) {
      const double time = Duration(threads_, costs_[node], num_threads_);
      const double least = costs_[node].nanoseconds / num_threads_;
      const bool is_alone = precedes_all[node] && highest <= node;
      total += time;
      if (!is_alone && least < kRequiredRatio * time) saving += time - least;
      const auto& after = graph_.successors[node];
      highest = std::max(highest, after.empty() ? count : after.front());
    }
    return saving >= kLeastShareSaved * total;
  }

  // All the thunks as one graph, whatever that costs.
  Stretch WholeGraph() const {
    Stretch stretch{0, graph_.size(), TaskPerThunk(0, graph_.size())};
    ShareThreads(stretch, std::max(1.0, std::round(Breadth(stretch.tasks))));
    return stretch;
  }

 private:
  // Gives the thunks threads such that `breadth` of them run at once, and
  // returns how long the stretch then takes.
  double ShareThreads(Stretch& stretch, double breadth) const {
    stretch.num_threads = std::max(1, static_cast<int>(num_threads_ / breadth));
    for (Task& task : stretch.tasks) {
      task.nanoseconds = 0;
      for (const int32_t node : task.thunks) {
        task.nanoseconds +=
            Duration(threads_, costs_[node], stretch.num_threads);
      }
    }
    return threads_.graph + Simulate(stretch.tasks, threads_.graph_task,
                                     num_threads_ / stretch.num_threads,
                                     capped_);
  }

  // Narrows the range past the thunks at each end that nothing can overlap,
  // so that they keep every thread.
  void TrimSerialEnds(int32_t& begin, int32_t& end) const {
    // The first thunk precedes all others if each has a predecessor from it on.
    int32_t first_parallel = end;
    int32_t lowest = end;
    for (int32_t node = end - 1; node > begin; --node) {
      const auto& before = graph_.predecessors[node];
      lowest = std::min(lowest, before.empty() ? -1 : before.back());
      if (lowest < node - 1) first_parallel = node - 1;
    }
    begin = first_parallel;
    int32_t last_parallel = begin;
    int32_t highest = 0;
    for (int32_t node = begin; node + 1 < end; ++node) {
      const auto& after = graph_.successors[node];
      highest = std::max(highest, after.empty() ? end : after.front());
      if (highest > node + 1) last_parallel = node + 2;
    }
    end = last_parallel;
  }

  std::vector<Task> TaskPerThunk(int32_t begin, int32_t end) const {
    std::vector<Task> tasks(end - begin);
    for (int32_t node = begin; node < end; ++node) {
      Task& task = tasks[node - begin];
      task.thunks = {node};
      task.nanoseconds = costs_[node].nanoseconds;
      for (const int32_t next : graph_.successors[node]) {
        if (next < end) task.successors.push_back(next - begin);
      }
    }
    return tasks;
  }

  Proposal ProposeOneGraph(int32_t begin, int32_t end) const {
    TrimSerialEnds(begin, end);
    double work = 0;
    double inline_time = 0;
    for (int32_t node = begin; node < end; ++node) {
      work += costs_[node].nanoseconds;
      inline_time += Duration(threads_, costs_[node], num_threads_);
    }
    // No graph does better than to keep every thread busy.
    if (threads_.graph + work / num_threads_ > kRequiredRatio * inline_time)
      return {};

    const double grain = std::max(kMinTaskShare * threads_.graph,
                                  work / (num_threads_ * kTasksPerThread));
    Stretch stretch{begin, end, MergeTasks(TaskPerThunk(begin, end), grain)};
    if (!stretch.overlaps()) return {};
    const double time =
        ShareThreads(stretch, std::max(2.0, std::ceil(Breadth(stretch.tasks))));
    if (time > kRequiredRatio * inline_time) return {};
    return {{std::move(stretch)}, inline_time - time};
  }

  const ThreadCosts& threads_;
  const DependencyGraph& graph_;
  const absl::Span<const ThunkCost> costs_;
  const int num_threads_;
  const bool capped_;
};

// Appends a stretch for what lies between the last one and `end`, if anything.
void AppendInline(const Target& target, Schedule& schedule, int32_t end,
                  absl::Span<const ThunkCost> costs, int num_threads) {
  const int32_t begin = schedule.empty() ? 0 : schedule.back().end;
  if (begin == end) return;
  Task task;
  task.thunks.reserve(end - begin);
  for (int32_t node = begin; node < end; ++node) {
    task.thunks.push_back(node);
    task.nanoseconds += Duration(target.thread_costs, costs[node], num_threads);
  }
  schedule.push_back({begin, end, {std::move(task)}, num_threads});
}

}  // namespace

Schedule BuildSchedule(const Target& target, const DependencyGraph& graph,
                       absl::Span<const ThunkCost> costs, int num_threads,
                       bool capped, Scheduling scheduling) {
  const ThreadCosts& threads = target.thread_costs;
  const Scheduler scheduler(threads, graph, costs, num_threads, capped);
  std::vector<Stretch> graphs;
  if (num_threads > 1 && scheduling == Scheduling::kAuto) {
    // A thunk that splits, and is this long for each thread, ends a stretch.
    // The first bound is tried, then the second within each piece.
    const double barriers[] = {threads.wake, threads.graph};
    if (scheduler.IsPromising())
      graphs = scheduler.Propose(0, graph.size(), barriers).overlapped;
  } else if (num_threads > 1 && scheduling == Scheduling::kTaskGraph &&
             graph.size() > 1) {
    graphs = {scheduler.WholeGraph()};
  }
  Schedule schedule;
  for (Stretch& stretch : graphs) {
    AppendInline(target, schedule, stretch.begin, costs, num_threads);
    schedule.push_back(std::move(stretch));
  }
  AppendInline(target, schedule, static_cast<int32_t>(costs.size()), costs,
               num_threads);
  return schedule;
}

}  // namespace thunkrt
