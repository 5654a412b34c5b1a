#ifndef THUNKRT_BASE_CATCH_EXCEPTIONS_H_
#define THUNKRT_BASE_CATCH_EXCEPTIONS_H_

#include "absl/status/status.h"

namespace thunkrt {

// The status for the exception being handled: ResourceExhausted for a failed
// allocation, else Internal. Never throws, even with no memory left.
absl::Status CurrentExceptionStatus() noexcept;

// Calls a function that returns a Status or StatusOr, and lets nothing escape.
// Abseil's hash tables are left corrupt by a failed allocation, so libthunkrt
// uses the standard containers.
template <typename Function>
auto CatchExceptions(Function&& function) noexcept -> decltype(function()) {
  try {
    return function();
  } catch (...) {
    return CurrentExceptionStatus();
  }
}

}  // namespace thunkrt

#endif  // THUNKRT_BASE_CATCH_EXCEPTIONS_H_
