#ifndef THUNKRT_MACHINE_THREAD_POOL_H_
#define THUNKRT_MACHINE_THREAD_POOL_H_

#include <atomic>
#include <memory>

#include "absl/functional/function_ref.h"
#include "machine/team.h"

namespace thunkrt {

// A runtime's threads: a TBB arena, whose workers run flow graphs and help the
// team. Each worker has a lane, from 1 up; every caller has lane 0.
// Thread-safe.
class ThreadPool {
 public:
  // The cores that this process may use.
  static int AvailableThreads();

  // True in a child forked after some pool was made. TBB's workers are gone
  // there, perhaps with its locks held, so callers work alone and nothing of
  // TBB's may be used or destroyed.
  static bool LostWorkers();

  // There are never more lanes than available threads. Each worker calls
  // `ready_thread` when it starts.
  ThreadPool(int num_threads, bool (*ready_thread)());
  ~ThreadPool();

  // Starts as many workers as the process has room for, unless it has some.
  // Until then callers work alone. Left to itself, TBB would start them in the
  // middle of a run, and end the process if it could not.
  void StartWorkers();

  int num_lanes() const { return team_.size(); }
  Team& team() const { return team_; }

  // Whether a run ended so shortly before `now` that workers are still awake,
  // or that calls come often enough to keep them so.
  bool IsBusy(Team::Clock::time_point now) const;
  void NoteRunEnded(Team::Clock::time_point now) {
    last_run_ended_.store(now, std::memory_order_relaxed);
  }

  // Calls `function` inside the arena, for it to make or run a flow graph.
  // Returns false, without calling it, if no worker could take part. Only one
  // caller is let in at a time: TBB would have one that waits for its own graph
  // take on the other's tasks, however long.
  bool TryInArena(absl::FunctionRef<void()> function);

  // This thread's lane, if it is inside the arena.
  static int CurrentLane();

 private:
  struct Shared;

  const std::shared_ptr<Shared> shared_;  // Helpers may outlive the pool.
  Team& team_;
  bool (*const ready_thread_)();
  std::atomic<bool> has_workers_ = false;
  std::atomic<bool> arena_taken_ = false;
  std::atomic<Team::Clock::time_point> last_run_ended_;
};

// Counts this thread among a team's callers.
class ScopedCaller {
 public:
  explicit ScopedCaller(Team& team) : team_(team) {
    if (team_.size() > 1) team_.AddCaller();
  }
  ScopedCaller(const ScopedCaller&) = delete;
  ScopedCaller& operator=(const ScopedCaller&) = delete;
  ~ScopedCaller() {
    if (team_.size() > 1) team_.RemoveCaller();
  }

 private:
  Team& team_;
};

}  // namespace thunkrt

#endif  // THUNKRT_MACHINE_THREAD_POOL_H_
