#ifndef THUNKRT_BASE_STATUS_H_
#define THUNKRT_BASE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"  // IWYU pragma: export
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

// What each status code means throughout the project:
//   InvalidArgument    bad usage, a bad model or a bad buffer
//   NotFound           a missing file, entry point or custom call
//   DataLoss           a damaged file
//   Unimplemented      valid, but not supported
//   ResourceExhausted  over a limit, or out of memory or disk
//   Cancelled, DeadlineExceeded, Aborted (a thunk failed), Internal (our bug)

namespace thunkrt {

template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status Unimplemented(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Puts "place: " before the message of a failure, and keeps its code.
inline absl::Status Annotate(const absl::Status& status,
                             absl::string_view place) {
  if (status.ok()) return status;
  return absl::Status(status.code(),
                      absl::StrCat(place, ": ", status.message()));
}

}  // namespace thunkrt

#endif  // THUNKRT_BASE_STATUS_H_
