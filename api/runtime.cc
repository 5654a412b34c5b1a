#include <mutex>
#include <utility>

#include "api/errors.h"
#include "api/handles.h"

namespace thunkrt::api {
namespace {

absl::Status OverrideLimit(const char* name, int64_t value, int64_t& limit) {
  if (value < 0) return InvalidArgument(name, " cannot be ", value);
  if (value > 0) limit = value;
  return absl::OkStatus();
}

absl::StatusOr<thunkrt_runtime*> NewRuntime(
    const thunkrt_runtime_options* given) {
  ASSIGN_OR_RETURN(const auto options, ReadOptions(given));
  if (!std::in_range<int>(options.num_threads)) {
    return InvalidArgument("num_threads cannot be ", options.num_threads);
  }
  Limits limits;
  RETURN_IF_ERROR(
      OverrideLimit("max_nesting", options.max_nesting, limits.max_nesting));
  RETURN_IF_ERROR(
      OverrideLimit("max_thunks", options.max_thunks, limits.max_thunks));
  RETURN_IF_ERROR(OverrideLimit("max_file_bytes", options.max_file_bytes,
                                limits.max_file_bytes));
  RETURN_IF_ERROR(OverrideLimit("max_context_bytes", options.max_context_bytes,
                                limits.max_context_bytes));
  ASSIGN_OR_RETURN(
      auto runtime,
      Runtime::Create({static_cast<int>(options.num_threads), limits}));
  return new thunkrt_runtime{std::move(runtime)};
}

}  // namespace

absl::StatusOr<std::shared_ptr<Runtime>> RuntimeOf(
    const thunkrt_runtime* runtime) {
  if (runtime != nullptr) return runtime->runtime;
  // Never destroyed, since other threads may still be loading at exit.
  static auto* const shared = new std::weak_ptr<Runtime>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (auto existing = shared->lock()) return existing;
  ASSIGN_OR_RETURN(auto created, Runtime::Create());
  *shared = created;
  return created;
}

}  // namespace thunkrt::api

const char* thunkrt_version(void) { return THUNKRT_VERSION; }

thunkrt_error* thunkrt_runtime_create(const thunkrt_runtime_options* options,
                                      thunkrt_runtime** runtime) {
  return thunkrt::api::CreateHandle(
      runtime, [&] { return thunkrt::api::NewRuntime(options); });
}

void thunkrt_runtime_destroy(thunkrt_runtime* runtime) { delete runtime; }
