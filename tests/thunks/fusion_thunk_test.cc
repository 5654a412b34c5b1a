#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;

// exp(x - max) / sum, and the sum.
Expression Softmax() {
  Expression e;
  const int32_t x = e.AddInput(0, kF32);
  const int32_t power =
      e.AddOp(kExp, kF32,
              {e.AddOp(kSubtract, kF32, {x, e.AddOp(kRowMaximum, kF32, {x})})});
  const int32_t sum = e.AddOp(kRowSum, kF32, {power});
  e.results = {e.AddOp(kDivide, kF32, {power, sum}), sum};
  return e;
}

TEST(FusionThunkTest, SoftmaxOfShortAndLongRowsOnSeveralThreads) {
  for (const Dims& dims : {Dims{3, 10}, Dims{300, 129}, Dims{1, 200'003}}) {
    const Tensor x = RandomTensor({kF32, dims}, 1);
    std::vector<double> want(x.elements<float>().begin(),
                             x.elements<float>().end());
    for (auto row = want.begin(); row != want.end(); row += dims[1]) {
      double sum = 0;
      for (int64_t i = 0; i < dims[1]; ++i) sum += row[i] = std::exp(row[i]);
      for (int64_t i = 0; i < dims[1]; ++i) row[i] /= sum;
    }
    TestProgram program;
    program.Add(
        spec::Fusion{dims, 1, Softmax()}, {program.Parameter(x)},
        {program.Result(x.shape()), program.Result({kF32, {dims[0], 1}})});
    ASSERT_OK_AND_ASSIGN(const auto results, program.Run());
    EXPECT_TRUE(TensorsNear(results[0], MakeTensor(x.shape(), want), 2e-6));
  }
}

TEST(FusionThunkTest, ExchangesTwoArraysInPlace) {
  const Shape shape{kS32, {2000}};
  const Tensor a = RandomTensor(shape, 1);
  const Tensor b = RandomTensor(shape, 2);
  TestProgram program;
  const Operand first = program.Result(shape);
  const Operand second = program.Result(shape);
  program.Add(spec::Copy(), {program.Parameter(a)}, {first});
  program.Add(spec::Copy(), {program.Parameter(b)}, {second});
  Expression e;
  e.results = {e.AddInput(1, kS32), e.AddInput(0, kS32)};
  program.Add(spec::Fusion{shape.dims, 0, e}, {first, second}, {first, second});
  ASSERT_OK_AND_ASSIGN(const auto results, program.Run());
  EXPECT_TRUE(TensorsNear(results[0], b));
  EXPECT_TRUE(TensorsNear(results[1], a));
}

TEST(FusionThunkTest, AnEmptyRowGivesTheIdentity) {
  Expression e;
  const int32_t x = e.AddInput(0, kS8);
  e.results = {x, e.AddOp(kRowMaximum, kS8, {x}),
               e.AddOp(kRowProduct, kS8, {x})};
  const Shape empty{kS8, {2, 0}};
  const Shape column{kS8, {2, 1}};
  TestProgram program;
  program.Add(
      spec::Fusion{empty.dims, 1, e},
      {program.Parameter(MakeTensor(empty, {}))},
      {program.Result(empty), program.Result(column), program.Result(column)});
  ASSERT_OK_AND_ASSIGN(const auto results, program.Run());
  EXPECT_TRUE(TensorsNear(results[1], MakeTensor(column, {-128, -128})));
  EXPECT_TRUE(TensorsNear(results[2], MakeTensor(column, {1, 1})));
}

TEST(FusionThunkTest, RefusesOperandsThatDoNotFit) {
  const auto run = [](int row_rank, const Shape& input, const Shape& output) {
    TestProgram program;
    program.Add(spec::Fusion{{2, 3}, row_rank, Softmax()},
                {program.Parameter(RandomTensor(input, 1))},
                {program.Result(output), program.Result({kF32, {2, 1}})});
    return program.Run();
  };
  const Shape full{kF32, {2, 3}};
  EXPECT_OK(run(1, full, full));
  EXPECT_THAT(run(3, full, full), FailsWith("a row of 3 dimensions"));
  EXPECT_THAT(run(1, {kF32, {2}}, full), FailsWith("input 0"));
  EXPECT_THAT(run(1, {kF64, {3}}, full), FailsWith("gives f64, not f32"));
  EXPECT_THAT(run(1, full, {kF32, {3, 2}}), FailsWith("output 0 is f32[3,2]"));
  EXPECT_THAT(run(1, full, {kF32, {2, 1}}), FailsWith("changes along the row"));
}

}  // namespace
}  // namespace thunkrt::testing
