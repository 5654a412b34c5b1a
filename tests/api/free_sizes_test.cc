#include <array>
#include <chrono>
#include <numeric>
#include <thread>

#include "tests/api/host.h"
#include "tests/testing/temporary_folder.h"

namespace thunkrt::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

Executable Accumulator(const RuntimeOptions& options = {}) {
  return Program::FromMemory(Runtime(options), FreeAccumulatorProgram())
      .Prepare();
}

// Whether a call at these sizes gives the right results.
bool Accumulates(Context& context, int64_t batch, int64_t length,
                 const RunOptions& options = {}) {
  const Entry bound = context.Bind({{batch, length}, {batch, length}});
  Floats state(batch * length, 1);
  Floats x(state.size());
  std::iota(x.begin(), x.end(), 0);
  Floats y(bound.result_at(1).num_elements());
  context.Run({state, x}, {state, y}, options);
  for (size_t i = 0; i < x.size(); ++i) {
    if (state[i] != 1 + x[i] || y[i] != 1 + 2 * x[i]) return false;
  }
  return true;
}

TEST(FreeSizesTest, PortsSayWhatIsFreeUntilTheyAreBound) {
  const Executable executable = Accumulator();
  const Port y = executable.entry().result("y");
  EXPECT_TRUE(executable.entry().has_free_sizes());
  EXPECT_THAT(y.dims(), ElementsAre(THUNKRT_FREE, THUNKRT_FREE));
  EXPECT_EQ(y.formula(1), "length");
  EXPECT_EQ(y.size_bytes(), 0);

  Context context(executable);
  const Entry bound = context.Bind({{2, 5}, {2, 5}});
  EXPECT_THAT(bound.result("y").dims(), ElementsAre(2, 5));
  EXPECT_EQ(bound.result("y").size_bytes(), 40);
  EXPECT_EQ(bound.result("y").formula(1), "5");
  EXPECT_EQ(bound.parameter("state").alias(), 0);
}

TEST(FreeSizesTest, OneContextRunsAnySizeAndDonates) {
  Context context(Accumulator());
  for (const int64_t batch : {3, 0, 1, 70, 3}) {
    for (const int64_t length : {1, 0, 17, 1000}) {
      EXPECT_TRUE(Accumulates(context, batch, length))
          << batch << " " << length;
    }
  }
}

TEST(FreeSizesTest, RunningWithoutSizesIsRefused) {
  Context context(Accumulator());
  Floats state(4), x(4), y(4);
  const auto run = [&] { context.Run({state, x}, {state, y}); };
  EXPECT_THAT(run, Fails(THUNKRT_INVALID_ARGUMENT, "has free sizes, so bind"));
  context.Bind({{2, 3}, {2, 3}});
  EXPECT_THAT(run, Fails(THUNKRT_INVALID_ARGUMENT, "'state' is f32[2,3]"));
  context.Bind({{2, 2}, {2, 2}});
  run();
  EXPECT_THAT(
      ([&] { context.Bind({{2, 2}, {2, 3}}); }),
      Fails(THUNKRT_INVALID_ARGUMENT, "length = 2 (dimension 1 of 'state')"));
  EXPECT_THAT(run, Fails(THUNKRT_INVALID_ARGUMENT, "has free sizes, so bind"));
}

TEST(FreeSizesTest, MalformedArgumentsAreRefused) {
  Context context(Accumulator());
  const auto refuses = [&](std::initializer_list<Argument> arguments,
                           const char* text) {
    EXPECT_THAT([&] { context.Bind(arguments); },
                Fails(THUNKRT_INVALID_ARGUMENT, text));
  };
  refuses({{2, 2}}, "expected 2 arguments");
  refuses({{4}, {4}}, "must be f32[batch,length]");
  refuses({{-1, 2}, {-1, 2}}, "dimension 0");
  Argument null = {};
  null.rank = 2;
  refuses({null, null}, "`dims` is null");
}

TEST(FreeSizesTest, FixedSizesAreOnlyChecked) {
  Context context(Program::FromMemory(AccumulatorProgram()).Prepare("add_4"));
  EXPECT_FALSE(context.entry().has_free_sizes());
  EXPECT_EQ(context.Bind({{2, 4}, {2, 4}}).get(), context.entry().get());
  EXPECT_THAT(([&] { context.Bind({{4, 2}, {2, 4}}); }),
              Fails(THUNKRT_INVALID_ARGUMENT, "'state'"));
  Floats state(8, 1), x(8, 2), product(8);
  context.Run({state, x}, {state, product});
  EXPECT_THAT(state, Each(3));
}

TEST(FreeSizesTest, ElementsCanDecideAShape) {
  Context context(Program::FromMemory(FreePrefixProgram()).Prepare());
  EXPECT_FALSE(context.entry().parameter("x").decides_shapes());
  EXPECT_TRUE(context.entry().parameter("count").decides_shapes());
  const Floats x = {5, 6, 7};
  std::array<int64_t, 1> count = {};
  const std::vector<int64_t> scalar;
  const auto bind = [&] { return context.Bind({{3}, {scalar, count.data()}}); };
  Floats prefix;
  for (const int64_t wanted : {0, 3, 2}) {
    count[0] = wanted;
    prefix.resize(bind().result_at(0).num_elements());
    context.Run({x, count}, {prefix});
    EXPECT_EQ(prefix, Floats(x.begin(), x.begin() + wanted));
  }
  count[0] = 4;
  EXPECT_THAT(([&] { context.Run({x, count}, {prefix}); }),
              Fails(THUNKRT_INVALID_ARGUMENT, "'count' decides a shape"));
  EXPECT_THAT(bind, Fails(THUNKRT_INVALID_ARGUMENT, "count = 4"));
  EXPECT_THAT(([&] { context.Bind({{3}, Argument()}); }),
              Fails(THUNKRT_INVALID_ARGUMENT, "its elements are needed"));
}

TEST(FreeSizesTest, TheLimitHoldsForEachSize) {
  Context context(Accumulator({.max_context_bytes = 100'000}));
  EXPECT_THAT([&] { Accumulates(context, 100, 300); },
              Fails(THUNKRT_RESOURCE_EXHAUSTED, "max_context_bytes"));
  EXPECT_TRUE(Accumulates(context, 10, 300));
}

TEST(FreeSizesTest, ASharedArenaGrowsUnderItsOtherContexts) {
  const Executable fixed = Program::FromMemory(NetworkProgram(2, 32)).Prepare();
  const Arena arena(fixed.arena_size());
  Context network(fixed, arena);
  Context small(Accumulator(), arena);
  Context large(Accumulator(), arena);
  const Floats want = RunNetwork(network);
  EXPECT_TRUE(Accumulates(small, 2, 3));
  EXPECT_TRUE(Accumulates(large, 4, static_cast<int64_t>(fixed.arena_size())));
  EXPECT_TRUE(Accumulates(small, 2, 3));
  EXPECT_EQ(RunNetwork(network), want);
}

TEST(FreeSizesTest, RunsCanBeStopped) {
  Context context(Accumulator());
  const Canceller canceller;
  canceller.Cancel();
  EXPECT_THAT([&] { Accumulates(context, 2, 3, {.canceller = &canceller}); },
              Fails(THUNKRT_CANCELLED));
  EXPECT_THAT(
      [&] { Accumulates(context, 2, 4, {.timeout = std::chrono::seconds(0)}); },
      Fails(THUNKRT_DEADLINE_EXCEEDED));
  EXPECT_TRUE(Accumulates(context, 2, 3));
}

TEST(FreeSizesTest, ARecordingHoldsTheFreeProgram) {
  const TemporaryFolder folder;
  const std::string path = folder / "call.thunk";
  Context context(Accumulator());
  EXPECT_TRUE(Accumulates(context, 3, 5, {.record_path = path.c_str()}));
  EXPECT_TRUE(ReplaysAtBatch(path, 3));
}

TEST(FreeSizesTest, CallersShareAndEvictBindings) {
  const Executable executable = Accumulator();
  std::array<int, 8> wrong = {};
  {
    std::vector<std::jthread> callers;
    for (int caller = 0; caller < wrong.size(); ++caller) {
      callers.emplace_back([&, caller] {
        Context context(executable);
        for (int i = 0; i < 500; ++i) {
          wrong[caller] += !Accumulates(context, (i + caller) % 23, i % 29);
        }
      });
    }
  }
  EXPECT_THAT(wrong, Each(0));
}

}  // namespace
}  // namespace thunkrt::testing
