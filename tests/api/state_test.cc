// State that a context keeps.

#include "tests/api/host.h"

namespace thunkrt::testing {
namespace {

using ::testing::ElementsAre;

float Append(Context& context, const Floats& x) {
  return context.Call({{x, {std::ssize(x)}}})[0].elements<float>()[0];
}

TEST(State, GrowsFillsUpAndIsCutBack) {
  Context context(Program::FromMemory(GrowingProgram()).Prepare());
  EXPECT_THAT([&] { context.ResetState(); },
              Fails(THUNKRT_INVALID_ARGUMENT, "keeps no state"));
  const Entry rest = context.KeepState(100);
  EXPECT_EQ(rest.parameters().size(), 1);
  EXPECT_EQ(rest.FindResult("total"), 0);
  for (int i = 1; i < 100; ++i) ASSERT_EQ(Append(context, {2}), 2 * i);
  EXPECT_THAT([&] { Append(context, {1, 1}); },
              Fails(THUNKRT_RESOURCE_EXHAUSTED, "the state is full"));
  EXPECT_EQ(Append(context, {5}), 203);
  context.CutState(3);
  EXPECT_EQ(Append(context, {1, 10}), 17);
  EXPECT_EQ(context.state_length(), 5);
  context.ResetState();
  EXPECT_EQ(Append(context, {7}), 7);
}

TEST(State, AHostCanKeepTheCacheItself) {
  Context context(Program::FromMemory(GrowingProgram()).Prepare());
  Floats cache(3), total(1);
  for (size_t length = 0; length < cache.size(); ++length) {
    const Floats x = {10.0F + length};
    context.Bind({{1}, {static_cast<int64_t>(length)}});
    const std::span<float> present = std::span(cache).first(length + 1);
    context.Run({x, present.first(length)}, {present, total});
  }
  EXPECT_THAT(cache, ElementsAre(10, 11, 12));
  EXPECT_THAT(total, ElementsAre(33));
}

}  // namespace
}  // namespace thunkrt::testing
