#ifndef THUNKRT_RUNTIME_WORK_SPLIT_H_
#define THUNKRT_RUNTIME_WORK_SPLIT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/thunk.h"

namespace thunkrt {

// Shares items of equal cost among as many tasks as pay.
class WorkSplit {
 public:
  // Shorter tasks cost more to hand to another thread than they save.
  static constexpr double kMinTaskNanoseconds = 10'000;
  // More tasks even out threads that start late, and cost more to hand out.
  static constexpr int kTasksPerThread = 4;

  WorkSplit() = default;  // No items.
  WorkSplit(int64_t items, double nanoseconds, int num_threads)
      : items_(items) {
    const double worthwhile =
        std::min<double>(nanoseconds / kMinTaskNanoseconds,
                         num_threads > 1 ? num_threads * kTasksPerThread : 1);
    tasks_ = std::max<int64_t>(1, static_cast<int64_t>(worthwhile));
    if (tasks_ > num_threads) tasks_ -= tasks_ % num_threads;
    tasks_ = std::min(tasks_, items);
  }

  // `cost` with the time of `items`, and whether they would be split.
  static ThunkCost Cost(ThunkCost cost, int64_t items, double nanoseconds) {
    cost.nanoseconds = nanoseconds;
    cost.splits = items > 1 && nanoseconds >= 2 * kMinTaskNanoseconds;
    return cost;
  }

  int64_t tasks() const { return tasks_; }

  // Calls `body(begin, end, task_scratch)` on ranges that cover the items.
  template <typename Body>
  void Run(const ExecuteParams& params, const Body& body) const {
    if (tasks_ == 1) {
      body(int64_t{0}, items_, params.task_scratch);
    } else if (tasks_ > 1) {
      params.ParallelFor(tasks_, [&](int64_t task, std::byte* scratch) {
        body(Begin(task), Begin(task + 1), scratch);
      });
    }
  }

 private:
  int64_t Begin(int64_t task) const {
    return items_ / tasks_ * task + std::min(task, items_ % tasks_);
  }

  int64_t items_ = 0;
  int64_t tasks_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_WORK_SPLIT_H_
