#include "api/errors.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

// The message follows it in the same block.
struct thunkrt_error {
  thunkrt_code code;
  const char* message;
};

namespace thunkrt::api {
namespace {

// Far more than any options will need; a larger size was never set.
constexpr size_t kMaxOptionsSize = 1024;

constinit thunkrt_error out_of_memory = {THUNKRT_RESOURCE_EXHAUSTED,
                                         "out of memory"};

std::atomic<int> locking_calls = 0;
std::atomic<bool> forked_in_locking_call = false;
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  if (locking_calls > 0) forked_in_locking_call = true;
});

thunkrt_error* MakeError(thunkrt_code code, std::string_view message) {
  void* block = std::malloc(sizeof(thunkrt_error) + message.size() + 1);
  if (block == nullptr) return &out_of_memory;
  char* text = static_cast<char*>(block) + sizeof(thunkrt_error);
  *std::ranges::copy(message, text).out = '\0';
  return new (block) thunkrt_error{code, text};
}

thunkrt_code ToCode(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kPermissionDenied:
      return THUNKRT_INVALID_ARGUMENT;
    case absl::StatusCode::kNotFound:
      return THUNKRT_NOT_FOUND;
    case absl::StatusCode::kDataLoss:
      return THUNKRT_DATA_LOSS;
    case absl::StatusCode::kUnimplemented:
      return THUNKRT_UNSUPPORTED;
    case absl::StatusCode::kResourceExhausted:
      return THUNKRT_RESOURCE_EXHAUSTED;
    case absl::StatusCode::kCancelled:
      return THUNKRT_CANCELLED;
    case absl::StatusCode::kDeadlineExceeded:
      return THUNKRT_DEADLINE_EXCEEDED;
    case absl::StatusCode::kAborted:
      return THUNKRT_ABORTED;
    default:
      return THUNKRT_INTERNAL;
  }
}

}  // namespace

thunkrt_error* ToError(const absl::Status& status) noexcept {
  if (status.ok()) return nullptr;
  if (absl::IsResourceExhausted(status) && status.message().empty()) {
    return &out_of_memory;
  }
  return MakeError(ToCode(status.code()), status.message());
}

thunkrt_error* GuardLocking(
    absl::FunctionRef<absl::Status()> function) noexcept {
  if (forked_in_locking_call) {
    return MakeError(THUNKRT_UNSUPPORTED,
                     "this process was forked while another thread was loading "
                     "or preparing a program, binding sizes or making results, "
                     "so it can only run the contexts that it already has");
  }
  ++locking_calls;
  thunkrt_error* error = Guard(function);
  --locking_calls;
  return error;
}

absl::Status CopyOptions(const void* given, void* known, size_t known_size) {
  const size_t size = *static_cast<const size_t*>(given);
  if (size < sizeof size || size > kMaxOptionsSize || size % sizeof size != 0) {
    return InvalidArgument("the options' struct_size is ", size,
                           "; set it to their sizeof");
  }
  const auto* bytes = static_cast<const unsigned char*>(given);
  if (std::any_of(bytes + std::min(size, known_size), bytes + size,
                  [](unsigned char byte) { return byte != 0; })) {
    return Unimplemented("an option is set that thunkrt ", thunkrt_version(),
                         " does not have");
  }
  std::memcpy(known, given, std::min(size, known_size));
  return absl::OkStatus();
}

}  // namespace thunkrt::api

thunkrt_error* thunkrt_error_create(thunkrt_code code, const char* message) {
  const bool known = code > THUNKRT_OK && code <= THUNKRT_INTERNAL;
  return thunkrt::api::MakeError(known ? code : THUNKRT_INTERNAL,
                                 message == nullptr ? "" : message);
}

thunkrt_code thunkrt_error_code(const thunkrt_error* error) {
  return error == nullptr ? THUNKRT_OK : error->code;
}

const char* thunkrt_error_message(const thunkrt_error* error) {
  return error == nullptr ? "" : error->message;
}

void thunkrt_error_destroy(thunkrt_error* error) {
  if (error != &thunkrt::api::out_of_memory) std::free(error);
}
