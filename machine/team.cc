#include "machine/team.h"

#include <algorithm>
#include <bit>
#include <thread>
#include <utility>

#include "machine/float_mode.h"

namespace thunkrt {
namespace {

// A waiting thread offers its core after this many polls, some 20 us, in case
// the thread that it waits for needs that very core.
constexpr int kPollsPerYield = 1024;

// Each thread wakes at most this many, so all are awake after logarithmic time.
constexpr int kRequestsPerThread = 2;

// A helper stops stealing once it has found this many shares empty, evenly
// spaced. Only the caller tries them all, or each loop would end with a number
// of cache misses that is quadratic in the threads.
constexpr int kMaxMisses = 4;

// The tasks [next, end) are unclaimed. One word, so one exchange claims a task.
struct Share {
  uint64_t next : 31 = 0;
  uint64_t end : 32 = 0;
  uint64_t at_work : 1 =
      0;  // The thread in this seat has begun, and not ended.
};

// A longer loop runs in rounds.
constexpr int64_t kMaxTasksPerRound = INT32_MAX;

enum Status : uint8_t {
  kCalled = 1,  // A helper is on its way.
  kSeated = 2,
  kTaken = 4,  // By a loop.
};

enum class End : uint8_t { kFront, kBack };

std::optional<uint32_t> ClaimTask(std::atomic<uint64_t>& word, End end) {
  uint64_t seen = word.load(std::memory_order_relaxed);
  while (true) {
    auto share = std::bit_cast<Share>(seen);
    if (share.next == share.end) return std::nullopt;
    const uint32_t task = end == End::kFront ? share.next++ : --share.end;
    share.at_work |= end == End::kFront;
    if (word.compare_exchange_weak(seen, std::bit_cast<uint64_t>(share),
                                   std::memory_order_acquire,
                                   std::memory_order_relaxed)) {
      return task;
    }
  }
}

bool IsEmpty(const std::atomic<uint64_t>& word) {
  const auto share = std::bit_cast<Share>(word.load(std::memory_order_relaxed));
  return share.next == share.end;
}

// Takes one from `count`, unless it is 0.
bool TakeOne(std::atomic<int>& count) {
  int seen = count;
  while (seen > 0 && !count.compare_exchange_weak(seen, seen - 1)) {
  }
  return seen > 0;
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

Team::Team(int size, std::function<bool()> request_helper,
           Clock::duration linger)
    : size_(size),
      linger_(linger),
      request_helper_(std::move(request_helper)),
      seats_(size - 1) {}

void Team::ParallelFor(int lane, const Loop& loop) {
  Seat* shares[kMaxSize];  // By position. The caller's, 0, has no seat.
  const bool has_rivals = callers_.load(std::memory_order_relaxed) > 1;
  if (has_rivals) ++rival_loops_;
  for (int64_t first = 0; first < loop.count;) {
    const int64_t count = std::min(loop.count - first, kMaxTasksPerRound);
    int helpers = std::min(size_ - 1, room());
    if (has_rivals) helpers = (helpers + rival_loops_ - 1) / rival_loops_;
    const int num_shares =
        TakeSeats(count, std::min(loop.num_threads, helpers + 1), shares);
    if (num_shares > 1) {
      Run(lane, loop, first, count, shares, num_shares);
      first += count;
    } else {  // A seat may come free meanwhile.
      loop.body(first++, loop.scratch_by_lane[lane]);
    }
  }
  if (has_rivals) --rival_loops_;
}

int Team::TakeSeats(int64_t count, int num_threads, Seat** shares) {
  const int wanted = std::min<int64_t>(count, num_threads);
  int taken = 1;
  const auto take = [&](Seat& seat, uint8_t status) {
    if (!(status & kTaken) &&
        seat.status.compare_exchange_strong(status, status | kTaken)) {
      shares[taken++] = &seat;
    }
  };
  // Seats that have a helper come first. With fewer tasks than threads, a task
  // goes to the thread whose share of a longer loop would hold its start.
  const int threads =
      std::min(num_threads, helpers_.load(std::memory_order_relaxed) + 1);
  int rank = 1;
  for (Seat& seat : seats_) {
    if (taken >= wanted) return taken;
    const uint8_t status = seat.status.load(std::memory_order_relaxed);
    if (status != kCalled && status != kSeated) continue;
    if (++rank * wanted > taken * threads) take(seat, status);
  }
  if (taken >= wanted) return taken;
  for (Seat& seat : seats_) {
    if (taken < wanted) take(seat, seat.status.load(std::memory_order_relaxed));
  }
  std::sort(shares + 1, shares + taken);
  return taken;
}

void Team::Run(int lane, const Loop& loop, int64_t first_task, int64_t count,
               Seat* const* shares, int num_shares) {
  // Rounded up, since the caller starts first.
  const auto begin = [&](int position) -> uint64_t {
    if (count == num_shares) return position;  // Spares a division.
    return (count * position + num_shares - 1) / num_shares;
  };
  const uint64_t own_end = begin(1);
  Share share = {.end = own_end};
  for (int position = 1; position < num_shares; ++position) {
    // Nothing slow comes between the stores, or a poll would take the line.
    share = {share.end, begin(position + 1)};
    Seat& seat = *shares[position];
    seat.body.emplace(loop.body);
    seat.first_task = first_task;
    seat.scratch_by_lane = loop.scratch_by_lane;
    seat.others = shares;
    seat.position = static_cast<int16_t>(position);
    seat.num_shares = static_cast<int16_t>(count > 2 ? num_shares : 0);
    seat.denormals = loop.denormals;
    seat.share.store(std::bit_cast<uint64_t>(share), std::memory_order_release);
  }
  // The caller claims task 0 now, since an exchange would wait for these stores
  // to land.
  std::atomic<uint64_t>& own = shares[1]->callers_share;
  own.store(std::bit_cast<uint64_t>(Share{1, own_end}),
            std::memory_order_relaxed);

  const auto run = [&](uint32_t task) {
    // Before each task, since a thread may come free during a long loop.
    CallHelpers(shares, num_shares);
    loop.body(first_task + task, loop.scratch_by_lane[lane]);
  };
  run(0);
  while (const auto task = ClaimTask(own, End::kFront)) run(*task);
  for (int position = 1; position < num_shares; ++position) {
    std::atomic<uint64_t>& word = shares[position]->share;
    while (const auto task = ClaimTask(word, End::kBack)) run(*task);
  }
  uint32_t polls = 0;
  for (int position = 1; position < num_shares; ++position) {
    const std::atomic<uint64_t>& word = shares[position]->share;
    while (std::bit_cast<Share>(word.load(std::memory_order_acquire)).at_work) {
      Pause(polls);
    }
  }
  // Not before, or a helper that still steals could meet another loop's tasks.
  for (int position = 1; position < num_shares; ++position) {
    shares[position]->status.fetch_sub(kTaken);
  }
}

void Team::CallHelpers(Seat* const* shares, int num_shares) {
  int called = 0;
  for (int position = 1; position < num_shares; ++position) {
    Seat& seat = *shares[position];
    if (seat.status.load(std::memory_order_relaxed) != kTaken) continue;
    if (IsEmpty(seat.share) || helpers_ >= room()) continue;
    ++helpers_;
    seat.status |= kCalled;
    ++called;
  }
  if (called == 0) return;
  unsent_requests_ += called;
  SendRequests();
}

void Team::SendRequests() {
  for (int sent = 0; sent < kRequestsPerThread && TakeOne(unsent_requests_);) {
    ++open_requests_;
    if (request_helper_()) {
      ++sent;
    } else if (TakeOne(open_requests_)) {
      TryToLeave(Sit(0), /*even_if_taken=*/true);
    }
  }
}

// There is a called seat for each request.
Team::Seat& Team::Sit(int lane) {
  // Its own seat if it can, so that it has the same shares as when it left.
  for (int index = std::max(lane - 1, 0);; index = (index + 1) % (size_ - 1)) {
    Seat& seat = seats_[index];
    for (uint8_t status = seat.status; status & kCalled;) {
      if (seat.status.compare_exchange_weak(status,
                                            status ^ (kCalled | kSeated))) {
        return seat;
      }
    }
  }
}

// A caller that has taken a seat counts on its helper, and one that finds it
// empty must find room for another.
bool Team::TryToLeave(Seat& seat, bool even_if_taken) {
  uint8_t status = seat.status;
  if (status != kSeated && !even_if_taken) return false;
  --helpers_;
  if (even_if_taken) {
    seat.status -= kSeated;
  } else if (!seat.status.compare_exchange_strong(status, 0)) {
    ++helpers_;
    return false;
  }
  return true;
}

bool Team::Work(Seat& seat, int lane, int64_t& misses) {
  std::optional<uint32_t> task = ClaimTask(seat.share, End::kFront);
  if (!task) return false;
  const ScopedFloatMode mode(seat.denormals);
  const auto run = [&] {
    (*seat.body)(seat.first_task + *task, seat.scratch_by_lane[lane]);
  };
  const auto share_at = [&](int distance) -> std::atomic<uint64_t>& {
    const int position = (seat.position + distance) % seat.num_shares;
    if (position > 0) return seat.others[position]->share;
    // With two threads, this reads no other line.
    return (seat.position == 1 ? seat : *seat.others[1]).callers_share;
  };
  for (; task; task = ClaimTask(seat.share, End::kFront)) {
    // The caller may be waiting by the time that we look for more.
    if (seat.num_shares > 0 && IsEmpty(seat.share)) {
      __builtin_prefetch(&share_at(1));
    }
    run();
  }

  const int stride = (seat.num_shares + kMaxMisses - 1) / kMaxMisses;
  for (int distance = 1; distance < seat.num_shares;) {
    std::atomic<uint64_t>& other = share_at(distance);
    task = ClaimTask(other, End::kBack);
    misses += !task;
    distance += task ? 1 : stride;
    for (; task; task = ClaimTask(other, End::kBack)) run();
  }
  seat.share.store(0, std::memory_order_release);
  return true;
}

int64_t Team::Help(int lane) {
  // A request that seemed to fail may bring a thread after all.
  if (!TakeOne(open_requests_)) return 0;
  SendRequests();
  Seat& seat = Sit(lane);
  int64_t misses = 0;
  uint32_t polls = 0;
  std::optional<Clock::time_point> idle_since;
  while (true) {
    if (lane > 0 && Work(seat, lane, misses)) {
      polls = 0;
      idle_since.reset();
    }
    const bool must_leave =
        lane == 0 || give_way_.load(std::memory_order_relaxed);
    bool may_leave = helpers_.load(std::memory_order_relaxed) > room();
    if (!must_leave && Pause(polls)) {
      const Clock::time_point now = Clock::now();
      if (!idle_since) idle_since = now;
      may_leave |= now - *idle_since >
                   linger_ + extra_linger_.load(std::memory_order_relaxed);
    }
    if ((must_leave || may_leave) && TryToLeave(seat, must_leave)) {
      return misses;
    }
  }
}

}  // namespace thunkrt
