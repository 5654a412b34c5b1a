#ifndef THUNKRT_CLI_DEBUG_VALUE_WATCHER_H_
#define THUNKRT_CLI_DEBUG_VALUE_WATCHER_H_

#include <functional>
#include <string>
#include <utility>

#include "base/tensor.h"
#include "runtime/execute/run_options.h"

namespace thunkrt::cli {

// Copies the source values that `wants` accepts as a sequential run produces
// them, and hands them to `take`. One inside a loop comes on every trip.
class ValueWatcher final : public RunObserver {
 public:
  using Filter = std::function<bool(const std::string& name)>;
  using Receiver =
      std::function<void(const Thunk& thunk, const NamedTensor& value)>;

  ValueWatcher(Filter wants, Receiver take)
      : wants_(std::move(wants)), take_(std::move(take)) {}

  absl::Status BeforeThunk(const Thunk&, int, const ExecuteParams&) override {
    return absl::OkStatus();
  }
  absl::Status AfterThunk(const Thunk& thunk, int thread,
                          const ExecuteParams& params) override;

 private:
  Filter wants_;
  Receiver take_;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_DEBUG_VALUE_WATCHER_H_
