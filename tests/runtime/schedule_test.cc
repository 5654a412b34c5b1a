// The dependency graph, and the schedule made from it.

#include "runtime/schedule/schedule.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "runtime/schedule/dependency_graph.h"
#include "tests/testing/fake_thunk.h"

namespace thunkrt::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Edges = std::vector<std::vector<int32_t>>;
using Nodes = std::bitset<128>;

DependencyGraph GraphOf(const ThunkSequence& thunks) {
  return BuildDependencyGraph(thunks, CellAllocations(1 << 20));
}

// For each node, those that it leads to.
std::vector<Nodes> Closure(const Edges& successors) {
  std::vector<Nodes> reach(successors.size());
  for (int node = std::ssize(successors) - 1; node >= 0; --node) {
    for (const int32_t next : successors[node]) {
      EXPECT_GT(next, node);
      reach[node] |= reach[next];
      reach[node].set(next);
    }
  }
  return reach;
}

ThunkSequence RandomThunks(std::mt19937& random, int count, int cells) {
  const auto range = [&] { return Cells(random() % cells, random() % 4); };
  ThunkSequence thunks;
  for (int i = 0; i < count; ++i) {
    thunks.push_back(Fake({range(), range()}, {range()}));
  }
  return thunks;
}

TEST(DependencyGraphTest, OrdersExactlyTheThunksInConflict) {
  for (int seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const ThunkSequence thunks = RandomThunks(random, 60, 10 + 5 * seed);
    const auto writes_into = [&](int writer, int other) {
      const Slice written = thunks[writer]->outputs()[0].slice();
      return written.Overlaps(thunks[other]->outputs()[0].slice()) ||
             written.Overlaps(thunks[other]->inputs()[0].slice()) ||
             written.Overlaps(thunks[other]->inputs()[1].slice());
    };
    Edges conflicts(thunks.size());
    for (int a = 0; a < thunks.size(); ++a) {
      for (int b = a + 1; b < thunks.size(); ++b) {
        if (writes_into(a, b) || writes_into(b, a)) conflicts[a].push_back(b);
      }
    }
    EXPECT_EQ(Closure(GraphOf(thunks).successors), Closure(conflicts)) << seed;
  }
}

TEST(DependencyGraphTest, ColumnBlocksAreIndependent) {
  const auto columns = [](int first) {
    return Operand{0, 8 * first, {ElementType::kU64, {4, 2}}, {6, 1}};
  };
  const auto graph =
      GraphOf(SequenceOf(Fake({}, {columns(0)}), Fake({}, {columns(2)}),
                         Fake({columns(1)}, {}), Fake({Cells(20)}, {})));
  EXPECT_EQ(graph.predecessors, (Edges{{}, {}, {0, 1}, {1}}));
}

TEST(DependencyGraphTest, CountsDynamicOffsetsAndTheirIndices) {
  Operand moving = Cells(0);
  moving.dynamic_offsets = {{0, 8 * 500, ElementType::kS32, 99, 2}};
  const auto graph =
      GraphOf(SequenceOf(Fake({}, {Cells(500)}), Fake({}, {moving}),
                         Fake({Cells(198)}, {}), Fake({Cells(199)}, {})));
  EXPECT_EQ(graph.predecessors, (Edges{{}, {0}, {1}, {}}));
}

TEST(DependencyGraphTest, NestedUsesAndSideEffectsAreTheOwners) {
  const auto effect = [] {
    return Fake({}, {}, nullptr, {.has_side_effect = true});
  };
  const auto call = [](ThunkPtr body) {
    return Loop(1, SequenceOf(std::move(body)));
  };
  const auto graph =
      GraphOf(SequenceOf(effect(), call(Fake({}, {Cells(3)})),
                         call(call(effect())), Fake({Cells(3)}, {}), effect()));
  EXPECT_EQ(graph.predecessors, (Edges{{}, {}, {0}, {1}, {2}}));
}

TEST(DependencyGraphTest, QuadraticConflictsBecomeAChain) {
  constexpr int kCount = 1500;
  ThunkSequence thunks;
  for (int i = 0; i < kCount; ++i) thunks.push_back(Fake({}, {Cells(i)}));
  for (int i = 0; i < kCount; ++i)
    thunks.push_back(Fake({Cells(0, kCount)}, {}));
  const DependencyGraph graph = GraphOf(thunks);
  for (int node = 1; node < graph.size(); ++node) {
    ASSERT_THAT(graph.predecessors[node], ElementsAre(node - 1));
  }
}

// A head, `width` chains of `length`, and a tail, all of one cost.
Schedule ScheduleTowers(int width, int length, ThunkCost cost, int num_threads,
                        bool capped = false,
                        Scheduling scheduling = Scheduling::kAuto) {
  ThunkSequence thunks = SequenceOf(Fake({}, {Cells(width)}));
  for (int i = 0; i < width * length; ++i) {
    thunks.push_back(Fake({Cells(width)}, {Cells(i / length)}));
  }
  thunks.push_back(Fake({Cells(0, width)}, {}));
  return BuildSchedule(Target(), GraphOf(thunks),
                       std::vector(thunks.size(), cost), num_threads, capped,
                       scheduling);
}

bool IsInline(const Schedule& schedule) {
  return schedule.size() == 1 && !schedule[0].overlaps();
}

TEST(ScheduleTest, RunsInlineWhenNothingIsWorthOverlapping) {
  EXPECT_TRUE(IsInline(ScheduleTowers(1, 50, {.nanoseconds = 1e5}, 2)));
  EXPECT_TRUE(IsInline(ScheduleTowers(24, 3, {.nanoseconds = 30}, 2)));
  EXPECT_TRUE(IsInline(ScheduleTowers(24, 3, {.nanoseconds = 1e5}, 1)));
  EXPECT_TRUE(
      IsInline(ScheduleTowers(3, 1, {.nanoseconds = 1e6, .splits = true}, 2)));
  EXPECT_THAT(BuildSchedule(Target(), {}, {}, 2), IsEmpty());
}

TEST(ScheduleTest, EachChainIsATaskAndTheEndsKeepEveryThread) {
  const Schedule schedule =
      ScheduleTowers(24, 3, {.nanoseconds = 3000, .splits = true}, 2);
  ASSERT_EQ(schedule.size(), 3);
  EXPECT_EQ(schedule[0].num_threads, 2);
  EXPECT_EQ(schedule[1].num_threads, 1);
  EXPECT_EQ(schedule[2].num_threads, 2);
  ASSERT_EQ(schedule[1].tasks.size(), 24);
  EXPECT_THAT(schedule[1].tasks[1].thunks, ElementsAre(4, 5, 6));
}

TEST(ScheduleTest, AChoiceOverridesTheEstimates) {
  EXPECT_TRUE(IsInline(ScheduleTowers(24, 3, {.nanoseconds = 1e5}, 2, false,
                                      Scheduling::kInOrder)));
  for (const auto& [width, threads] : {std::pair{1, 8}, {4, 2}}) {
    const Schedule schedule = ScheduleTowers(width, 30, {.nanoseconds = 1}, 8,
                                             false, Scheduling::kTaskGraph);
    ASSERT_EQ(schedule.size(), 1);
    EXPECT_EQ(schedule[0].tasks.size(), 30 * width + 2);
    EXPECT_EQ(schedule[0].num_threads, threads);
  }
}

TEST(ScheduleTest, ANarrowRegionSharesOutTheThreads) {
  const Schedule schedule =
      ScheduleTowers(4, 3, {.nanoseconds = 8000, .splits = true}, 16);
  ASSERT_EQ(schedule.size(), 3);
  EXPECT_EQ(schedule[1].num_threads, 4);
}

TEST(ScheduleTest, AFanOfCheapThunksBecomesFewTasks) {
  const Schedule schedule = ScheduleTowers(5000, 1, {.nanoseconds = 50}, 2);
  ASSERT_EQ(schedule.size(), 3);
  EXPECT_THAT(schedule[1].tasks.size(),
              ::testing::AllOf(::testing::Ge(8), ::testing::Le(100)));
}

TEST(ScheduleTest, ACapLeavesNoMoreChainsThanThreads) {
  const Schedule schedule =
      ScheduleTowers(24, 1, {.nanoseconds = 1e4}, 3, /*capped=*/true);
  ASSERT_EQ(schedule.size(), 3);
  int edges = 0;
  for (const Task& task : schedule[1].tasks) {
    EXPECT_LE(task.successors.size(), 1);
    edges += task.successors.size();
  }
  EXPECT_EQ(edges, 24 - 3);
}

// The order that a schedule enforces among the thunks of one stretch.
void ExpectStretchKeepsOrder(const Stretch& stretch,
                             const DependencyGraph& graph) {
  std::map<int32_t, int> task_of;
  Edges successors;
  for (const Task& task : stretch.tasks) {
    EXPECT_TRUE(std::ranges::is_sorted(task.thunks));
    for (const int32_t node : task.thunks) {
      EXPECT_TRUE(task_of.emplace(node, successors.size()).second);
    }
    successors.push_back(task.successors);
  }
  ASSERT_EQ(task_of.size(), stretch.end - stretch.begin);
  const std::vector<Nodes> reach = Closure(successors);
  for (int32_t node = stretch.begin; node < stretch.end; ++node) {
    for (const int32_t next : graph.successors[node]) {
      if (next >= stretch.end || task_of.at(node) == task_of.at(next)) continue;
      EXPECT_TRUE(reach[task_of.at(node)][task_of.at(next)]);
    }
  }
}

TEST(ScheduleTest, RandomGraphsKeepEveryDependency) {
  int overlapped = 0;
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto graph = GraphOf(RandomThunks(random, 100, 20 + 10 * seed));
    std::vector<ThunkCost> costs(graph.size());
    for (ThunkCost& cost : costs) {
      cost = {.nanoseconds = 1.0 * (1 << random() % (10 + seed % 10)),
              .splits = random() % 4 == 0};
    }
    int32_t covered = 0;
    for (const Stretch& stretch : BuildSchedule(
             Target(), graph, costs, 2 + seed % 7, seed % 3 == 0,
             seed % 4 == 0 ? Scheduling::kTaskGraph : Scheduling::kAuto)) {
      EXPECT_EQ(std::exchange(covered, stretch.end), stretch.begin);
      ExpectStretchKeepsOrder(stretch, graph);
      overlapped += stretch.overlaps();
    }
    EXPECT_EQ(covered, graph.size());
  }
  EXPECT_GT(overlapped, 50);
}

}  // namespace
}  // namespace thunkrt::testing
