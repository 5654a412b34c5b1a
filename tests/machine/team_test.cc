// Uses plain threads and no TBB, so ThreadSanitizer can follow all of it.

#include "machine/team.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <semaphore>
#include <thread>
#include <vector>

namespace thunkrt {
namespace {

using ::testing::Each;

// Tasks learn their lane from the scratch pointer that they are given.
void ParallelFor(Team& team, int num_threads, int64_t count,
                 absl::FunctionRef<void(int64_t task, int lane)> body) {
  std::byte scratch[8];
  std::byte* by_lane[8];
  for (int lane = 0; lane < 8; ++lane) by_lane[lane] = scratch + lane;
  team.ParallelFor(
      0, {[&](int64_t task, std::byte* own) { body(task, own - scratch); },
          count, num_threads, Denormals::kKeep, by_lane});
}

class TeamWithThreads {
 public:
  explicit TeamWithThreads(int size)
      : team_(size, [this] {
          requests_.release();
          return true;
        }) {
    for (int lane = 1; lane < size; ++lane) {
      threads_.emplace_back([this, lane] {
        for (requests_.acquire(); !closing_; requests_.acquire()) {
          team_.Help(lane);
        }
      });
    }
  }
  ~TeamWithThreads() {
    closing_ = true;
    requests_.release(std::ssize(threads_));
  }
  Team& operator*() { return team_; }

 private:
  Team team_;
  std::counting_semaphore<> requests_{0};
  std::atomic<bool> closing_ = false;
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

TEST(TeamTest, HelpersRunTasksAtTheSameTime) {
  TeamWithThreads team(3);
  for (int loop = 0; loop < 5; ++loop) {
    std::vector<int> lanes(3);
    std::atomic<int> arrived = 0;
    ParallelFor(*team, 3, 3, [&](int64_t task, int lane) {
      lanes[task] = lane;
      ++arrived;
      // A helper may leave just as a loop is posted; another loop calls it
      // back.
      while (arrived < 3) {
        if (lane == 0) {
          ParallelFor(*team, 3, 3, [](int64_t, int) {});
        }
        std::this_thread::yield();
      }
    });
    EXPECT_THAT(lanes, ::testing::UnorderedElementsAre(0, 1, 2));
    EXPECT_EQ(lanes[0], 0);
  }
}

TEST(TeamTest, ConcurrentLoopsRunEachTaskOnceOnFewEnoughThreads) {
  TeamWithThreads team(5);
  const auto call = [&](int num_threads) {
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

}  // namespace
}  // namespace thunkrt
