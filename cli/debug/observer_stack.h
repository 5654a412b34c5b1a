#ifndef THUNKRT_CLI_DEBUG_OBSERVER_STACK_H_
#define THUNKRT_CLI_DEBUG_OBSERVER_STACK_H_

#include <ranges>
#include <vector>

#include "base/status.h"
#include "runtime/execute/run_options.h"

namespace thunkrt::cli {

// Several observers of one run. The last added is the closest to the thunk.
class ObserverStack final : public RunObserver {
 public:
  void Add(RunObserver& observer) { observers_.push_back(&observer); }
  // Null if there are none, so that the run takes its usual path.
  RunObserver* get() { return observers_.empty() ? nullptr : this; }

  absl::Status BeforeThunk(const Thunk& thunk, int thread,
                           const ExecuteParams& params) override {
    for (RunObserver* observer : observers_) {
      RETURN_IF_ERROR(observer->BeforeThunk(thunk, thread, params));
    }
    return absl::OkStatus();
  }

  absl::Status AfterThunk(const Thunk& thunk, int thread,
                          const ExecuteParams& params) override {
    for (RunObserver* observer : std::views::reverse(observers_)) {
      RETURN_IF_ERROR(observer->AfterThunk(thunk, thread, params));
    }
    return absl::OkStatus();
  }

 private:
  std::vector<RunObserver*> observers_;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_DEBUG_OBSERVER_STACK_H_
