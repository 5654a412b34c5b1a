#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

::testing::AssertionResult AgreesOn(Chooser& chooser, const Shape& shape,
                                    const Window& window,
                                    const Expression& scatter) {
  const Tensor initial = ScalarTensor(shape.type, 1);
  const Shape source = Fixed(op::ReduceWindow{window, scatter}
                                 .InferShapes({shape, initial.shape()})
                                 .value()[0]);
  Expression select;
  select.results = {select.AddOp(
      chooser.Among({ScalarOp::kGreaterEqual, ScalarOp::kLess}), kPred,
      {select.AddInput(0, shape.type), select.AddInput(1, shape.type)})};
  return Agrees(
      op::SelectAndScatter{window, select, scatter},
      {AwkwardNumbers(chooser, shape), RandomTensor(source, 1), initial});
}

TEST(SelectAndScatterThunk, AgreesOnAnyWindow) {
  Chooser chooser(1);
  for (int i = 0; i < 300; ++i) {
    const Shape shape{AnyOrderedType(chooser),
                      AnyDims(chooser, chooser.Between(0, 4), 6)};
    ASSERT_TRUE(AgreesOn(chooser, shape,
                         AnyWindow(chooser, shape.rank(), false),
                         LastNonzero(shape.type)))
        << i;
  }
}

TEST(SelectAndScatterThunk, SumsPoolingGradientsInOrder) {
  Chooser chooser(2);
  const Expression add = Expression::Binary(ScalarOp::kAdd, kF32);
  for (const WindowDimension& pool :
       {WindowDimension{2, 2}, WindowDimension{3, 2, 1, 1}}) {
    EXPECT_TRUE(
        AgreesOn(chooser, {kF32, {3, 9, 60, 37}}, {{}, pool, pool, {}}, add));
    EXPECT_TRUE(
        AgreesOn(chooser, {kF32, {2, 2, 100, 90}}, {{}, {}, pool, pool}, add));
    EXPECT_TRUE(AgreesOn(chooser, {kF32, {9001}}, {pool}, add));
  }
}

}  // namespace
}  // namespace thunkrt::testing
