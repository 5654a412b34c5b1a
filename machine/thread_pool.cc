#include "machine/thread_pool.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"

namespace thunkrt {
namespace {

using tbb::global_control;

// Arena slots that workers leave free: one for the caller that runs a graph,
// and one for a thread that destroys another.
constexpr int kCallerSlots = 2;

// TBB's workers stay awake for about twice as long.
constexpr auto kBusyInterval = std::chrono::microseconds(500);

// The address space that glibc reserves for each thread's heap.
constexpr size_t kThreadHeapBytes = size_t{64} << 20;

// Workers that take longer to gather are busy elsewhere, so they have started.
constexpr auto kMaxGathering = std::chrono::milliseconds(200);

std::atomic<bool> lost_workers = false;
// What TBB last said, for a child that can no longer ask.
std::atomic<int> last_available_threads = 1;
// All pools draw on the same workers, which last as long as the process.
std::atomic<int> workers_started = 0;

void WatchForFork() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { lost_workers = true; });
}

// Tries as many threads, each as large as a worker with its heap, and one more
// so that room is left. That meets every limit on memory and on processes.
int CountWorkersThatFit(int wanted) {
  std::vector<pthread_t> threads(wanted + 1);
  std::latch counted(1);
  const auto wait = [](void* latch) -> void* {
    static_cast<std::latch*>(latch)->wait();
    return nullptr;
  };
  pthread_attr_t size;
  pthread_attr_init(&size);
  pthread_attr_setstacksize(
      &size, global_control::active_value(global_control::thread_stack_size) +
                 kThreadHeapBytes);
  int count = 0;
  while (count <= wanted &&
         pthread_create(&threads[count], &size, wait, &counted) == 0) {
    ++count;
  }
  counted.count_down();
  for (int i = 0; i < count; ++i) pthread_join(threads[i], nullptr);
  pthread_attr_destroy(&size);
  return std::max(count - 1, 0);
}

// Has `workers` threads in the arena at once, and each call `ready_thread`.
void Gather(tbb::task_arena& arena, int workers, bool (*ready_thread)()) {
  const auto wait = [missing = std::make_shared<std::atomic<int>>(workers),
                     end = Team::Clock::now() + kMaxGathering](int arrivals) {
    *missing -= arrivals;
    while (*missing > 0 && Team::Clock::now() < end) std::this_thread::yield();
  };
  for (int i = 0; i < workers; ++i) {
    arena.enqueue([=] {
      ready_thread();
      wait(1);
    });
  }
  wait(0);
}

}  // namespace

struct ThreadPool::Shared : std::enable_shared_from_this<Shared> {
  explicit Shared(int lanes)
      : team(lanes, [this] { return RequestHelper(); }) {}

  bool RequestHelper() {
    if (LostWorkers()) return false;
    const std::shared_lock lock(mutex);
    if (arena == nullptr) return false;
    try {
      arena->enqueue(
          [self = shared_from_this()] { self->team.Help(CurrentLane()); });
      return true;
    } catch (...) {
      return false;  // Without memory, the caller works alone.
    }
  }

  Team team;
  std::shared_mutex mutex;
  std::unique_ptr<tbb::task_arena> arena;
};

int ThreadPool::AvailableThreads() {
  WatchForFork();
  if (!LostWorkers()) {
    last_available_threads = static_cast<int>(
        global_control::active_value(global_control::max_allowed_parallelism));
  }
  return last_available_threads;
}

bool ThreadPool::LostWorkers() {
  return lost_workers.load(std::memory_order_relaxed);
}

ThreadPool::ThreadPool(int num_threads, bool (*ready_thread)())
    : shared_(std::make_shared<Shared>(
          num_threads == 1 || LostWorkers()
              ? 1
              : std::min(num_threads, AvailableThreads()))),
      team_(shared_->team),
      ready_thread_(ready_thread) {}

ThreadPool::~ThreadPool() {
  team_.set_give_way(true);
  if (LostWorkers()) {
    std::ignore = shared_->arena.release();
  } else {
    const std::lock_guard lock(shared_->mutex);
    shared_->arena.reset();
  }
}

void ThreadPool::StartWorkers() {
  if (has_workers_ || num_lanes() == 1 || LostWorkers()) return;
  const std::lock_guard lock(shared_->mutex);
  if (has_workers_) return;
  const int started = workers_started;
  int workers = num_lanes() - 1;
  if (workers > started) {
    workers = started + CountWorkersThatFit(workers - started);
  }
  if (workers == 0) return;
  auto arena =
      std::make_unique<tbb::task_arena>(kCallerSlots + workers, kCallerSlots);
  arena->initialize();
  if (workers > started) {
    Gather(*arena, workers, ready_thread_);
    workers_started = workers;
  }
  shared_->arena = std::move(arena);
  has_workers_ = true;
}

bool ThreadPool::IsBusy(Team::Clock::time_point now) const {
  return now - last_run_ended_.load(std::memory_order_relaxed) < kBusyInterval;
}

bool ThreadPool::TryInArena(absl::FunctionRef<void()> function) {
  if (LostWorkers() || !has_workers_ || team_.room() <= 0 ||
      arena_taken_.exchange(true, std::memory_order_acquire)) {
    return false;
  }
  team_.set_give_way(true);
  const absl::Cleanup leave = [this] {
    team_.set_give_way(false);
    arena_taken_.store(false, std::memory_order_release);
  };
  shared_->arena->execute(function);
  return true;
}

int ThreadPool::CurrentLane() {
  return std::max(
      0, tbb::this_task_arena::current_thread_index() - kCallerSlots + 1);
}

}  // namespace thunkrt
