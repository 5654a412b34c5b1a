#ifndef THUNKRT_API_ERRORS_H_
#define THUNKRT_API_ERRORS_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/catch_exceptions.h"
#include "base/status.h"
#include "runtime/thread_locals.h"
#include "thunkrt/thunkrt.h"

// What stands between C callers and code that returns statuses.

namespace thunkrt::api {

// Null for OK. Works with no memory left.
thunkrt_error* ToError(const absl::Status& status) noexcept;

// The body of a C function that can fail.
template <typename Function>
thunkrt_error* Guard(Function&& function) noexcept {
  if (!AllocateThreadLocals()) return ToError(absl::ResourceExhaustedError(""));
  const absl::Status status = CatchExceptions(function);
  return status.ok() ? nullptr : ToError(status);
}

// As Guard, for a body that may take locks, ours or a library's. A child forked
// while another thread was in such a body would find them held for ever, so
// there this fails at once.
thunkrt_error* GuardLocking(
    absl::FunctionRef<absl::Status()> function) noexcept;

template <typename Pointer>
absl::Status NotNull(Pointer pointer, const char* name) {
  if (pointer != nullptr) return absl::OkStatus();
  return InvalidArgument("`", name, "` is null");
}

// The body of a C function that makes a handle, which is null after a failure.
template <typename Handle, typename Make>
thunkrt_error* CreateHandle(Handle** handle, Make&& make) noexcept {
  if (handle != nullptr) *handle = nullptr;
  return GuardLocking([&]() -> absl::Status {
    RETURN_IF_ERROR(NotNull(handle, "the place for the new handle"));
    ASSIGN_OR_RETURN(*handle, make());
    return absl::OkStatus();
  });
}

// Copies options that start with their size into `known_size` zeroed bytes.
absl::Status CopyOptions(const void* given, void* known, size_t known_size);

// Fields that an older host lacks are 0; a newer host's must be.
template <typename Options>
absl::StatusOr<Options> ReadOptions(const Options* given) {
  Options options = {};
  if (given != nullptr) {
    RETURN_IF_ERROR(CopyOptions(given, &options, sizeof options));
  }
  return options;
}

}  // namespace thunkrt::api

#endif  // THUNKRT_API_ERRORS_H_
