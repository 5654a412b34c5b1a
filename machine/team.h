#ifndef THUNKRT_MACHINE_TEAM_H_
#define THUNKRT_MACHINE_TEAM_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/denormals.h"

namespace thunkrt {

// Fork and join in a few hundred nanoseconds. A team owns no thread: it borrows
// helpers, which poll for loops for as long as there are some, and then leave.
//
// A loop is cut into one contiguous share for each thread. A thread takes tasks
// from the front of its own share, then from the back of the others. So a
// caller never waits for a helper that has not arrived, only for tasks that
// have begun. Everything that the caller wrote before a loop is visible to its
// tasks, and everything that they wrote is visible after it.
class Team {
 public:
  using Clock = std::chrono::steady_clock;
  // Must not throw.
  using Body = absl::FunctionRef<void(int64_t task, std::byte* scratch)>;

  struct Loop {
    Body body;
    int64_t count = 0;
    int num_threads = 1;  // The most that may take part, with the caller.
    Denormals denormals = Denormals::kKeep;  // For the helpers.
    std::byte* const* scratch_by_lane = nullptr;
  };

  // `request_helper` has some thread call Help soon, or returns false.
  // `size` counts the caller.
  Team(int size, std::function<bool()> request_helper);

  int size() const { return size_; }

  // Runs tasks [0, count). Any number of threads may call it at once.
  void ParallelFor(int lane, const Loop& loop);

  // Lends this thread, once for each request. No two helpers may have one
  // `lane`, from 1 to size() - 1, at a time; lane 0 declines.
  void Help(int lane);

  // Callers count against the team's size, so helpers make room for them.
  void AddCaller() { callers_.fetch_add(1, std::memory_order_relaxed); }
  void RemoveCaller() { callers_.fetch_sub(1, std::memory_order_relaxed); }
  bool has_room_for_helper() const {
    return callers_.load(std::memory_order_relaxed) < size_;
  }

  // While set, idle helpers leave at once: their threads are wanted elsewhere.
  void set_give_way(bool value) {
    give_way_.store(value, std::memory_order_relaxed);
  }

 private:
  // Twice a cache line, because lines are prefetched in pairs.
  static constexpr int kApart = 128;

  // One thread's share of a loop. Moving a line between cores takes up to 200
  // ns, so all that a helper reads and writes to join, work and report is here.
  struct alignas(kApart) Share {
    std::atomic<uint64_t> state = 0;  // See ShareState.
    // How many of its tasks helpers have finished.
    std::atomic<uint32_t> reported = 0;
    // A helper reads the rest only between claiming a task and reporting it,
    // while the loop cannot end.
    Denormals denormals = Denormals::kKeep;
    std::optional<Body> body;
    int64_t first_task = 0;
    std::byte* const* scratch_by_lane = nullptr;
    // The caller's count of the tasks that it has left to helpers.
    alignas(kApart) uint32_t lent = 0;
  };

  // Holds one loop at a time.
  struct Slot {
    alignas(kApart) std::atomic<int> num_shares = 0;
    std::vector<Share> shares;
    // Only the caller that has taken the slot touches this line.
    alignas(kApart) std::atomic<bool> taken = false;
    uint32_t serial = 0;
  };

  Slot* TakeSlot();
  void RunRound(Slot& slot, int lane, const Loop& loop, int64_t first_task);
  void Recruit(int wanted);
  bool TryToJoin(Slot& slot, int lane);
  bool ShouldLeave() const;

  const int size_;
  const std::function<bool()> request_helper_;
  std::vector<Slot> slots_;
  std::atomic<int> slots_used_ = 0;
  alignas(kApart) std::atomic<int> helpers_ = 0;  // Requested or present.
  std::atomic<int> callers_ = 0;
  std::atomic<bool> give_way_ = false;
};

}  // namespace thunkrt

#endif  // THUNKRT_MACHINE_TEAM_H_
