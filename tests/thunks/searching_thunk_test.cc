#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

TEST(FindTrueThunk, ListsPositionsAndThenZeros) {
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(op::FindTrue{}, {MakeTensor({kPred, {4}}, {0, 1, 1, 0})}));
  EXPECT_EQ(got[0], MakeTensor({kS64, {4}}, {1, 2, 0, 0}));
  EXPECT_EQ(got[1], MakeTensor({kS64, {1}}, {2}));
}

TEST(FindTrueThunk, AgreesOnAnyLength) {
  Chooser chooser(1);
  for (int64_t length = 0; length < 40; ++length) {
    EXPECT_TRUE(Agrees(op::FindTrue{}, {WholeNumbers(chooser, {kPred, {length}},
                                                     0, length % 3 != 0)}))
        << length;
  }
}

TEST(GroupRowsThunk, NumbersGroupsByTheirFirstRows) {
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(op::GroupRows{.sorted = false},
                   {MakeTensor({kS64, {4, 2}}, {2, 1, 1, 5, 2, 1, 2, 0})}));
  EXPECT_EQ(got[0], MakeTensor({kS64, {4}}, {0, 1, 3, 0}));
  EXPECT_EQ(got[1], MakeTensor({kS64, {4}}, {0, 1, 0, 2}));
  EXPECT_EQ(got[2], MakeTensor({kS64, {4}}, {2, 1, 1, 0}));
  EXPECT_EQ(got[3], MakeTensor({kS64, {1}}, {3}));
}

TEST(GroupRowsThunk, AgreesOnAnyShape) {
  Chooser chooser(2);
  for (int64_t rows = 0; rows < 60; ++rows) {
    const Shape shape{kS64, {rows, chooser.Between(0, 3)}};
    EXPECT_TRUE(Agrees(op::GroupRows{chooser.OneIn(2)},
                       {WholeNumbers(chooser, shape, -1, 2)}))
        << rows;
  }
}

}  // namespace
}  // namespace thunkrt::testing
