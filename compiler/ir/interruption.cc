#include "compiler/ir/interruption.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace thunkrt {
namespace {

// No std::exception, so that nothing on its way takes it for a failure.
struct Interrupted {};

thread_local const std::function<bool()>* question = nullptr;

}  // namespace

absl::Status RunInterruptibly(const std::function<bool()>& should_stop,
                              absl::FunctionRef<absl::Status()> work) {
  const absl::Cleanup restore = [outer = question] { question = outer; };
  question = should_stop ? &should_stop : nullptr;
  try {
    return work();
  } catch (const Interrupted&) {
    return absl::CancelledError("the compilation was interrupted");
  }
}

void InterruptionPoint() {
  if (question != nullptr && (*question)()) throw Interrupted();
}

}  // namespace thunkrt
