#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

TEST(CumulativeThunk, ScansRowsOfAnyLength) {
  ForEachHighwayTarget([] {
    Chooser chooser(1);
    for (ScalarOp op : {ScalarOp::kAdd, ScalarOp::kMultiply, ScalarOp::kMaximum,
                        ScalarOp::kMinimum}) {
      for (ElementType type : {kF32, kF64, kS32, kS64}) {
        for (int64_t length : {0, 1, 8, 29, 1100}) {
          const Shape shape{type, {3, length}};
          EXPECT_TRUE(Agrees(
              op::Cumulative{1, chooser.OneIn(2), Expression::Binary(op, type)},
              {length > 100 ? WholeNumbers(chooser, shape, -9, 9)
                            : AwkwardNumbers(chooser, shape)},
              "cumulative:scan"));
        }
      }
    }
  });
}

TEST(CumulativeThunk, AppliesAnyCombinerAlongAnyDimension) {
  Chooser chooser(2);
  for (int i = 0; i < 200; ++i) {
    Shape shape{AnyType(chooser), AnyDims(chooser, chooser.Between(1, 3), 4)};
    shape.dims[chooser.Between(0, shape.rank() - 1)] = chooser.Between(1, 400);
    ASSERT_TRUE(
        Agrees(op::Cumulative{chooser.Between(0, shape.rank() - 1),
                              chooser.OneIn(2), LastNonzero(shape.type)},
               {WholeNumbers(chooser, shape, -1, 1)}))
        << i;
  }
}

TEST(CumulativeThunk, CarriesTotalsAcrossChunks) {
  for (const Dims& dims : {Dims{1, 5000, 1}, Dims{2, 777, 3}}) {
    for (bool reverse : {false, true}) {
      EXPECT_TRUE(Agrees(
          op::Cumulative{1, reverse, Expression::Binary(ScalarOp::kAdd, kS16)},
          {RandomTensor({kS16, dims}, 1)}));
    }
  }
}

TEST(CumulativeThunk, LongSumsStayAccurate) {
  constexpr int64_t kCount = 200'000;
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(
          op::Cumulative{0, false, Expression::Binary(ScalarOp::kAdd, kF32)},
          {MakeTensor({kF32, {kCount}}, std::vector<double>(kCount, 0.1))}));
  EXPECT_NEAR(got[0].Get(kCount - 1).AsDouble(), 0.1 * kCount, 0.2);
}

}  // namespace
}  // namespace thunkrt::testing
