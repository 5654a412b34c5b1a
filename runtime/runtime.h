#ifndef THUNKRT_RUNTIME_RUNTIME_H_
#define THUNKRT_RUNTIME_RUNTIME_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "runtime/custom_call.h"

namespace thunkrt {

class ThreadPool;

struct RuntimeOptions {
  // The thread budget, callers included. 0 means one for each core that the
  // process may use; with 1, no worker is ever started.
  int num_threads = 0;
  Limits limits;
};

// What executables share: threads, custom calls and limits. Thread-safe.
class Runtime {
 public:
  static constexpr int kMaxThreads = 1024;

  static absl::StatusOr<std::shared_ptr<Runtime>> Create(
      const RuntimeOptions& options = {});
  ~Runtime();

  int num_threads() const { return num_threads_; }
  const Limits& limits() const { return limits_; }
  ThreadPool& pool() const { return *pool_; }

  // A target can be registered once, before whatever calls it is prepared.
  absl::Status RegisterCustomCall(std::string target,
                                  CustomCallFunction function);
  // The function lives as long as the runtime.
  absl::StatusOr<const CustomCallFunction*> FindCustomCall(
      std::string_view target) const;

 private:
  Runtime(int num_threads, const Limits& limits);

  const int num_threads_;
  const Limits limits_;
  const std::shared_ptr<ThreadPool> pool_;
  mutable std::mutex mutex_;
  std::map<std::string, CustomCallFunction, std::less<>> custom_calls_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_RUNTIME_H_
