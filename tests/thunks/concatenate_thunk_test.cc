#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

TEST(ConcatenateThunkTest, JoinsLargeSmallAndEmptyParts) {
  constexpr int64_t kRows = 300;
  const Dims widths = {500, 0, 1, 333};
  const Shape shape{kS32, {kRows, 834}};
  Tensor want = Tensor::Zeros(shape).value();
  TestProgram program;
  std::vector<Operand> inputs;
  int64_t start = 0;
  for (const int64_t width : widths) {
    const Tensor part = RandomTensor({kS32, {kRows, width}}, width);
    for (int64_t i = 0; i < kRows * width; ++i) {
      want.Set(i / width * shape.dims[1] + start + i % width, part.Get(i));
    }
    start += width;
    inputs.push_back(program.Parameter(part));
  }
  program.Add(op::Concatenate{1}, inputs, {program.Result(shape)});
  ASSERT_OK_AND_ASSIGN(const auto results, program.Run());
  EXPECT_TRUE(TensorsNear(results[0], want));
}

TEST(ConcatenateThunkTest, RefusesAnOutputOfTheWrongSize) {
  TestProgram program;
  const Operand part = program.Temporary({kF32, {2}});
  program.Add(op::Concatenate{0}, {part, part}, {program.Result({kF32, {3}})});
  EXPECT_THAT(program.Run(), FailsWith("must be f32[4]"));
}

}  // namespace
}  // namespace thunkrt::testing
