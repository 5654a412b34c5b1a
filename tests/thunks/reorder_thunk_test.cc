#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using ::testing::StartsWith;

// Transposes and converts, and returns the implementation.
std::string Check(ElementType from, ElementType to, int64_t rows,
                  int64_t columns) {
  Tensor input = RandomTensor({from, {columns, rows}}, 1);
  input.Set(1, Scalar::FromDouble(from, NAN));
  input.Set(2, Scalar::FromDouble(from, 1e-40));
  Tensor want = Tensor::Zeros({to, {rows, columns}}).value();
  for (int64_t i = 0; i < rows * columns; ++i) {
    want.Set(i, input.Get(i % columns * rows + i / columns).ConvertTo(to));
  }
  TestProgram program;
  Operand source = program.Parameter(input);
  source.shape.dims = {rows, columns};
  source.strides = {1, rows};
  program.Add(spec::Reorder(), {source}, {program.Result(want.shape())});
  std::vector<std::string> implementations;
  EXPECT_TRUE(TensorsNear(
      program.Run({.implementations = &implementations}).value()[0], want));
  return implementations[0];
}

TEST(ReorderThunkTest, LargeExactReordersRunOnOneDnn) {
  EXPECT_THAT(Check(kF32, kF32, 256, 264), StartsWith("onednn:"));
}

TEST(ReorderThunkTest, OthersRunOnOurKernels) {
  EXPECT_THAT(Check(kF32, kF32, 5, 7), StartsWith("highway:"));
  EXPECT_THAT(Check(kF32, kF32, 300, 250), StartsWith("highway:"));
  EXPECT_THAT(Check(kF32, kS8, 300, 250), StartsWith("highway:"));
  EXPECT_THAT(Check(kF32, kBF16, 300, 250), StartsWith("highway:"));
  EXPECT_THAT(Check(kC128, kC128, 300, 250), StartsWith("highway:"));
}

TEST(ReorderThunkTest, RefusesOtherDimensions) {
  TestProgram program;
  program.Add(spec::Reorder(), {program.Temporary({kU8, {2, 3}})},
              {program.Result({kF32, {3, 2}})});
  EXPECT_THAT(program.Run(), FailsWith("must be f32[2,3]"));
}

}  // namespace
}  // namespace thunkrt::testing
