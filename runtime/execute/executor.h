#ifndef THUNKRT_RUNTIME_EXECUTE_EXECUTOR_H_
#define THUNKRT_RUNTIME_EXECUTE_EXECUTOR_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/execute/run_options.h"
#include "runtime/execute/task_graph.h"
#include "runtime/load/executable.h"

namespace thunkrt {

class Executor;

// One lane of a context. One thread has it at a time.
class Worker {
 public:
  Executor* executor = nullptr;
  int lane = 0;
  int num_threads = 1;  // That the running thunk may use.
  // Helpers read it, so it has a cache line that a run never writes.
  alignas(kAlignment) ExecuteParams params;
};

// Runs an executable's schedule for one context at a time.
class Executor {
 public:
  // `executable` must outlive it.
  static absl::StatusOr<std::unique_ptr<Executor>> Create(
      const Executable& executable);

  // Follows Executable::Refit.
  absl::Status Refit(absl::Span<Thunk* const> replanned);

  // Where each allocation is. The host's are for the caller to fill in.
  absl::Span<std::byte*> addresses() { return absl::MakeSpan(addresses_); }

  // Returns the first failure. Thunks that had begun by then have ended, and
  // no other has begun. `arena` has the executable's arena_bytes().
  absl::Status Run(std::byte* arena, const RunOptions& options);

  // These implement ExecuteParams.
  void ParallelFor(const Worker& worker, int64_t count,
                   absl::FunctionRef<void(int64_t, std::byte*)> body);
  ThunkState* StateOf(const Thunk& thunk) const {
    return states_[thunk.id()].get();
  }
  absl::Status RunNested(Worker& worker, const Thunk& owner, int sequence);
  // And these nested_run.h.
  bool IsObserved() const {
    return options_->observer != nullptr || options_->shuffle_seed;
  }
  bool Poll() noexcept;
  bool RunNestedThunk(Worker& worker, const Thunk& thunk) noexcept;

  RandomDraws& random_draws() {
    return options_->draws != nullptr ? *options_->draws : draws_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  // A stretch, in the form that is quickest to run.
  struct ReadyStretch {
    const ThunkPtr* begin;
    const ThunkPtr* end;
    int num_threads;
    std::unique_ptr<TaskGraph> graph;  // Null if it runs inline.
  };

  explicit Executor(const Executable& executable);
  void ReadyStretches();
  void MoveTo(std::byte* arena);

  // Each returns false if the run has failed, and then `failure_` says why.
  bool RunPlan(Worker& worker, int32_t index);
  bool RunShuffled(Worker& worker, const SequencePlan& plan);
  bool RunThunk(Worker& worker, const Thunk& thunk);
  bool RunWatchedThunk(Worker& worker, const Thunk& thunk);
  bool Execute(Worker& worker, const Thunk& thunk);
  bool MayContinue();
  bool Fail(absl::Status status) noexcept;
  bool FailIn(const Thunk& thunk, const absl::Status& status) noexcept;

  void RunTask(const SequencePlan& plan, const Stretch& stretch,
               const Task& task, int lane) noexcept;
  bool NeedsAttention() const {
    return attention_.load(std::memory_order_relaxed) ||
           cancel_->load(std::memory_order_relaxed);
  }

  const Executable& executable_;
  ThreadPool& pool_;
  std::byte* arena_ = nullptr;  // That the addresses are in.
  std::vector<std::byte*> addresses_;
  std::vector<Worker> workers_;
  std::vector<std::unique_ptr<ThunkState>> states_;         // By thunk id.
  std::vector<std::byte*> task_scratch_;                    // By lane.
  std::vector<std::vector<ReadyStretch>> ready_stretches_;  // By plan.
  Clock::duration last_duration_ = Clock::duration::max();

  // Of the run in progress.
  const RunOptions* options_ = nullptr;
  const std::atomic<bool>* cancel_ = nullptr;
  bool use_workers_ = false;
  // Set if it has failed, or has an option that every thunk must heed.
  std::atomic<bool> attention_ = false;
  std::atomic<bool> failed_ = false;
  absl::Status failure_;  // Written by whoever sets `failed_`.
  std::minstd_rand shuffle_;
  RandomDraws draws_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_EXECUTE_EXECUTOR_H_
