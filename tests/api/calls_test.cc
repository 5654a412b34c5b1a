// Calls whose results the context makes.

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <numeric>
#include <thread>

#include "tests/api/host.h"
#include "tests/testing/temporary_folder.h"

namespace thunkrt::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;

constexpr std::array<bool, 1> kNo = {false}, kYes = {true};
constexpr std::array<int64_t, 1> kTwo = {2};

Executable Staged(const RuntimeOptions& options = {}) {
  return Program::FromMemory(Runtime(options), StagedPrefixProgram()).Prepare();
}

std::vector<Array> Prefix(Context& context, const Floats& x, int64_t count,
                          const RunOptions& options = {}) {
  return context.Call(
      {{x, {std::ssize(x)}}, {std::array{count}, {}}, {kNo, {}}}, options);
}

// With no elements, x never grows.
void DoubleForEver(Context& context, const Floats& x,
                   const RunOptions& options = {}) {
  context.Call({{x, {std::ssize(x)}}, {kTwo, {}}, {kYes, {}}}, options);
}

bool TakesPrefix(Context& context, int64_t length, int64_t count) {
  Floats x(length);
  std::iota(x.begin(), x.end(), count);
  const Array prefix = Prefix(context, x, count)[0];
  return std::ranges::equal(prefix.shape(), std::array{count}) &&
         std::ranges::equal(prefix.elements<float>(),
                            std::span(x).first(count));
}

TEST(CallsTest, PortsSayWhatDependsOnData) {
  const Executable executable = Staged();
  const Entry entry = executable.entry();
  EXPECT_TRUE(entry.sizes_depend_on_data());
  EXPECT_EQ(executable.arena_size(), 0);
  EXPECT_EQ(entry.parameter("x").formula(0), "n");
  EXPECT_THAT(entry.result("prefix").dims(), ElementsAre(THUNKRT_FREE));
  EXPECT_EQ(entry.result("prefix").formula(0), "?");
  EXPECT_FALSE(Program::FromMemory(FreePrefixProgram())
                   .entries()[0]
                   .sizes_depend_on_data());
}

TEST(CallsTest, BindAndRunNameTheWayToCall) {
  Context context(Staged());
  Floats x(3), y(3), z(3);
  const auto refused = Fails(THUNKRT_INVALID_ARGUMENT, "thunkrt_context_call");
  EXPECT_THAT(([&] { context.Bind({{3}, Argument(), Argument()}); }), refused);
  EXPECT_THAT(([&] { context.Run({x, kTwo, kNo}, {y, z}); }), refused);
}

TEST(CallsTest, ResultsHaveTheSizesThatTheyTurnOutToHave) {
  Context context(Staged());
  for (const int64_t count : {3, 0, 900, 1, 3})
    EXPECT_TRUE(TakesPrefix(context, 900, count)) << count;
  EXPECT_TRUE(TakesPrefix(context, 0, 0));
}

TEST(CallsTest, AnArgumentThatIsReturnedIsCopied) {
  Context context(Staged());
  Floats x = {5, 6, 7};
  const Array same = Prefix(context, x, 1)[1];
  x.assign(3, 0);
  EXPECT_THAT(same.elements<float>(), ElementsAre(5, 6, 7));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(same.data) % 64, 0);
  EXPECT_THAT([&] { same.elements<int32_t>(); },
              Fails(THUNKRT_INVALID_ARGUMENT, "is f32, not s32"));
}

TEST(CallsTest, ResultsCanBeTheNextArguments) {
  Context context(Program::FromMemory(FreeAccumulatorProgram()).Prepare());
  const Floats ones(6, 1);
  std::vector<Array> results = context.Call({{ones, {2, 3}}, {ones, {2, 3}}});
  // (state, x) becomes (state + x, state + 2 x).
  for (int i = 0; i < 3; ++i) results = context.Call(results);
  EXPECT_THAT(results[0].shape(), ElementsAre(2, 3));
  EXPECT_THAT(results[0].elements<float>(), ElementsAreArray(Floats(6, 34)));
  EXPECT_THAT(results[1].elements<float>(), ElementsAreArray(Floats(6, 55)));
  EXPECT_THAT(ones, Each(1));
}

TEST(CallsTest, CallsAndRunsMix) {
  Context context(Program::FromMemory(FreeAccumulatorProgram()).Prepare());
  context.Bind({{1, 2}, {1, 2}});
  const Floats twos(5, 2);
  const Array sum = context.Call({{twos, {5, 1}}, {twos, {5, 1}}})[0];
  Floats state = {1, 2}, x = {3, 4}, y(2);
  context.Run({state, x}, {state, y});
  EXPECT_THAT(state, ElementsAre(4, 6));
  EXPECT_THAT(sum.elements<float>(), ElementsAre(4, 4, 4, 4, 4));
}

TEST(CallsTest, FixedSizesGiveWhatRunGives) {
  Context context(Program::FromMemory(NetworkProgram(2, 32)).Prepare());
  const Floats x(16 * 64, 0.25F);
  Floats want(x.size());
  context.Run({x}, {want});
  EXPECT_THAT(context.Call({{x, {16, 64}}})[0].elements<float>(),
              ElementsAreArray(want));
  EXPECT_THAT(([&] { context.Call({{x, {64, 16}}}); }),
              Fails(THUNKRT_INVALID_ARGUMENT, "must be f32[16,64]"));
}

TEST(CallsTest, KeptResultsOutliveTheContextAndDoNotCount) {
  std::vector<std::shared_ptr<thunkrt_kept_result>> owners;
  std::vector<std::span<const float>> kept;
  {
    Context context(Staged({.max_context_bytes = 20'000}));
    EXPECT_THAT([&] { context.KeepResult(0); },
                Fails(THUNKRT_INVALID_ARGUMENT, "no result 0"));
    for (int i = 0; i < 50; ++i) {
      kept.push_back(
          Prefix(context, Floats(1000, i), 900)[0].elements<float>());
      owners.push_back(context.KeepResult(0));
    }
  }
  for (int i = 0; i < 50; ++i) EXPECT_EQ(std::ranges::count(kept[i], i), 900);
}

TEST(CallsTest, MalformedArgumentsAreRefused) {
  Context context(Staged());
  const Floats x(4);
  const auto refuses = [&](const Array& first, const char* text) {
    EXPECT_THAT(([&] { context.Call({first, {kTwo, {}}, {kNo, {}}}); }),
                Fails(THUNKRT_INVALID_ARGUMENT, text));
  };
  refuses({x, {5}}, "'x' is f32[5], 20 bytes, but its buffer is 16 bytes");
  refuses({std::vector<int32_t>(4), {4}}, "16 bytes of s32");
  refuses({x, {2, 2}}, "'x' must be f32[n]");
  refuses({x, {-4}}, "parameter 'x': f32[-4] has a negative size");
  refuses({thunkrt_buffer{nullptr, 16, THUNKRT_F32}, {4}}, "is null");
  refuses({std::as_bytes(std::span(x)).subspan(1, 8), {2}}, "not aligned");
  Array shapeless;
  shapeless.rank = 1;
  refuses(shapeless, "`dims` is null");
  shapeless.rank = -1;
  refuses(shapeless, "cannot have rank -1");
  EXPECT_THAT(([&] { context.Call({{x, {4}}}); }),
              Fails(THUNKRT_INVALID_ARGUMENT, "expected 3 arguments"));
  EXPECT_TRUE(TakesPrefix(context, 4, 2));
}

TEST(CallsTest, AFailureLeavesNoResults) {
  Context context(Staged());
  Array result = Prefix(context, Floats(3), 2)[0];
  EXPECT_THAT(([&] {
                internal::Check(thunkrt_context_call(context.get(), nullptr, 0,
                                                     &result, 1, nullptr));
              }),
              Fails(THUNKRT_INVALID_ARGUMENT, "room for 2 results"));
  EXPECT_EQ(result.data, nullptr);
  EXPECT_THAT([&] { context.KeepResult(0); }, Fails(THUNKRT_INVALID_ARGUMENT));
}

TEST(CallsTest, AStageThatFailsNamesItsSource) {
  Context context(Staged());
  EXPECT_THAT(
      [&] { Prefix(context, Floats(3), 4); },
      Fails(THUNKRT_INVALID_ARGUMENT, "the slice: the prefix must fit"));
  EXPECT_TRUE(TakesPrefix(context, 3, 3));
}

TEST(CallsTest, TheLimitStopsAnArrayThatGrows) {
  Context context(Staged({.max_context_bytes = 1 << 20}));
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT([&] { DoubleForEver(context, Floats(3)); },
                Fails(THUNKRT_RESOURCE_EXHAUSTED, "max_context_bytes"));
    EXPECT_TRUE(TakesPrefix(context, 100'000, 100'000));
  }
}

TEST(CallsTest, AnEndlessLoopCanBeStopped) {
  Context context(Staged());
  const auto soon = std::chrono::milliseconds(5);
  EXPECT_THAT([&] { DoubleForEver(context, {}, {.timeout = soon}); },
              Fails(THUNKRT_DEADLINE_EXCEEDED));
  const Canceller canceller;
  const std::jthread other([&] {
    std::this_thread::sleep_for(soon);
    canceller.Cancel();
  });
  EXPECT_THAT([&] { DoubleForEver(context, {}, {.canceller = &canceller}); },
              Fails(THUNKRT_CANCELLED));
  EXPECT_TRUE(TakesPrefix(context, 5, 2));
}

TEST(CallsTest, ContextsShareAnArena) {
  const Arena arena(0);
  Context staged(Staged(), arena);
  Context free(Program::FromMemory(FreeAccumulatorProgram()).Prepare(), arena);
  const Floats x(5000, 1);
  EXPECT_TRUE(TakesPrefix(staged, 5, 2));
  EXPECT_EQ(free.Call({{x, {5, 1000}}, {x, {5, 1000}}})[1].elements<float>()[9],
            3);
  EXPECT_TRUE(TakesPrefix(staged, 7, 3));
}

TEST(CallsTest, RecordingsReplay) {
  const TemporaryFolder folder;
  const std::string path = folder / "call.thunk";
  Context context(Staged());
  Prefix(context, {5, 6, 7}, 2, {.record_path = path.c_str()});
  EXPECT_TRUE(ReplaysItsCall(path));
  std::filesystem::remove(path);
  EXPECT_THAT([&] { Prefix(context, {5}, 2, {.record_path = path.c_str()}); },
              Fails(THUNKRT_INVALID_ARGUMENT, "the prefix must fit"));
  EXPECT_TRUE(ReplaysItsCall(path));
}

TEST(CallsTest, ThreadsCallAtTheirOwnSizes) {
  const Executable executable = Staged();
  std::array<int, 4> wrong = {};
  {
    std::vector<std::jthread> callers;
    for (int caller = 0; caller < wrong.size(); ++caller) {
      callers.emplace_back([&, caller] {
        Context context(executable);
        for (int i = 0; i < 500; ++i)
          wrong[caller] +=
              !TakesPrefix(context, 30 + i % 23, (i + caller) % 29);
      });
    }
  }
  EXPECT_THAT(wrong, Each(0));
}

}  // namespace
}  // namespace thunkrt::testing
