#include "base/shape.h"

#include "base/broadcast.h"
#include "tests/testing/status_matchers.h"

namespace thunkrt::testing {
namespace {

TEST(ShapeTest, StridesFollowTheLayout) {
  EXPECT_EQ(RowMajorStrides({2, 3, 4}), (Dims{12, 4, 1}));
  EXPECT_EQ((Layout{{0, 2, 1}}.Strides({2, 3, 4})), (Dims{1, 8, 2}));
}

TEST(ShapeTest, RefusesNegativeAndOverflowingSizes) {
  EXPECT_OK(ValidateShape({ElementType::kF32, {0, 5}}));
  EXPECT_THAT(ValidateShape({ElementType::kF32, {-1}}), FailsWith("negative"));
  EXPECT_THAT(ValidateShape({ElementType::kF32, {0, INT64_MAX / 2, 8}}),
              FailsWith("over the limit"));
}

TEST(BroadcastTest, FollowsNumPy) {
  EXPECT_EQ(BroadcastDims({8, 1, 6, 1}, {7, 1, 5}).value(), (Dims{8, 7, 6, 5}));
  EXPECT_EQ(BroadcastDims({1}, {0}).value(), (Dims{0}));
  EXPECT_EQ(BroadcastStrides({3, 1}, {1, 1}, {2, 3, 4}).value(),
            (Dims{0, 1, 0}));
}

TEST(BroadcastTest, NamesBothShapesAndTheDimension) {
  EXPECT_THAT(BroadcastDims({2, 3}, {4, 3}),
              FailsWith("[2,3] with [4,3]: dimension -2"));
}

}  // namespace
}  // namespace thunkrt::testing
