#ifndef THUNKRT_RUNTIME_SCHEDULE_TASK_MERGING_H_
#define THUNKRT_RUNTIME_SCHEDULE_TASK_MERGING_H_

#include <vector>

#include "runtime/schedule/schedule.h"

namespace thunkrt {

// Merges each chain into one task, and tasks shorter than `grain_nanoseconds`
// into their neighbours. Edges point forward, before and after.
std::vector<Task> MergeTasks(std::vector<Task> tasks, double grain_nanoseconds);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_SCHEDULE_TASK_MERGING_H_
