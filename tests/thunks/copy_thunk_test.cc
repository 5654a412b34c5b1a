#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

TEST(CopyThunkTest, ReversesAndBroadcasts) {
  TestProgram program;
  Operand reversed = program.Parameter(MakeTensor({kS16, {3}}, {1, 2, 3}));
  reversed.offset = 2 * sizeof(int16_t);
  reversed.strides = {-1};
  const Shape shape{kS16, {2, 3}};
  program.Add(spec::Copy(), {reversed}, {program.Result(shape)});
  ASSERT_OK_AND_ASSIGN(const auto results, program.Run());
  EXPECT_TRUE(TensorsNear(results[0], MakeTensor(shape, {3, 2, 1, 3, 2, 1})));
}

TEST(CopyThunkTest, RefusesAnotherTypeAndOverlap) {
  TestProgram retyping;
  retyping.Add(spec::Copy(), {retyping.Temporary({kS32, {4}})},
               {retyping.Result({kF32, {4}})});
  EXPECT_THAT(retyping.Run(), FailsWith("must be s32[4]"));

  TestProgram overlapping;
  const Operand array = overlapping.Result({kF32, {4}});
  overlapping.Add(spec::Copy(), {array}, {array});
  EXPECT_THAT(overlapping.Run(), FailsWith("overlap"));
}

}  // namespace
}  // namespace thunkrt::testing
