#ifndef THUNKRT_RUNTIME_EXECUTE_BINDING_H_
#define THUNKRT_RUNTIME_EXECUTE_BINDING_H_

#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/host_buffers.h"
#include "runtime/load/executable.h"

namespace thunkrt {

// What a context needs to run one executable, besides an arena.
struct Runner {
  HostBuffers buffers;
  std::unique_ptr<Executor> executor;
  std::unique_ptr<Runner> next_idle;
};

// An executable, and the runners that contexts left when they moved on to other
// sizes, so that coming back allocates nothing. Thread-safe.
class Binding {
 public:
  explicit Binding(std::shared_ptr<const Executable> executable)
      : executable_(std::move(executable)) {}
  ~Binding();

  const std::shared_ptr<const Executable>& executable() const {
    return executable_;
  }

  // A runner must not outlive its binding.
  absl::StatusOr<std::unique_ptr<Runner>> NewRunner() const;
  absl::StatusOr<std::unique_ptr<Runner>> TakeRunner();
  void LeaveRunner(std::unique_ptr<Runner> runner);

 private:
  const std::shared_ptr<const Executable> executable_;
  std::mutex mutex_;
  std::unique_ptr<Runner> idle_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_EXECUTE_BINDING_H_
