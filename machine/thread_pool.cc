#include "machine/thread_pool.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <tuple>

#include "absl/cleanup/cleanup.h"

namespace thunkrt {
namespace {

// Arena slots that workers leave free: one for the caller that runs a graph,
// and one for a thread that destroys another.
constexpr int kCallerSlots = 2;

// TBB's workers stay awake for about twice as long.
constexpr auto kBusyInterval = std::chrono::microseconds(500);

std::atomic<bool> lost_workers = false;
// What TBB last said, for a child that can no longer ask.
std::atomic<int> last_available_threads = 1;

void WatchForFork() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { lost_workers = true; });
}

}  // namespace

struct ThreadPool::TbbArena : tbb::task_arena {
  using task_arena::task_arena;
};

int ThreadPool::AvailableThreads() {
  WatchForFork();
  if (!LostWorkers()) {
    last_available_threads = static_cast<int>(tbb::global_control::active_value(
        tbb::global_control::max_allowed_parallelism));
  }
  return last_available_threads;
}

bool ThreadPool::LostWorkers() {
  return lost_workers.load(std::memory_order_relaxed);
}

ThreadPool::ThreadPool(int num_threads) {
  const int lanes = num_threads == 1 || LostWorkers()
                        ? 1
                        : std::min(num_threads, AvailableThreads());
  if (lanes > 1) {
    arena_ = std::make_unique<TbbArena>(kCallerSlots + lanes - 1, kCallerSlots);
    arena_->initialize();
  }
  team_ = std::make_shared<Team>(lanes, [this] { return RequestHelper(); });
}

ThreadPool::~ThreadPool() {
  team_->set_give_way(true);
  if (LostWorkers()) std::ignore = arena_.release();
}

bool ThreadPool::IsBusy(Team::Clock::time_point now) const {
  return now - last_run_ended_.load(std::memory_order_relaxed) < kBusyInterval;
}

bool ThreadPool::TryInArena(absl::FunctionRef<void()> function) {
  if (LostWorkers() || arena_ == nullptr || !team_->has_room_for_helper() ||
      arena_taken_.exchange(true, std::memory_order_acquire)) {
    return false;
  }
  team_->set_give_way(true);
  const absl::Cleanup leave = [this] {
    team_->set_give_way(false);
    arena_taken_.store(false, std::memory_order_release);
  };
  arena_->execute(function);
  return true;
}

int ThreadPool::CurrentLane() {
  return std::max(
      0, tbb::this_task_arena::current_thread_index() - kCallerSlots + 1);
}

bool ThreadPool::RequestHelper() {
  if (LostWorkers()) return false;
  try {
    arena_->enqueue([team = team_] { team->Help(CurrentLane()); });
    return true;
  } catch (...) {
    return false;  // Without memory or threads, the caller works alone.
  }
}

}  // namespace thunkrt
