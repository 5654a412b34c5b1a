#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "api/errors.h"
#include "api/handles.h"
#include "api/user_data.h"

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

// The runtime that the process shares, which lasts only while it is used, and
// its log, which outlasts it.
struct Shared {
  std::mutex mutex;
  std::weak_ptr<Runtime> runtime;
  LogFunction log;
};

Shared& GetShared() {
  // Never destroyed, since other threads may still be loading at exit.
  static auto* const shared = new Shared;
  return *shared;
}

void SetLog(const thunkrt_runtime* runtime, LogFunction log) {
  if (runtime != nullptr) return runtime->runtime->SetLog(std::move(log));
  Shared& shared = GetShared();
  // The host's `release` runs when `log` and this go, after the lock.
  std::shared_ptr<Runtime> existing;
  const std::lock_guard lock(shared.mutex);
  existing = shared.runtime.lock();
  if (existing != nullptr) existing->SetLog(log);
  shared.log.swap(log);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Runtime>> RuntimeOf(
    const thunkrt_runtime* runtime) {
  if (runtime != nullptr) return runtime->runtime;
  Shared& shared = GetShared();
  const std::lock_guard lock(shared.mutex);
  if (auto existing = shared.runtime.lock()) return existing;
  ASSIGN_OR_RETURN(auto created, Runtime::Create());
  created->SetLog(shared.log);
  shared.runtime = created;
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

thunkrt_error* thunkrt_runtime_set_log(thunkrt_runtime* runtime,
                                       thunkrt_log function, void* user_data,
                                       void (*release)(void* user_data)) {
  namespace api = thunkrt::api;
  api::UserData owned(user_data, release);
  return api::GuardLocking([&] {
    thunkrt::LogFunction log;
    if (function != nullptr) {
      log =
          [function, data = std::make_shared<api::UserData>(std::move(owned))](
              const std::string& line) { function(data->get(), line.c_str()); };
    }
    api::SetLog(runtime, std::move(log));
    return absl::OkStatus();
  });
}
