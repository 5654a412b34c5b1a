#include <cmath>

#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

TEST(TopKThunk, UsesTheTotalOrderAndPrefersLowerIndices) {
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(op::TopK{5},
                   {MakeTensor({kF32, {6}}, {-0.0, 2, 0, NAN, 2, -1})}));
  EXPECT_EQ(got[1], MakeTensor({kS32, {5}}, {3, 1, 4, 2, 0}));
}

TEST(TopKThunk, AgreesOnAnyTypeAndCount) {
  ForEachHighwayTarget([] {
    Chooser chooser(1);
    for (int i = 0; i < 120; ++i) {
      const int64_t length = chooser.Between(0, chooser.OneIn(2) ? 20 : 300);
      const Shape shape{AnyOrderedType(chooser),
                        {chooser.Between(0, 4), length}};
      const op::TopK op{
          std::min(length, chooser.Between(0, chooser.OneIn(2) ? 5 : 40)),
          chooser.OneIn(2)};
      ASSERT_TRUE(
          Agrees(op, {chooser.OneIn(2) ? RandomTensor(shape, i)
                                       : AwkwardNumbers(chooser, shape)}))
          << i;
    }
  });
}

TEST(TopKThunk, SharesRowsAmongThreads) {
  EXPECT_TRUE(Agrees(op::TopK{3}, {RandomTensor({kF32, {1001, 8}}, 1)}));
}

}  // namespace
}  // namespace thunkrt::testing
