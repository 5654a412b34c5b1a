#include "runtime/execute/binding.h"

#include "base/status.h"

namespace thunkrt {

Binding::~Binding() {
  while (idle_ != nullptr)
    idle_ = std::move(idle_->next_idle);  // Without recursion.
}

absl::StatusOr<std::unique_ptr<Runner>> Binding::NewRunner() const {
  ASSIGN_OR_RETURN(auto executor, Executor::Create(*executable_));
  return std::make_unique<Runner>(
      Runner{HostBuffers(*executable_), std::move(executor)});
}

absl::StatusOr<std::unique_ptr<Runner>> Binding::TakeRunner() {
  {
    const std::lock_guard lock(mutex_);
    if (idle_ != nullptr)
      return std::exchange(idle_, std::move(idle_->next_idle));
  }
  return NewRunner();
}

void Binding::LeaveRunner(std::unique_ptr<Runner> runner) {
  const std::lock_guard lock(mutex_);
  runner->next_idle = std::move(idle_);
  idle_ = std::move(runner);
}

}  // namespace thunkrt
