#include "runtime/execute/context.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_group.h>

#include <cfenv>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "tests/testing/fake_thunk.h"
#include "tests/testing/status_matchers.h"

namespace thunkrt::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Values = std::vector<uint64_t>;

constexpr int kThreads = 4;
constexpr int kCells = 64;
constexpr FakeThunk::Options kSlow = {.cost = {.nanoseconds = 1e5}};

FakeThunk::Body Do(std::function<void()> action) {
  return [action = std::move(action)](const Thunk&, const ExecuteParams&) {
    action();
    return absl::OkStatus();
  };
}

// Returns once `count` threads have called it, so it ends only if they overlap.
void Meet(std::atomic<int>& arrived, int count) {
  ++arrived;
  while (arrived < count) std::this_thread::yield();
}

class ContextTest : public ::testing::Test {
 protected:
  std::unique_ptr<Context> Make(ThunkSequence thunks,
                                const ExecutableOptions& options = {},
                                Denormals denormals = Denormals::kKeep) {
    return Context::Create(PrepareFakes(runtime_, std::move(thunks), kCells,
                                        options, denormals)
                               .value())
        .value();
  }

  // Gives the tests their workers on a machine of any size.
  const tbb::global_control threads_{
      tbb::global_control::max_allowed_parallelism, kThreads};
  const std::shared_ptr<Runtime> runtime_ =
      Runtime::Create({.num_threads = kThreads}).value();
  Values cells_ = Values(kCells);
};

TEST_F(ContextTest, IndependentThunksOverlapAndDependentOnesNeverDo) {
  std::atomic<int> arrived = 0;
  std::atomic<int> finished = 0;
  std::vector<int> finished_before_join;
  ThunkSequence thunks;
  for (int branch = 0; branch < 3; ++branch) {
    thunks.push_back(Fake({}, {Cells(branch)}, Do([&] {
                            Meet(arrived, 3);
                            ++finished;
                          }),
                          kSlow));
  }
  for (int join = 0; join < 2; ++join) {
    thunks.push_back(
        Fake({Cells(0, 3)}, {Cells(3 + join)},
             Do([&, join] { finished_before_join[join] = finished; }), kSlow));
  }
  finished_before_join.resize(2);
  const auto context = Make(std::move(thunks));
  ASSERT_EQ(context->executable().plan().schedule.size(), 1);
  ASSERT_OK(RunOnCells(*context, cells_));
  EXPECT_THAT(finished_before_join, Each(3));
}

TEST_F(ContextTest, TheTaskGraphOverlapsEvenTheCheapestThunksIfItIsAskedFor) {
  std::atomic<int> arrived = 0;
  const auto meet = [&](int cell) {
    return Fake({}, {Cells(cell)}, Do([&] { Meet(arrived, 2); }));
  };
  const auto context = Make(SequenceOf(meet(0), meet(1)),
                            {.scheduling = Scheduling::kTaskGraph});
  for (int run = 0; run < 3; ++run) {
    ASSERT_OK(RunOnCells(*context, cells_));
    EXPECT_EQ(arrived.exchange(0), 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST_F(ContextTest, ALoopsBodyOverlapsToo) {
  std::atomic<int> arrived = 0;
  const auto meet = [&](int cell) {
    return Fake({}, {Cells(cell)}, Do([&] { Meet(arrived, 2); }), kSlow);
  };
  const auto context = Make(SequenceOf(Loop(3, SequenceOf(meet(0), meet(1)))));
  ASSERT_OK(RunOnCells(*context, cells_));
  EXPECT_EQ(arrived, 6);
}

// Mixes its inputs into its output by way of both kinds of scratch space.
absl::Status Mix(const Thunk& thunk, const ExecuteParams& params) {
  auto* seed = reinterpret_cast<volatile uint64_t*>(params.scratch);
  *seed = 1;
  for (const Operand& input : thunk.inputs()) {
    for (int64_t i = 0; i < input.shape.dims[0]; ++i) {
      *seed = *seed * 1000003 + params.Data<uint64_t>(input)[i];
    }
  }
  const Operand& output = thunk.outputs()[0];
  uint64_t* cells = params.Data<uint64_t>(output);
  params.ParallelFor(output.shape.dims[0], [&](int64_t i, std::byte* scratch) {
    auto* value = reinterpret_cast<volatile uint64_t*>(scratch);
    *value = cells[i];
    for (int round = 0; round < 200; ++round) *value = *value * 31 + *seed + i;
    cells[i] = *value;
  });
  return absl::OkStatus();
}

// The thunk whose id is `*failing` fails, or if that is odd, throws.
ThunkSequence RandomGraph(std::mt19937& random, int size, const int* failing) {
  const auto range = [&] {
    return Cells(random() % (kCells - 2), 1 + random() % 3);
  };
  const auto body = [failing](const Thunk& thunk, const ExecuteParams& params) {
    if (thunk.id() != *failing) return Mix(thunk, params);
    if (thunk.id() % 2 == 1) throw std::runtime_error("injected");
    return absl::InternalError("injected");
  };
  ThunkSequence thunks;
  for (int i = 0; i < size; ++i) {
    if (size > 2 && random() % 16 == 0) {
      thunks.push_back(Loop(2, RandomGraph(random, size / 8 + 1, failing)));
      continue;
    }
    const ThunkCost cost{.nanoseconds = 100.0 * (1 << random() % 10),
                         .splits = random() % 4 == 0};
    thunks.push_back(
        Fake({range()}, {range()}, body, {.cost = cost, .scratch_bytes = 8}));
  }
  return thunks;
}

TEST_F(ContextTest, RandomGraphsGiveTheSameBitsInAnyOrderAndAfterFailures) {
  int overlapped = 0;
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    int failing = -1;
    const auto make = [&](int num_threads) {
      std::mt19937 random(seed);
      return Make(RandomGraph(random, 50, &failing), {num_threads});
    };
    const auto results = [&](Context& context, const RunOptions& options = {}) {
      Values cells(kCells, seed);
      EXPECT_OK(RunOnCells(context, cells, options));
      return cells;
    };
    const Values in_order = results(*make(1));
    const auto context = make(2 + seed % 3);
    overlapped += std::ranges::any_of(context->executable().plan().schedule,
                                      &Stretch::overlaps);
    for (const Thunk* thunk : context->executable().thunks()) {
      if (thunk->id() % 11 != seed % 11 || thunk->kind() != "fake") continue;
      failing = thunk->id();
      const absl::Status status = RunOnCells(*context, cells_);
      EXPECT_TRUE(absl::IsAborted(status));
      EXPECT_THAT(status, FailsWith("fake thunk 'fake': "));
      failing = -1;
      EXPECT_EQ(results(*context), in_order);
    }
    EXPECT_EQ(results(*context, {.shuffle_seed = seed}), in_order);
  }
  EXPECT_GT(overlapped, 20);
}

TEST_F(ContextTest, AFailureStopsAnEndlessLoopInAnotherBranch) {
  std::atomic<bool> looping = false;
  const auto fail = [&](const Thunk&, const ExecuteParams&) {
    while (!looping) std::this_thread::yield();
    return absl::InternalError("broken");
  };
  const auto context = Make(SequenceOf(
      Loop(INT64_MAX, SequenceOf(Fake({}, {Cells(0)},
                                      Do([&] { looping = true; }), kSlow))),
      Fake({}, {Cells(1)}, fail, {.cost = {.nanoseconds = 1e24}})));
  EXPECT_THAT(RunOnCells(*context, cells_), FailsWith("broken"));
}

TEST_F(ContextTest, CancellationAtAnyThunkStopsTheRunThere) {
  std::atomic<bool> cancel = false;
  int ran = 0;
  int cancel_at = 0;
  const auto step = [&] {
    return Fake({}, {Cells(0)}, Do([&] { cancel = ++ran == cancel_at; }));
  };
  const auto context =
      Make(SequenceOf(step(), Loop(3, SequenceOf(step(), step())), step()));
  for (cancel_at = 1; cancel_at <= 8; ++cancel_at) {
    ran = 0;
    cancel = false;
    const absl::Status status =
        RunOnCells(*context, cells_, {.cancel = &cancel});
    EXPECT_EQ(absl::IsCancelled(status), cancel_at < 8);
    EXPECT_EQ(ran, cancel_at);
  }
}

TEST_F(ContextTest, ADeadlineEndsALoopWithAnEmptyBody) {
  const auto context = Make(SequenceOf(Loop(INT64_MAX, {})));
  const auto soon =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      RunOnCells(*context, cells_, {.deadline = soon})));
}

// Notes id + 1 before each thunk, and its negative after.
class Diary : public RunObserver {
 public:
  absl::Status BeforeThunk(const Thunk& thunk, int,
                           const ExecuteParams&) override {
    events.push_back(thunk.id() + 1);
    return absl::OkStatus();
  }
  absl::Status AfterThunk(const Thunk& thunk, int,
                          const ExecuteParams&) override {
    events.push_back(-thunk.id() - 1);
    return thunk.id() == objects_to ? absl::DataLossError("seen")
                                    : absl::OkStatus();
  }
  std::vector<int> events;
  int objects_to = -1;
};

TEST_F(ContextTest, AnObserverSeesNestedThunksAndMayEndTheRun) {
  const auto context =
      Make(SequenceOf(Loop(2, SequenceOf(Fake({}, {}))), Fake({}, {})));
  Diary diary;
  ASSERT_OK(RunOnCells(*context, cells_, {.observer = &diary}));
  EXPECT_THAT(diary.events, ElementsAre(1, 2, -2, 2, -2, -1, 3, -3));
  diary.events.clear();
  diary.objects_to = 1;
  EXPECT_EQ(RunOnCells(*context, cells_, {.observer = &diary}),
            absl::DataLossError("seen"));
  EXPECT_THAT(diary.events, ElementsAre(1, 2, -2));
}

TEST_F(ContextTest, ShufflingReachesEveryLegalOrderAndRepeatsBySeed) {
  const auto context = Make(SequenceOf(
      Fake({}, {Cells(0)}), Fake({}, {Cells(1)}), Fake({Cells(0)}, {})));
  const auto order = [&](uint64_t seed) {
    Diary diary;
    EXPECT_OK(RunOnCells(*context, cells_,
                         {.observer = &diary, .shuffle_seed = seed}));
    std::erase_if(diary.events, [](int event) { return event < 0; });
    return diary.events;
  };
  std::set<std::vector<int>> orders;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    EXPECT_EQ(order(seed), order(seed));
    orders.insert(order(seed));
  }
  EXPECT_EQ(orders,
            (std::set<std::vector<int>>{{1, 2, 3}, {1, 3, 2}, {2, 1, 3}}));
}

// 1 if denormals are flushed, plus 2 if sums round upwards.
uint64_t FloatMode() {
  volatile float tiny = 1e-38F;
  volatile float one = 1;
  const volatile float half = tiny / 2;
  return (std::bit_cast<uint32_t>(float{half}) == 0) + 2 * (one + 1e-20F > 1);
}

TEST_F(ContextTest, EveryThreadHasTheProgramsFloatModeAndTheCallerGetsItsBack) {
  for (const Denormals denormals : {Denormals::kFlush, Denormals::kKeep}) {
    std::atomic<int> in_loop = 0;
    std::atomic<int> in_graph = 0;
    const auto split = [&](const Thunk&, const ExecuteParams& params) {
      params.ParallelFor(2, [&](int64_t task, std::byte*) {
        Meet(in_loop, 2);
        cells_[task] = FloatMode();
      });
      return absl::OkStatus();
    };
    const auto branch = [&](int cell) {
      return Fake({Cells(0)}, {Cells(cell)}, Do([&, cell] {
                    Meet(in_graph, 2);
                    cells_[cell] = FloatMode();
                  }),
                  kSlow);
    };
    const auto context =
        Make(SequenceOf(Fake({}, {Cells(0)}, split), branch(2), branch(3)), {},
             denormals);
    std::fesetround(FE_UPWARD);
    EXPECT_OK(RunOnCells(*context, cells_));
    EXPECT_EQ(FloatMode(), 2);
    std::fesetround(FE_TONEAREST);
    EXPECT_THAT(Values(cells_.begin(), cells_.begin() + 4),
                Each(denormals == Denormals::kFlush));
  }
}

TEST_F(ContextTest, ACapHoldsInGraphsAndLoops) {
  for (const int cap : {1, 2}) {
    std::mutex mutex;
    int busy = 0;
    int most = 0;
    const auto occupy = [&] {
      std::unique_lock lock(mutex);
      most = std::max(most, ++busy);
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      lock.lock();
      --busy;
    };
    const auto split = [&](const Thunk&, const ExecuteParams& params) {
      params.ParallelFor(8, [&](int64_t, std::byte*) { occupy(); });
      return absl::OkStatus();
    };
    ThunkSequence thunks = SequenceOf(Fake({}, {Cells(0, 8)}, split));
    for (int i = 0; i < 8; ++i)
      thunks.push_back(Fake({}, {Cells(i)}, split, kSlow));
    ASSERT_OK(RunOnCells(*Make(std::move(thunks), {cap}), cells_));
    EXPECT_LE(most, cap);
  }
}

TEST_F(ContextTest, AShortRunFinishesWhileALongOneHoldsEveryThread) {
  std::atomic<int> arrived = 0;
  ThunkSequence blockers;
  ThunkSequence quick;
  for (int i = 0; i < kThreads; ++i) {
    blockers.push_back(
        Fake({}, {Cells(i)}, Do([&] { Meet(arrived, kThreads + 1); }), kSlow));
    quick.push_back(Fake({}, {Cells(4 * i, 4)}, Mix,
                         {.cost = kSlow.cost, .scratch_bytes = 8}));
  }
  const auto long_run = Make(std::move(blockers));
  const std::jthread other([&] {
    Values cells(kCells);
    EXPECT_OK(RunOnCells(*long_run, cells));
  });
  while (arrived < kThreads) std::this_thread::yield();
  EXPECT_OK(RunOnCells(*Make(std::move(quick)), cells_));
  ++arrived;
}

TEST_F(ContextTest, RunsInFullInsideAHostsCancelledTbbTask) {
  std::atomic<int> ran = 0;
  tbb::task_group group;
  group.run_and_wait([&] {
    group.cancel();
    ThunkSequence thunks;
    for (int i = 0; i < 8; ++i) {
      thunks.push_back(Fake({}, {Cells(i)}, Do([&] { ++ran; }), kSlow));
    }
    EXPECT_OK(RunOnCells(*Make(std::move(thunks)), cells_));
  });
  EXPECT_EQ(ran, 8);
}

// As a custom call does that uses TBB. Another thunk on its stack would share
// its scratch, and deadlock on any lock that it holds.
TEST_F(ContextTest, AThunkThatWaitsForTbbTasksIsNotInterruptedByAnother) {
  static thread_local int depth = 0;
  std::atomic<int> interruptions = 0;
  const auto wait = [&] {
    interruptions += depth++;
    tbb::task_group group;
    tbb::task_handle task = group.defer([] {});
    const std::jthread other([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      task = {};
    });
    group.wait();
    --depth;
  };
  ThunkSequence thunks;
  for (int i = 0; i < 4 * kThreads; ++i)
    thunks.push_back(Fake({}, {Cells(i)}, Do(wait), kSlow));
  ASSERT_OK(RunOnCells(*Make(std::move(thunks)), cells_));
  EXPECT_EQ(interruptions, 0);
}

TEST_F(ContextTest, AnArenaServesOneRunAtATime) {
  std::unique_ptr<Context> inner;
  const auto reenter = [&](const Thunk&, const ExecuteParams&) {
    return RunOnCells(*inner, cells_);
  };
  const auto prepare = [&](FakeThunk::Body body) {
    return PrepareFakes(runtime_,
                        SequenceOf(Fake({}, {}, std::move(body),
                                        {.scratch_bytes = 100})),
                        kCells)
        .value();
  };
  const auto executable = prepare(nullptr);
  EXPECT_THAT(Context::Create(executable, Arena::Create(64).value()),
              FailsWith("the arena has 64 bytes"));
  ASSERT_OK_AND_ASSIGN(const auto arena,
                       Arena::Create(executable->arena_bytes()));
  inner = Context::Create(executable, arena).value();
  const auto outer = Context::Create(prepare(reenter), arena).value();
  EXPECT_THAT(RunOnCells(*outer, cells_), FailsWith("already running"));
  EXPECT_OK(RunOnCells(*inner, cells_));
}

TEST_F(ContextTest, ABufferIsAlignedForTheWidestElementsKeptInIt) {
  const Port bytes{"bytes", 0, {ElementType::kU8, {8}}, {{0}}, {{0}}};
  const auto executable = Executable::Create(
      runtime_, {"main", {}, {bytes}}, CellAllocations(1),
      SequenceOf(Fake({}, {Cells(0)})),
      std::make_shared<ConstantStore>(std::vector<Tensor>()));
  const auto context = Context::Create(executable.value()).value();
  auto* start = reinterpret_cast<std::byte*>(cells_.data());
  EXPECT_OK(context->Run({}, {start}));
  EXPECT_THAT(context->Run({}, {start + 4}), FailsWith("aligned to 8 bytes"));
}

TEST_F(ContextTest, ScratchCountsAgainstTheContextLimit) {
  const auto runtime =
      Runtime::Create({.limits = {.max_context_bytes = 1000}}).value();
  EXPECT_THAT(PrepareFakes(
                  runtime,
                  SequenceOf(Fake({}, {}, nullptr, {.scratch_bytes = 600})), 1),
              FailsWith("max_context_bytes"));
}

}  // namespace
}  // namespace thunkrt::testing
