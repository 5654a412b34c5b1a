#ifndef THUNKRT_RUNTIME_EXECUTE_RUN_OPTIONS_H_
#define THUNKRT_RUNTIME_EXECUTE_RUN_OPTIONS_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "runtime/random_draws.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Sees each thunk of a run, nested ones too, on the thread that runs it. Calls
// with different `thread`s, which count from 0 (the caller) to below the
// runtime's num_threads(), may overlap. A failure ends the run with that
// status.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  virtual absl::Status BeforeThunk(const Thunk& thunk, int thread,
                                   const ExecuteParams& params) = 0;
  // Not called for a thunk that failed.
  virtual absl::Status AfterThunk(const Thunk& thunk, int thread,
                                  const ExecuteParams& params) = 0;
  // The thunk that `thread` runs divides its work. Must not throw.
  virtual void BeforeTasks(int /*thread*/, int64_t /*count*/) {}
};

// An option costs nothing unless it is set.
struct RunOptions {
  // The run stops, between thunks or trips of a loop, once this is true or the
  // deadline has passed. Any thread or a signal handler may set the flag.
  const std::atomic<bool>* cancel = nullptr;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  RunObserver* observer = nullptr;
  // Runs thunks one at a time, in a random order that the dependencies allow.
  std::optional<uint64_t> shuffle_seed;
  // Decides the random numbers. Without one, they differ from run to run.
  std::optional<uint64_t> seed;
  // For runs that are parts of one call: what they draw from, in place of
  // `seed`.
  RandomDraws* draws = nullptr;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_EXECUTE_RUN_OPTIONS_H_
