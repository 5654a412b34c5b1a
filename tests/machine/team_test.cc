// Uses plain threads and no TBB, so ThreadSanitizer can follow all of it.

#include "machine/team.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <deque>
#include <latch>
#include <map>
#include <semaphore>
#include <thread>
#include <vector>

namespace thunkrt {
namespace {

using ::testing::Each;

// Tasks learn their lane from the scratch pointer that they are given.
void ParallelFor(Team& team, int num_threads, int64_t count,
                 absl::FunctionRef<void(int64_t task, int lane)> body) {
  std::byte scratch[64];
  std::byte* by_lane[64];
  for (int lane = 0; lane < 64; ++lane) by_lane[lane] = scratch + lane;
  team.ParallelFor(
      0, {[&](int64_t task, std::byte* own) { body(task, own - scratch); },
          count, num_threads, Denormals::kKeep, by_lane});
}

class TeamWithThreads {
 public:
  explicit TeamWithThreads(int size,
                           Team::Clock::duration linger = Team::kLinger)
      : team_(
            size,
            [this] {
              requests_.release();
              return true;
            },
            linger) {
    for (int lane = 1; lane < size; ++lane) {
      threads_.emplace_back([this, lane] {
        for (requests_.acquire(); !closing_; requests_.acquire()) {
          misses_ += team_.Help(lane);
        }
      });
    }
  }
  ~TeamWithThreads() { Close(); }
  Team& operator*() { return team_; }

  // Returns the sum of what the helpers returned.
  int64_t Close() {
    closing_ = true;
    team_.set_give_way(true);
    requests_.release(std::ssize(threads_));
    threads_.clear();
    return misses_;
  }

 private:
  Team team_;
  std::counting_semaphore<> requests_{0};
  std::atomic<bool> closing_ = false;
  std::atomic<int64_t> misses_ = 0;
  std::vector<std::jthread> threads_;
};

TEST(TeamTest, TheCallerDoesNotWaitForAHelperThatNeverComes) {
  int requests = 0;
  Team team(4, [&] { return ++requests > 0; });
  std::vector<int> runs(10);
  for (int loop = 0; loop < 3; ++loop) {
    ParallelFor(team, 3, 10, [&](int64_t task, int) { ++runs[task]; });
  }
  EXPECT_THAT(runs, Each(3));
  EXPECT_EQ(requests, 2);
}

TEST(TeamTest, CallersCountAgainstTheSize) {
  int requests = 0;
  Team team(3, [&] { return ++requests > 0; });
  team.AddCaller();
  team.AddCaller();
  ParallelFor(team, 3, 10, [](int64_t, int) {});
  EXPECT_EQ(requests, 1);
}

TEST(TeamTest, ConcurrentLoopsRunEachTaskOnceOnFewEnoughThreads) {
  TeamWithThreads team(5);
  const auto call = [&](int num_threads) {
    // One is not counted, as a task of a flow graph is not.
    if (num_threads > 2) (*team).AddCaller();
    for (int loop = 0; loop < 300; ++loop) {
      std::vector<int> runs(loop % 23);
      std::vector<int> lanes_used(5);
      ParallelFor(*team, num_threads, std::ssize(runs),
                  [&](int64_t task, int lane) {
                    ++runs[task];
                    lanes_used[lane] = 1;
                    if (loop % 50 == 0) std::this_thread::yield();
                  });
      ASSERT_THAT(runs, Each(1));
      ASSERT_LE(std::ranges::count(lanes_used, 1), num_threads);
    }
  };
  const std::jthread callers[] = {std::jthread(call, 2), std::jthread(call, 3),
                                  std::jthread(call, 5)};
}

TEST(TeamTest, AFailedRequestIsMadeAgain) {
  int requests = 0;
  Team team(2, [&] { return ++requests > 2; });
  for (int loop = 0; loop < 5; ++loop) {
    ParallelFor(team, 2, 2, [](int64_t, int) {});
  }
  EXPECT_EQ(requests, 3);
}

TEST(TeamTest, AThreadThatComesForAFailedRequestLeaves) {
  Team team(2, [] { return false; });
  ParallelFor(team, 2, 2, [](int64_t, int) {});
  EXPECT_EQ(team.Help(1), 0);
}

class TeamOfSize : public ::testing::TestWithParam<int> {
 protected:
  static constexpr auto kForEver = std::chrono::hours(1);

  // Each lane's first task. They meet there, so all run at once and none of
  // those is stolen.
  std::map<int, int64_t> FirstTasks(Team& team, int64_t count) const {
    std::latch all_begun(std::min<int64_t>(count, size_));
    std::vector<int64_t> first(size_, -1);
    std::vector<int> runs(count);
    ParallelFor(team, size_, count, [&](int64_t task, int lane) {
      ++runs[task];
      if (first[lane] >= 0) return;
      first[lane] = task;
      all_begun.arrive_and_wait();
    });
    EXPECT_THAT(runs, Each(1));
    std::map<int, int64_t> by_lane;
    for (int lane = 0; lane < size_; ++lane) {
      if (first[lane] >= 0) by_lane[lane] = first[lane];
    }
    return by_lane;
  }

  // Lane l has the tasks that start in the l-th of size_ parts of the whole.
  std::map<int, int64_t> FirstTasksOfEqualParts(int64_t count) const {
    std::map<int, int64_t> by_lane;
    for (int64_t task = 0; task < count; ++task) {
      by_lane.emplace(task * size_ / count, task);
    }
    return by_lane;
  }

  const int size_ = GetParam();
};
INSTANTIATE_TEST_SUITE_P(, TeamOfSize, ::testing::Values(3, 8, 64));

TEST_P(TeamOfSize, AThreadHasTheSamePartOfEveryLoop) {
  TeamWithThreads team(size_, kForEver);
  for (const int count :
       {size_, 2, 4 * size_, size_ - 1, 2 * size_ + 1, size_ / 2 + 1, size_}) {
    EXPECT_EQ(FirstTasks(*team, count), FirstTasksOfEqualParts(count)) << count;
  }
}

TEST_P(TeamOfSize, AHelperThatHasLeftComesBackToTheSamePart) {
  TeamWithThreads team(size_, {});
  for (int count = size_; count < 5 * size_; count += size_ / 2) {
    EXPECT_EQ(FirstTasks(*team, count), FirstTasksOfEqualParts(count)) << count;
  }
}

// One thread plays every part, on a clock that ticks once for each request.
TEST_P(TeamOfSize, WakingTakesLogarithmicTime) {
  int now = 0;
  std::deque<int> arrivals;
  Team team(size_, [&] { return arrivals.emplace_back(++now) > 0; }, {});
  ParallelFor(team, size_, size_, [](int64_t, int) {});
  for (int lane = 1; lane <= arrivals.size(); ++lane) {
    now = arrivals[lane - 1];
    team.Help(lane);
  }
  EXPECT_EQ(arrivals.size(), size_ - 1);
  EXPECT_LE(std::ranges::max(arrivals), 2 * std::bit_width(size_ / 2U));
}

TEST_P(TeamOfSize, PollingIsLinear) {
  constexpr int kLoops = 4;
  TeamWithThreads team(size_, kForEver);
  for (int loop = 0; loop < kLoops; ++loop) FirstTasks(*team, 3 * size_);
  // However long they were idle, which is most of the time.
  const int64_t misses = team.Close();
  EXPECT_GT(misses, 0);
  EXPECT_LE(misses, 4 * kLoops * (size_ - 1));
}

TEST_P(TeamOfSize, OthersFinishTheShareOfAThreadThatIsHeldUp) {
  TeamWithThreads team(size_);
  for (const int held_up : {0, 1, size_ - 1}) {
    std::latch all_begun(size_);
    std::latch the_rest(4 * size_ - 1);
    ParallelFor(*team, size_, 4 * size_, [&](int64_t task, int) {
      if (task % 4 == 0) all_begun.arrive_and_wait();
      task == 4 * held_up ? the_rest.wait() : the_rest.count_down();
    });
    EXPECT_TRUE(the_rest.try_wait());
  }
}

TEST_P(TeamOfSize, LoopsAtOnceGetHelpersOfTheirOwn) {
  TeamWithThreads team(size_);
  const int threads[] = {size_ / 2 + 1, size_ - size_ / 2};
  std::latch all_begun(threads[0] + threads[1]);
  std::vector<std::atomic<int>> tasks_by_lane(size_);
  const auto call = [&](int num_threads) {
    ParallelFor(*team, num_threads, num_threads, [&](int64_t, int lane) {
      ++tasks_by_lane[lane];
      all_begun.arrive_and_wait();
    });
  };
  std::jthread other(call, threads[0]);
  call(threads[1]);
  other.join();
  EXPECT_EQ(tasks_by_lane[0], 2);
  for (int lane = 1; lane < size_; ++lane) EXPECT_EQ(tasks_by_lane[lane], 1);
}

}  // namespace
}  // namespace thunkrt
