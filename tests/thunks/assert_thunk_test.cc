#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

// Of the thunk and of the evaluator.
std::vector<absl::Status> Outcomes(const op::Assert& op,
                                   const Tensors& inputs) {
  return {RunOperation(op, inputs).status(),
          EvaluateOperation(op, inputs).status()};
}

TEST(AssertThunk, PassesIfNothingIsFalse) {
  for (const Tensor& holds :
       {MakeTensor({kPred, {3}}, {1, 1, 1}), MakeTensor({kPred, {2, 0}}, {})}) {
    for (const absl::Status& status : Outcomes({"no"}, {holds})) {
      EXPECT_OK(status);
    }
  }
}

TEST(AssertThunk, NamesTheValueBesideTheFirstFalse) {
  EXPECT_THAT(Outcomes({"{} is too far"},
                       {MakeTensor({kPred, {2, 2}}, {1, 1, 0, 0}),
                        MakeTensor({kS64, {2, 2}}, {5, 6, -70, 80})}),
              ::testing::Each(FailsWith("-70 is too far")));
}

TEST(AssertThunk, FormatsWholeArrays) {
  const op::Assert check{"{{{}}} is not {:.1f}", /*formatted=*/true};
  EXPECT_THAT(Outcomes(check, {MakeTensor({kPred, {}}, {0}),
                               MakeTensor({kS8, {2, 2}}, {5, 6, -70, 80}),
                               MakeTensor({kF16, {}}, {2})}),
              ::testing::Each(FailsWith("{[[5 6] [-70 80]]} is not 2.0")));
  EXPECT_THAT(check.InferShapes({{kPred, {}}}),
              FailsWith("2 fields for 0 values"));
}

TEST(AssertThunk, RefusesValuesOfOtherDimensions) {
  EXPECT_THAT((op::Assert{"no"}.InferShapes({{kPred, {2}}, {kS32, {3}}})),
              FailsWith("the condition and the values"));
}

}  // namespace
}  // namespace thunkrt::testing
