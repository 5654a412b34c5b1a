#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

op::Scatter RowScatter(Expression combiner) {
  return {.update_window_dims = {1},
          .inserted_window_dims = {0},
          .scatter_dims_to_operand_dims = {0},
          .index_vector_dim = 1,
          .combiner = std::move(combiner)};
}

Expression Overwrite(ElementType type) {
  Expression e;
  e.results = {e.AddInput(1, type)};
  return e;
}

TEST(ScatterThunk, SkipsWindowsThatDoNotFitAndLetsTheLastWin) {
  const op::Scatter pairs{.update_window_dims = {1},
                          .scatter_dims_to_operand_dims = {0},
                          .index_vector_dim = 1,
                          .combiner = Overwrite(kS32)};
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(pairs,
                   {MakeTensor({kS32, {4}}, {0, 0, 0, 0}),
                    MakeTensor({kS32, {4}}, {0, 1, 3, -1}),
                    MakeTensor({kS32, {4, 2}}, {1, 2, 3, 4, 5, 6, 7, 8})}));
  EXPECT_EQ(got[0], MakeTensor({kS32, {4}}, {1, 3, 4, 0}));
}

TEST(ScatterThunk, AgreesOnAnyAttributes) {
  Chooser chooser(1);
  for (int i = 0; i < 600; ++i) {
    const auto [gather, operand, indices] = AnyIndexing(chooser);
    const Shape updates =
        Fixed(gather.InferShapes({operand, indices.shape()}).value()[0]);
    const ElementType type = operand.type;
    const op::Scatter op{
        gather.offset_dims,
        gather.collapsed_slice_dims,
        gather.operand_batching_dims,
        gather.indices_batching_dims,
        gather.start_index_map,
        gather.index_vector_dim,
        chooser.Among({Overwrite(type), LastNonzero(type),
                       Expression::Binary(ScalarOp::kAdd, type)})};
    ASSERT_TRUE(Agrees(op, {AwkwardNumbers(chooser, operand), indices,
                            AwkwardNumbers(chooser, updates)}))
        << i;
  }
}

TEST(ScatterThunk, CombinesRowsDirectly) {
  ForEachHighwayTarget([] {
    Chooser chooser(2);
    for (ScalarOp op : {ScalarOp::kAdd, ScalarOp::kMultiply, ScalarOp::kMaximum,
                        ScalarOp::kMinimum}) {
      for (ElementType type : {kF32, kF64, kS32, kS64}) {
        for (int64_t length : {1, 3, 21}) {
          EXPECT_TRUE(Agrees(RowScatter(Expression::Binary(op, type)),
                             {AwkwardNumbers(chooser, {type, {9, length}}),
                              WholeNumbers(chooser, {kS32, {30}}, -1, 9),
                              AwkwardNumbers(chooser, {type, {30, length}})},
                             "scatter:direct"));
        }
      }
    }
  });
}

TEST(ScatterThunk, SkipsAmongVectorsOfIndices) {
  ForEachHighwayTarget([] {
    Chooser chooser(5);
    for (const Dims& map : {Dims{1}, Dims{1, 0}}) {
      const op::Scatter points{
          .inserted_window_dims = {0, 1},
          .scatter_dims_to_operand_dims = map,
          .index_vector_dim = 1,
          .combiner = Expression::Binary(ScalarOp::kAdd, kS32)};
      for (ElementType type : {kS32, kS64}) {
        Tensor indices =
            WholeNumbers(chooser, {type, {40, std::ssize(map)}}, -2, 10);
        indices.Set(2, Scalar::FromDouble(type, 0x1p32));
        EXPECT_TRUE(Agrees(points, {RandomTensor({kS32, {7, 9}}, 1), indices,
                                    RandomTensor({kS32, {40}}, 2)}));
      }
    }
  });
}

TEST(ScatterThunk, KeepsIndexOrderOnSeveralThreads) {
  Chooser chooser(3);
  for (const Expression& combiner :
       {Expression::Binary(ScalarOp::kAdd, kF64), LastNonzero(kF64)}) {
    EXPECT_TRUE(Agrees(RowScatter(combiner),
                       {RandomTensor({kF64, {11, 70}}, 1),
                        WholeNumbers(chooser, {kS32, {1000}}, -1, 11),
                        RandomTensor({kF64, {1000, 70}}, 2)}));
  }
}

TEST(ScatterThunk, UpdatesSeveralOperands) {
  Chooser chooser(4);
  EXPECT_TRUE(Agrees(
      RowScatter(FirstMaximum(kBF16)),
      {RandomTensor({kBF16, {90, 2}}, 1), RandomTensor({kS32, {90, 2}}, 2),
       WholeNumbers(chooser, {kS16, {700}}, -1, 90),
       RandomTensor({kBF16, {700, 2}}, 3), RandomTensor({kS32, {700, 2}}, 4)}));
}

}  // namespace
}  // namespace thunkrt::testing
