#include <algorithm>

#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

TEST(ReduceThunk, AgreesOnAnyDimensions) {
  Chooser chooser(1);
  for (int i = 0; i < 300; ++i) {
    const Shape shape{AnyType(chooser),
                      AnyDims(chooser, chooser.Between(0, 4), 7)};
    Dims dimensions = Shuffled(chooser, Sequence(shape.rank()));
    dimensions.resize(chooser.Between(0, shape.rank()));
    ASSERT_TRUE(Agrees(
        op::Reduce{dimensions, LastNonzero(shape.type)},
        {WholeNumbers(chooser, shape, 0, 3), ScalarTensor(shape.type, 5)}))
        << i;
  }
}

TEST(ReduceThunk, LongReductionsKeepTheirOrderAndTakeTheInitialValueOnce) {
  Chooser chooser(2);
  const std::pair<Dims, Dims> cases[] = {{{30011}, {0}},
                                         {{131, 100}, {1}},
                                         {{100, 131}, {0}},
                                         {{500, 3}, {0}},
                                         {{70, 2, 70}, {0, 2}}};
  for (const auto& [dims, dimensions] : cases) {
    const Tensor values = WholeNumbers(chooser, {kF32, dims}, -9, 9);
    EXPECT_TRUE(Agrees(op::Reduce{dimensions, FirstMaximum(kF32)},
                       {values, RandomTensor({kS32, dims}, 1),
                        ScalarTensor(kF32, -99), ScalarTensor(kS32, -1)}));
    EXPECT_TRUE(
        Agrees(op::Reduce{dimensions, Expression::Binary(ScalarOp::kAdd, kF32)},
               {values, ScalarTensor(kF32, 1000)}));
  }
}

}  // namespace
}  // namespace thunkrt::testing
