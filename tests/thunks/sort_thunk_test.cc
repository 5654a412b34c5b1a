#include <algorithm>
#include <cmath>

#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

// Orders by the total order of each of the first `keys` arrays in turn.
Expression Lexicographic(const Tensors& arrays, int keys, ScalarOp order) {
  Expression e;
  for (int i = keys - 1; i >= 0; --i) {
    const ElementType type = arrays[i].shape().type;
    const auto key = [&](int32_t input) {
      const int32_t x = e.AddInput(input, type);
      return IsFloat(type) ? e.AddOp(ScalarOp::kTotalOrderKey,
                                     type == kF64 ? kS64 : kS32, {x})
                           : x;
    };
    const int32_t a = key(2 * i);
    const int32_t b = key(2 * i + 1);
    int32_t before = e.AddOp(order, kPred, {a, b});
    if (!e.results.empty()) {
      const int32_t tie =
          e.AddOp(ScalarOp::kAnd, kPred,
                  {e.AddOp(ScalarOp::kEqual, kPred, {a, b}), e.results[0]});
      before = e.AddOp(ScalarOp::kOr, kPred, {before, tie});
    }
    e.results = {before};
  }
  return e;
}

// (a, b) -> op(b, a), or op(a, -b), which is no order at all.
Expression Comparison(ScalarOp op, bool lopsided) {
  Expression e;
  const int32_t a = e.AddInput(0, kF32);
  const int32_t b = e.AddInput(1, kF32);
  e.results = {
      lopsided ? e.AddOp(op, kPred, {a, e.AddOp(ScalarOp::kNegate, kF32, {b})})
               : e.AddOp(op, kPred, {b, a})};
  return e;
}

TEST(SortThunk, SortsStablyByAnyKeys) {
  Chooser chooser(1);
  for (int i = 0; i < 250; ++i) {
    Dims dims = AnyDims(chooser, chooser.Between(1, 3), 3);
    const int64_t dimension = chooser.Between(0, dims.size() - 1);
    dims[dimension] *= chooser.Between(1, 25);
    const int keys = chooser.Between(1, 3);
    Tensors arrays;
    for (int k = 0; k < keys; ++k) {
      const Shape shape{AnyOrderedType(chooser), dims};
      arrays.push_back(chooser.OneIn(3) ? RandomTensor(shape, i)
                                        : AwkwardNumbers(chooser, shape));
    }
    arrays.push_back(RandomTensor({AnyType(chooser), dims}, i));
    const ScalarOp order = chooser.Among({ScalarOp::kLess, ScalarOp::kGreater});
    ASSERT_TRUE(Agrees(op::Sort{dimension, Lexicographic(arrays, keys, order)},
                       arrays, "sort:keys"))
        << i;
  }
}

TEST(SortThunk, SortsManyAndLongLines) {
  for (int64_t dimension : {0, 1}) {
    const Tensors arrays = {RandomTensor({kF64, {5, 2100}}, 1)};
    EXPECT_TRUE(
        Agrees(op::Sort{dimension, Lexicographic(arrays, 1, ScalarOp::kLess)},
               arrays));
  }
}

TEST(SortThunk, PlainComparisonsTieZeros) {
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(op::Sort{0, Comparison(ScalarOp::kLess, false)},
                   {MakeTensor({kF32, {5}}, {-0.0, -1, 0, INFINITY, -0.0})}));
  EXPECT_EQ(got[0], MakeTensor({kF32, {5}}, {INFINITY, -0.0, 0, -0.0, -1}));
}

TEST(SortThunk, CallsOtherComparators) {
  const Tensors arrays = {RandomTensor({kF32, {3, 37, 2}}, 1),
                          RandomTensor({kU8, {3, 37, 2}}, 2)};
  EXPECT_TRUE(Agrees(op::Sort{1, Comparison(ScalarOp::kLessEqual, false)},
                     arrays, "sort:comparator"));
}

TEST(SortThunk, PermutesEvenWithoutAnOrder) {
  const Tensor input = RandomTensor({kF32, {301}}, 1);
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunOperation(op::Sort{0, Comparison(ScalarOp::kLess, true)}, {input}));
  EXPECT_TRUE(std::ranges::is_permutation(got[0].elements<float>(),
                                          input.elements<float>()));
}

}  // namespace
}  // namespace thunkrt::testing
