#include <cmath>

#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

Tensor Identity(ScalarOp op, ElementType type) {
  return Tensor::FromScalar(IdentityOf(op, type));
}

TEST(ReduceWindowThunk, MaximumKeepsNanAndInfinity) {
  const op::ReduceWindow op{{{.size = 2, .stride = 2}},
                            Expression::Binary(ScalarOp::kMaximum, kF32)};
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(
          op, {MakeTensor({kF32, {6}}, {NAN, 1, 2, NAN, -INFINITY, -INFINITY}),
               ScalarTensor(kF32, -INFINITY)}));
  EXPECT_TRUE(
      TensorsNear(got[0], MakeTensor({kF32, {3}}, {NAN, NAN, -INFINITY})));
}

TEST(ReduceWindowThunk, ExtremaPutPositiveZeroAboveNegative) {
  ForEachHighwayTarget([] {
    const Tensor zeros = MakeTensor({kF32, {4}}, {0.0, -0.0, -0.0, 0.0});
    for (const auto& [op, zero] : {std::pair(ScalarOp::kMaximum, 0.0),
                                   std::pair(ScalarOp::kMinimum, -0.0)}) {
      ASSERT_OK_AND_ASSIGN(
          const Tensors got,
          RunOperation(op::ReduceWindow{{{.size = 2, .stride = 2}},
                                        Expression::Binary(op, kF32)},
                       {zeros, Identity(op, kF32)}));
      EXPECT_EQ(got[0], MakeTensor({kF32, {2}}, {zero, zero}));
    }
  });
}

TEST(ReduceWindowThunk, TakesTheInitialValueOnce) {
  for (ElementType type : {kF32, kS16}) {
    const op::ReduceWindow op{
        {{.size = 3, .padding_low = 2, .padding_high = 3}},
        Expression::Binary(ScalarOp::kAdd, type)};
    ASSERT_OK_AND_ASSIGN(const Tensors got,
                         RunOperation(op, {MakeTensor({type, {3}}, {1, 1, 1}),
                                           ScalarTensor(type, 100)}));
    EXPECT_EQ(got[0], MakeTensor({type, {6}}, {101, 102, 103, 102, 101, 100}));
  }
}

TEST(ReduceWindowThunk, PoolsAnyWindow) {
  ForEachHighwayTarget([] {
    Chooser chooser(1);
    for (int i = 0; i < 200; ++i) {
      const ScalarOp op = chooser.Among(
          {ScalarOp::kAdd, ScalarOp::kMaximum, ScalarOp::kMinimum});
      Shape shape{chooser.Among({kF32, kF64, kS32, kU8, kS8}),
                  AnyDims(chooser, chooser.Between(0, 2), 4)};
      shape.dims.push_back(chooser.Between(1, chooser.OneIn(2) ? 5 : 80));
      ASSERT_TRUE(
          Agrees(op::ReduceWindow{AnyWindow(chooser, shape.rank(), true),
                                  Expression::Binary(op, shape.type)},
                 {AwkwardNumbers(chooser, shape), Identity(op, shape.type)}))
          << i;
    }
  });
}

TEST(ReduceWindowThunk, PoolsLongLinesAndWindows) {
  Chooser chooser(2);
  const WindowDimension pool{
      .size = 3, .stride = 2, .padding_low = 1, .padding_high = 1};
  const std::pair<Dims, Window> cases[] = {
      {{1, 13, 70, 64}, {{}, pool, pool, {}}},
      {{20, 21, 37}, {{}, pool, pool}},
      {{20001}, {pool}},
      {{4, 3000}, {pool, {}}},
      {{3, 1600}, {{}, {.size = 401, .stride = 160}}}};
  for (const auto& [dims, window] : cases) {
    EXPECT_TRUE(Agrees(
        op::ReduceWindow{window, Expression::Binary(ScalarOp::kAdd, kF32)},
        {WholeNumbers(chooser, {kF32, dims}, -9, 9), ScalarTensor(kF32, 0)},
        "reduce-window:pooling"));
  }
}

TEST(ReduceWindowThunk, AppliesAnyCombinerInOrder) {
  Chooser chooser(3);
  for (int i = 0; i < 300; ++i) {
    const Shape shape{AnyType(chooser),
                      AnyDims(chooser, chooser.Between(0, 4), 5)};
    ASSERT_TRUE(
        Agrees(op::ReduceWindow{AnyWindow(chooser, shape.rank(), true),
                                LastNonzero(shape.type)},
               {AwkwardNumbers(chooser, shape), ScalarTensor(shape.type, 0)}))
        << i;
  }
}

TEST(ReduceWindowThunk, ReducesSeveralArraysInManyBlocks) {
  const Window window = {{.size = 2},
                         {.size = 3, .stride = 2, .base_dilation = 3}};
  for (const Dims& dims : {Dims{3, 3001}, Dims{150, 40}}) {
    EXPECT_TRUE(
        Agrees(op::ReduceWindow{window, FirstMaximum(kF32)},
               {RandomTensor({kF32, dims}, 1), RandomTensor({kS32, dims}, 2),
                ScalarTensor(kF32, -INFINITY), ScalarTensor(kS32, -1)}));
  }
}

}  // namespace
}  // namespace thunkrt::testing
