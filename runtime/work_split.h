#ifndef THUNKRT_RUNTIME_WORK_SPLIT_H_
#define THUNKRT_RUNTIME_WORK_SPLIT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/axes.h"
#include "machine/target.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Shares items of equal cost among tasks.
class WorkSplit {
 public:
  // How many tasks pay for `nanoseconds` of work.
  static int64_t Tasks(const Grain& grain, double nanoseconds,
                       int num_threads) {
    const double most = std::max(1.0, nanoseconds / grain.least_nanoseconds);
    if (num_threads == 1 || most < num_threads) {
      return static_cast<int64_t>(std::min<double>(most, num_threads));
    }
    const double each = nanoseconds / num_threads / grain.balanced_nanoseconds;
    return num_threads * static_cast<int64_t>(std::clamp<double>(
                             each, 1, grain.max_tasks_per_thread));
  }

  // `cost` with the time of `items`, and whether they would be split.
  static ThunkCost Cost(const Grain& grain, ThunkCost cost, int64_t items,
                        double nanoseconds) {
    cost.nanoseconds = nanoseconds;
    cost.splits = WorkSplit(grain, items, nanoseconds, 2).tasks() > 1;
    return cost;
  }

  WorkSplit() = default;  // No items.
  WorkSplit(int64_t items, int64_t tasks)
      : items_(items), tasks_(std::min(tasks, items)) {}
  WorkSplit(const Grain& grain, int64_t items, double nanoseconds,
            int num_threads)
      : WorkSplit(items, Tasks(grain, nanoseconds, num_threads)) {}

  int64_t tasks() const { return tasks_; }

  // Calls `body(begin, end, task_scratch)` on ranges that cover the items.
  template <typename Body>
  void Run(const ExecuteParams& params, const Body& body) const {
    if (tasks_ == 1) {
      body(int64_t{0}, items_, params.task_scratch);
    } else if (tasks_ > 1) {
      // A copy spares each helper a cache line of the caller's stack.
      params.ParallelFor(tasks_,
                         [this, body](int64_t task, std::byte* scratch) {
                           body(PartBegin(items_, tasks_, task),
                                PartBegin(items_, tasks_, task + 1), scratch);
                         });
    }
  }

 private:
  int64_t items_ = 0;
  int64_t tasks_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_WORK_SPLIT_H_
