#include "machine/team.h"

#include <algorithm>
#include <bit>
#include <thread>
#include <utility>

#include "machine/float_mode.h"

namespace thunkrt {
namespace {

// How long a helper polls after its last task. Longer bridges longer serial
// stretches and gaps between calls; shorter frees the core sooner.
constexpr auto kLinger = std::chrono::microseconds(200);

// A waiting thread offers its core after this many polls, some 20 us, in case
// the thread that it waits for needs that very core.
constexpr int kPollsPerYield = 1024;

// The tasks [next, end) are unclaimed. One word, so one exchange claims a task.
struct ShareState {
  uint64_t next : 24 = 0;
  uint64_t end : 24 = 0;
  uint64_t serial : 15 = 0;  // Tells a loop from the next in its slot.
  uint64_t has_owner : 1 = 0;
};

// A longer loop runs in rounds.
constexpr int64_t kMaxTasksPerRound = (1 << 24) - 1;

struct Claim {
  uint32_t task;
  uint32_t serial;
};

enum class End : uint8_t { kFront, kBack };

// Takes a task from a share of loop `serial`. Without a serial, takes one only
// from a share that has no owner, and becomes that.
std::optional<Claim> ClaimTask(std::atomic<uint64_t>& share, End end,
                               std::optional<uint32_t> serial) {
  uint64_t word = share.load(std::memory_order_relaxed);
  while (true) {
    auto state = std::bit_cast<ShareState>(word);
    if (state.next == state.end ||
        (serial ? state.serial != *serial : state.has_owner)) {
      return std::nullopt;
    }
    const uint32_t task = end == End::kFront ? state.next++ : --state.end;
    state.has_owner |= end == End::kFront;
    if (share.compare_exchange_weak(word, std::bit_cast<uint64_t>(state),
                                    std::memory_order_acquire,
                                    std::memory_order_relaxed)) {
      return Claim{task, static_cast<uint32_t>(state.serial)};
    }
  }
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

void Team::ParallelFor(int lane, const Loop& loop) {
  const bool splits = loop.count > 1 && loop.num_threads > 1;
  Slot* slot = splits ? TakeSlot() : nullptr;
  if (slot == nullptr) {
    for (int64_t task = 0; task < loop.count; ++task) {
      loop.body(task, loop.scratch_by_lane[lane]);
    }
    return;
  }
  for (int64_t first = 0; first < loop.count; first += kMaxTasksPerRound) {
    RunRound(*slot, lane, loop, first);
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

void Team::RunRound(Slot& slot, int lane, const Loop& loop,
                    int64_t first_task) {
  const auto count = static_cast<uint32_t>(
      std::min(loop.count - first_task, kMaxTasksPerRound));
  const int num_shares = std::min<int64_t>({loop.num_threads, size_, count});
  // Writing it would take the line from every helper.
  if (slot.num_shares.load(std::memory_order_relaxed) != num_shares) {
    slot.num_shares.store(num_shares, std::memory_order_relaxed);
  }
  ShareState state = {.serial = ++slot.serial};
  // The caller starts first, so its share is among the larger ones. It claims
  // task 0 now, since an exchange would wait for these stores to land.
  const uint32_t smaller = count / num_shares;
  const uint32_t num_larger = count % num_shares;
  for (int index = num_shares - 1; index >= 0; --index) {
    const uint32_t begin =
        index * smaller + std::min<uint32_t>(index, num_larger);
    state.next = std::max(begin, 1U);
    state.end = begin + smaller + (index < num_larger);
    Share& share = slot.shares[index];
    share.lent = state.end - state.next;
    share.reported.store(0, std::memory_order_relaxed);
    share.denormals = loop.denormals;
    share.body.emplace(loop.body);
    share.first_task = first_task;
    share.scratch_by_lane = loop.scratch_by_lane;
    share.state.store(std::bit_cast<uint64_t>(state),
                      std::memory_order_release);
  }

  const auto run = [&](uint32_t task) {
    // Before each task, since a thread may come free during a long loop.
    Recruit(num_shares - 1);
    loop.body(first_task + task, loop.scratch_by_lane[lane]);
  };
  run(0);
  const uint32_t serial = state.serial;
  for (int index = 0; index < num_shares; ++index) {
    const End end = index == 0 ? End::kFront : End::kBack;
    while (const auto claim =
               ClaimTask(slot.shares[index].state, end, serial)) {
      --slot.shares[index].lent;
      run(claim->task);
    }
  }
  uint32_t polls = 0;
  for (int index = 0; index < num_shares; ++index) {
    const Share& share = slot.shares[index];
    while (share.reported.load(std::memory_order_acquire) != share.lent) {
      Pause(polls);
    }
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
  // Returns the serial of the loop that it worked on, if it did.
  const auto drain = [lane](Share& share, End end,
                            std::optional<uint32_t> serial) {
    auto claim = ClaimTask(share.state, end, serial);
    if (!claim) return std::optional<uint32_t>();
    serial = claim->serial;
    const ScopedFloatMode mode(share.denormals);
    uint32_t done = 0;
    for (; claim; claim = ClaimTask(share.state, end, serial), ++done) {
      (*share.body)(share.first_task + claim->task,
                    share.scratch_by_lane[lane]);
    }
    share.reported.fetch_add(done, std::memory_order_release);
    return serial;
  };

  // This may belong to an earlier loop, which at worst costs another poll.
  const int num_shares = slot.num_shares.load(std::memory_order_relaxed);
  for (int step = 0; step < num_shares - 1; ++step) {
    // Asking for the same share every time keeps its data in this core's cache.
    const int own = 1 + (lane - 1 + step) % (num_shares - 1);
    const auto serial = drain(slot.shares[own], End::kFront, std::nullopt);
    if (!serial) continue;
    for (int other = own + 1; other < own + num_shares; ++other) {
      drain(slot.shares[other % num_shares], End::kBack, serial);
    }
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
