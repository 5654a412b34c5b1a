#include "runtime/team.h"

#include <algorithm>
#include <optional>
#include <thread>
#include <utility>

#include "runtime/float_mode.h"

namespace thunkrt {
namespace {

// How long a helper polls after its last task. Longer bridges longer serial
// stretches and gaps between calls; shorter frees the core sooner.
constexpr auto kLinger = std::chrono::microseconds(200);

// A waiting thread offers its core after this many polls, some 20 us, in case
// the thread that it waits for needs that very core.
constexpr int kPollsPerYield = 1024;

// A share's state is its next task, its end, and a flag.
constexpr int kEndShift = 31;
constexpr uint64_t kTaskMask = (uint64_t{1} << kEndShift) - 1;
constexpr uint64_t kOwnerHasCome = uint64_t{1} << 63;

uint32_t Next(uint64_t state) { return state & kTaskMask; }
uint32_t End(uint64_t state) { return (state >> kEndShift) & kTaskMask; }

enum class Claim : uint8_t { kAsNewOwner, kAsOwner, kAsThief };

std::optional<uint32_t> ClaimTask(std::atomic<uint64_t>& share, Claim claim) {
  uint64_t state = share.load(std::memory_order_relaxed);
  while (Next(state) < End(state)) {
    if (claim == Claim::kAsNewOwner && (state & kOwnerHasCome) != 0) break;
    const bool steal = claim == Claim::kAsThief;
    const uint64_t rest = steal ? state - (uint64_t{1} << kEndShift)
                                : (state + 1) | kOwnerHasCome;
    if (share.compare_exchange_weak(state, rest, std::memory_order_acquire,
                                    std::memory_order_relaxed)) {
      return steal ? End(rest) : Next(state);
    }
  }
  return std::nullopt;
}

// Runs what is left of share `own`, then of the others. Returns how many tasks.
template <typename Shares, typename Run>
uint32_t DrainShares(Shares& shares, int num_shares, int own, const Run& run) {
  uint32_t done = 0;
  for (int step = 0; step < num_shares; ++step) {
    const int index = own + step - (own + step < num_shares ? 0 : num_shares);
    const Claim claim = step == 0 ? Claim::kAsOwner : Claim::kAsThief;
    while (const auto task = ClaimTask(shares[index].state, claim)) {
      run(*task);
      ++done;
    }
  }
  return done;
}

// Waits a moment. Returns true on the calls that offered the core.
bool Pause(uint32_t& polls) {
  if (++polls % kPollsPerYield == 0) {
    std::this_thread::yield();
    return true;
  }
#if defined(__x86_64__)
  _mm_pause();
#else
  asm volatile("isb");
#endif
  return false;
}

}  // namespace

Team::Team(int size, std::function<bool()> request_helper)
    : size_(size),
      request_helper_(std::move(request_helper)),
      slots_(size - 1) {  // With any more loops, no thread is left to help.
  for (Slot& slot : slots_) slot.shares = std::vector<Share>(size);
}

void Team::ParallelFor(int lane, int num_threads, Denormals denormals,
                       int64_t count, Body body) {
  const int num_shares = std::min<int64_t>({num_threads, size_, count});
  Slot* slot = num_shares > 1 ? TakeSlot() : nullptr;
  if (slot == nullptr) {
    for (int64_t task = 0; task < count; ++task) body(task, lane);
    return;
  }
  slot->body = &body;
  slot->denormals = denormals;
  for (int64_t first = 0; first < count; first += kTaskMask) {
    slot->first_task = first;
    RunLoop(*slot, lane, num_shares,
            std::min<int64_t>(count - first, kTaskMask));
  }
  slot->taken.store(false, std::memory_order_release);
}

Team::Slot* Team::TakeSlot() {
  for (int index = 0; index < slots_.size(); ++index) {
    if (slots_[index].taken.exchange(true, std::memory_order_acquire)) continue;
    int used = slots_used_.load(std::memory_order_relaxed);
    while (used <= index &&
           !slots_used_.compare_exchange_weak(used, index + 1)) {
    }
    return &slots_[index];
  }
  return nullptr;
}

void Team::RunLoop(Slot& slot, int lane, int num_shares, uint32_t count) {
  slot.num_shares.store(num_shares, std::memory_order_relaxed);
  // Rounding up favours the caller, which starts first.
  uint64_t end = count;
  for (int share = num_shares - 1; share >= 0; --share) {
    const uint64_t begin =
        (uint64_t{count} * share + num_shares - 1) / num_shares;
    slot.shares[share].state.store(begin | end << kEndShift,
                                   std::memory_order_release);
    end = begin;
  }
  const Body body = *slot.body;
  const int64_t first_task = slot.first_task;
  const uint32_t done =
      DrainShares(slot.shares, num_shares, 0, [&](uint32_t task) {
        // Before each task, since a thread may come free during a long loop.
        Recruit(num_shares - 1);
        body(first_task + task, lane);
      });
  if (done == count) return;
  slot.tasks_lent += count - done;
  uint32_t polls = 0;
  while (slot.tasks_reported.load(std::memory_order_acquire) !=
         slot.tasks_lent) {
    Pause(polls);
  }
}

void Team::Recruit(int wanted) {
  int helpers = helpers_.load(std::memory_order_relaxed);
  while (true) {
    const int callers = callers_.load(std::memory_order_relaxed);
    // Each loop in progress may want as many.
    const int loops = slots_used_.load(std::memory_order_relaxed);
    if (helpers >= std::min(wanted * loops, size_ - callers)) return;
    if (!helpers_.compare_exchange_weak(helpers, helpers + 1)) continue;
    if (!request_helper_()) {
      helpers_.fetch_sub(1);
      return;
    }
    ++helpers;
  }
}

bool Team::TryToJoin(Slot& slot, int lane) {
  // This may belong to an earlier loop, which at worst costs another poll.
  const int seats = slot.num_shares.load(std::memory_order_relaxed) - 1;
  for (int step = 0; step < seats; ++step) {
    // Asking for the same share every time keeps its data in this core's cache.
    const int own = 1 + (lane - 1 + step) % seats;
    const auto first = ClaimTask(slot.shares[own].state, Claim::kAsNewOwner);
    if (!first) continue;

    const ScopedFloatMode mode(slot.denormals);
    const auto run = [&](uint32_t task) {
      (*slot.body)(slot.first_task + task, lane);
    };
    run(*first);
    const uint32_t rest = DrainShares(
        slot.shares, slot.num_shares.load(std::memory_order_relaxed), own, run);
    slot.tasks_reported.fetch_add(1 + rest, std::memory_order_release);
    return true;
  }
  return false;
}

bool Team::ShouldLeave() const {
  return give_way_.load(std::memory_order_relaxed) ||
         callers_.load(std::memory_order_relaxed) +
                 helpers_.load(std::memory_order_relaxed) >
             size_;
}

void Team::Help(int lane) {
  uint32_t polls = 0;
  std::optional<Clock::time_point> idle_since;
  while (lane > 0) {
    const int used = slots_used_.load(std::memory_order_relaxed);
    for (int index = 0; index < used; ++index) {
      if (TryToJoin(slots_[index], lane)) {
        polls = 0;
        idle_since.reset();
      }
    }
    if (ShouldLeave()) break;
    if (!Pause(polls)) continue;
    const Clock::time_point now = Clock::now();
    if (!idle_since) idle_since = now;
    if (now - *idle_since > kLinger) break;
  }
  helpers_.fetch_sub(1);
}

}  // namespace thunkrt
