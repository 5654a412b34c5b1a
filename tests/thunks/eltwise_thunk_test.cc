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
using ::testing::StartsWith;

// Random, after a start in which any two such tensors pair every special value.
Tensor WithSpecialValues(const Shape& shape, int period) {
  const double kSpecial[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e-40, -3e38};
  Tensor tensor = RandomTensor(shape, period);
  for (int i = 0; i < 49; ++i)
    tensor.Set(i, Scalar::FromDouble(shape.type, kSpecial[i / period % 7]));
  return tensor;
}

// Returns the implementation.
std::string Check(ScalarOp op, const Shape& shape, const Dims& second_dims) {
  const Tensor a = WithSpecialValues(shape, 1);
  const Tensor b = WithSpecialValues({shape.type, second_dims}, 7);
  TestProgram program;
  std::vector<Operand> inputs = {program.Parameter(a), program.Parameter(b)};
  inputs.resize(Arity(op));
  program.Add(spec::Eltwise{op}, inputs, {program.Result(shape)});
  std::vector<std::string> implementations;
  const Tensor got =
      program.Run({.implementations = &implementations}).value()[0];
  for (int64_t i = 0; i < shape.num_elements(); ++i) {
    const Scalar want = EvaluateTerm(
        {op, shape.type}, {a.Get(i), b.Get(i % Product(second_dims))});
    if (got.Get(i) == want ||
        (std::isnan(want.AsDouble()) && std::isnan(got.Get(i).AsDouble())))
      continue;
    ADD_FAILURE() << ScalarOpName(op) << " at " << i << " is "
                  << got.Get(i).ToString() << ", not " << want.ToString();
    break;
  }
  return implementations[0];
}

TEST(EltwiseThunkTest, LargeExactOperationsRunOnOneDnn) {
  for (const ScalarOp op : {kAbs, kSqrt, kAdd, kSubtract, kMultiply, kDivide}) {
    EXPECT_THAT(Check(op, {kF32, {300, 250}}, {250}), StartsWith("onednn:"));
  }
}

TEST(EltwiseThunkTest, OthersRunOnOurKernels) {
  EXPECT_THAT(Check(kMaximum, {kF32, {300, 250}}, {250}),
              StartsWith("highway:"));
  EXPECT_THAT(Check(kAdd, {kBF16, {300, 250}}, {300, 250}),
              ::testing::AnyOf("generated:tiles", "highway:tiles"));
  EXPECT_THAT(Check(kAdd, {kF32, {2, 50}}, {50}), StartsWith("highway:"));
}

TEST(EltwiseThunkTest, RefusesWhatIsNotUnaryOrBinary) {
  for (const auto& [op, message] : {std::pair{kRowSum, "needs a fusion"},
                                    {kAdd, "expected 2 inputs"},
                                    {kNot, "does not take f32"}}) {
    TestProgram program;
    program.Add(spec::Eltwise{op}, {program.Temporary({kF32, {2}})},
                {program.Result({kF32, {2}})});
    EXPECT_THAT(program.Run(), FailsWith(message));
  }
}

}  // namespace
}  // namespace thunkrt::testing
