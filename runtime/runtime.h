#ifndef THUNKRT_RUNTIME_RUNTIME_H_
#define THUNKRT_RUNTIME_RUNTIME_H_

#include <functional>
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

// Is given one line, with no newline. It may be called on any thread, and by
// several runs at once.
using LogFunction = std::function<void(const std::string& line)>;

// What executables share: threads, custom calls, a log and limits. Thread-safe.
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

  // Sets where log thunks write from now on. Null stands for standard error.
  void SetLog(LogFunction function);
  void Log(const std::string& line) const;

 private:
  Runtime(int num_threads, const Limits& limits);

  const int num_threads_;
  const Limits limits_;
  const std::shared_ptr<ThreadPool> pool_;
  mutable std::mutex mutex_;
  std::map<std::string, CustomCallFunction, std::less<>> custom_calls_;
  std::shared_ptr<const LogFunction> log_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_RUNTIME_H_
