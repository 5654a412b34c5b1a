#ifndef THUNKRT_MACHINE_TEAM_H_
#define THUNKRT_MACHINE_TEAM_H_

#include <algorithm>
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
// helpers, each of which sits in a seat and polls that alone, for as long as
// loops come, and then leaves.
//
// A caller takes seats, and cuts its loop into a contiguous share for itself
// and each seat, in their order. A thread takes tasks from the front of its own
// share, then from the back of others. So a caller never waits for a helper
// that has not arrived, only for those that have begun. Everything that the
// caller wrote before a loop is visible to its tasks, and everything that they
// wrote is visible after it.
class Team {
 public:
  static constexpr int kMaxSize = 1024;
  // How long a helper polls after its last task. Longer bridges longer serial
  // stretches and gaps between calls; shorter frees the core sooner.
  static constexpr auto kLinger = std::chrono::microseconds(200);

  static constexpr auto kMaxExtraLinger = std::chrono::microseconds(800);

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

  // `request_helper` has some thread call Help soon, or returns false. Helpers
  // call it too. `size` counts the caller.
  Team(int size, std::function<bool()> request_helper,
       Clock::duration linger = kLinger);

  int size() const { return size_; }

  // Runs tasks [0, count). Any number of threads may call it at once.
  void ParallelFor(int lane, const Loop& loop);

  // Lends this thread, once for each request. No two helpers may have one
  // `lane`, from 1 to size() - 1, at a time; lane 0 declines. Returns how many
  // times it read the share of another thread in vain.
  int64_t Help(int lane);

  // Callers count against the team's size, so helpers make room for them.
  void AddCaller() { callers_.fetch_add(1, std::memory_order_relaxed); }
  void RemoveCaller() { callers_.fetch_sub(1, std::memory_order_relaxed); }
  // How many helpers there may be.
  int room() const { return size_ - callers_.load(std::memory_order_relaxed); }

  // After a long run, such as a step of decoding, the host has more to do
  // before the next, and a sleep costs more.
  void LingerAfter(Clock::duration run) {
    // In steps, so that the line which helpers poll is seldom written.
    const Clock::duration extra =
        std::min<Clock::duration>(run / 2, kMaxExtraLinger) / kLinger * kLinger;
    if (extra_linger_.load(std::memory_order_relaxed) != extra)
      extra_linger_.store(extra, std::memory_order_relaxed);
  }

  // While set, idle helpers leave at once: their threads are wanted elsewhere.
  void set_give_way(bool value) {
    give_way_.store(value, std::memory_order_relaxed);
  }

 private:
  // Twice a cache line, because lines are prefetched in pairs.
  static constexpr int kApart = 128;

  struct Seat {
    // Moving a line between cores takes up to 200 ns, so all that a helper
    // reads and writes to join, work and report is in this one.
    alignas(kApart) std::atomic<uint64_t> share = 0;  // See Share.
    // A helper reads the rest only while it is at work, so the loop cannot end.
    std::optional<Body> body;
    int64_t first_task = 0;
    std::byte* const* scratch_by_lane = nullptr;
    Seat* const* others = nullptr;  // All of the loop's; this is at `position`.
    int16_t position = 0;
    int16_t num_shares = 0;  // Or 0, if there can be nothing to steal.
    Denormals denormals = Denormals::kKeep;

    // In use if this is the first seat that a loop took.
    alignas(kApart) std::atomic<uint64_t> callers_share = 0;

    // Helpers touch this line only to come and go. See Status.
    alignas(kApart) std::atomic<uint8_t> status = 0;
  };

  int TakeSeats(int64_t count, int num_threads, Seat** shares);
  void Run(int lane, const Loop& loop, int64_t first_task, int64_t count,
           Seat* const* shares, int num_shares);
  void CallHelpers(Seat* const* shares, int num_shares);
  void SendRequests();
  Seat& Sit(int lane);
  bool TryToLeave(Seat& seat, bool even_if_taken);
  static bool Work(Seat& seat, int lane, int64_t& misses);

  const int size_;
  const Clock::duration linger_;
  const std::function<bool()> request_helper_;
  std::vector<Seat> seats_;
  alignas(kApart) std::atomic<int> helpers_ = 0;  // Called or seated.
  std::atomic<int> callers_ = 0;
  std::atomic<bool> give_way_ = false;
  std::atomic<Clock::duration> extra_linger_ = Clock::duration::zero();
  alignas(kApart) std::atomic<int> unsent_requests_ = 0;
  std::atomic<int> open_requests_ = 0;
  std::atomic<int> rival_loops_ = 0;  // Counted only among several callers.
};

}  // namespace thunkrt

#endif  // THUNKRT_MACHINE_TEAM_H_
