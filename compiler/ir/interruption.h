#ifndef THUNKRT_COMPILER_IR_INTERRUPTION_H_
#define THUNKRT_COMPILER_IR_INTERRUPTION_H_

#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

// Stopping a compilation from outside. A status could not do it: a failed fold
// or special case is only left out, and the compiler goes on.

namespace thunkrt {

// Runs `work`, but gives Cancelled as soon as `should_stop`, unless it is
// empty, answers true at one of this thread's interruption points.
absl::Status RunInterruptibly(const std::function<bool()>& should_stop,
                              absl::FunctionRef<absl::Status()> work);

// For loops that may be long. It may unwind the stack, as running out of memory
// does.
void InterruptionPoint();

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_INTERRUPTION_H_
