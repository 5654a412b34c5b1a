#ifndef THUNKRT_BACKENDS_PLAN_H_
#define THUNKRT_BACKENDS_PLAN_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/thunk.h"

namespace thunkrt {

// One back end's way to run one thunk. Its members stand in for the thunk's.
struct ThunkPlan {
  virtual ~ThunkPlan() = default;

  virtual absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const {
    return nullptr;
  }
  virtual absl::Status Run(const Thunk& thunk,
                           const ExecuteParams& params) const = 0;

  std::string implementation;
  int64_t scratch_bytes = 0;
  int64_t task_scratch_bytes = 0;
};

using PlanOrError = absl::StatusOr<std::unique_ptr<ThunkPlan>>;

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_PLAN_H_
