#include "runtime/runtime.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/catch_exceptions.h"
#include "base/status.h"
#include "base/tensor.h"
#include "machine/thread_pool.h"
#include "runtime/thread_locals.h"

namespace thunkrt {
namespace {

// TBB spins for ever after an allocation has failed while it set itself up.
constexpr int64_t kBytesToSetUp = 1 << 20;

static_assert(Runtime::kMaxThreads <= Team::kMaxSize);

}  // namespace

absl::StatusOr<std::shared_ptr<Runtime>> Runtime::Create(
    const RuntimeOptions& options) {
  if (options.num_threads < 0 || options.num_threads > kMaxThreads) {
    return InvalidArgument("the number of threads must be from 0 to ",
                           kMaxThreads, ", not ", options.num_threads);
  }
  return CatchExceptions([&]() -> absl::StatusOr<std::shared_ptr<Runtime>> {
    RETURN_IF_ERROR(AllocateBytes(kBytesToSetUp).status());
    const int num_threads =
        options.num_threads > 0
            ? options.num_threads
            : std::min(ThreadPool::AvailableThreads(), kMaxThreads);
    return std::shared_ptr<Runtime>(new Runtime(num_threads, options.limits));
  });
}

Runtime::Runtime(int num_threads, const Limits& limits)
    : num_threads_(num_threads),
      limits_(limits),
      pool_(std::make_shared<ThreadPool>(num_threads, AllocateThreadLocals)) {}

Runtime::~Runtime() = default;

absl::Status Runtime::RegisterCustomCall(std::string target,
                                         CustomCallFunction function) {
  if (function == nullptr) {
    return InvalidArgument("custom call '", target, "' has no function");
  }
  const std::lock_guard lock(mutex_);
  if (custom_calls_.contains(target)) {
    return InvalidArgument("custom call '", target, "' is already registered");
  }
  custom_calls_.emplace(std::move(target), std::move(function));
  return absl::OkStatus();
}

absl::StatusOr<const CustomCallFunction*> Runtime::FindCustomCall(
    std::string_view target) const {
  const std::lock_guard lock(mutex_);
  const auto found = custom_calls_.find(target);
  if (found != custom_calls_.end()) return &found->second;
  return absl::NotFoundError(absl::StrCat(
      "custom call '", target, "' is not registered with the runtime"));
}

void Runtime::SetLog(LogFunction function) {
  std::shared_ptr<const LogFunction> log;
  if (function) log = std::make_shared<const LogFunction>(std::move(function));
  // The old one is released after the lock, since that runs the host's code.
  const std::lock_guard lock(mutex_);
  log_.swap(log);
}

void Runtime::Log(const std::string& line) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const LogFunction> log = log_;
  lock.unlock();
  if (log != nullptr) return (*log)(line);
  // One write, so that the lines of several runs do not mix.
  const std::string ended = line + '\n';
  std::fwrite(ended.data(), 1, ended.size(), stderr);
}

}  // namespace thunkrt
