// The builder and the evaluator, against answers worked out by hand.

#include <cmath>

#include "compiler/ir/builder.h"
#include "compiler/ir/evaluator.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt {
namespace {

using enum ElementType;
using enum ScalarOp;
using testing::FailsWith;
using testing::MakeTensor;
using testing::TensorsNear;

class IrTest : public ::testing::Test {
 protected:
  Value Floats(Dims dims, const std::vector<double>& values) {
    return b_.Constant(MakeTensor({kF32, std::move(dims)}, values));
  }
  Value Ints(Dims dims, const std::vector<double>& values) {
    return b_.Constant(MakeTensor({kS32, std::move(dims)}, values));
  }
  Value Counting(const Dims& dims) {
    return b_.Reshape(b_.Iota({kF32, {Product(dims)}}, 0), dims);
  }

  void Expect(Value value, const Dims& dims, const std::vector<double>& want) {
    values_.push_back(value);
    wanted_.push_back(MakeTensor({value->type(), dims}, want));
  }

  void TearDown() override {
    if (values_.empty()) return;
    ASSERT_OK_AND_ASSIGN(const GraphPtr graph, b_.Build(values_));
    ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> got, Evaluate(*graph, {}));
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_TRUE(TensorsNear(got[i], wanted_[i], 1e-6, 1e-6)) << "value " << i;
    }
  }

  Builder b_;

 private:
  Values values_;
  std::vector<Tensor> wanted_;
};

absl::Status StatusOfAdding(const Operation& operation,
                            const std::vector<Shape>& shapes) {
  Builder b;
  Values operands;
  for (const Shape& shape : shapes) operands.push_back(b.Parameter(shape));
  b.AddMulti(operation, operands);
  return b.status();
}

// (x) -> x + 1.
GraphPtr Increment() {
  Builder b;
  return *b.Build({b.Binary(kAdd, b.Parameter({kS32}), 1)});
}

// (x) -> x < limit.
GraphPtr IsBelow(double limit) {
  Builder b;
  return *b.Build({b.Binary(kLess, b.Parameter({kS32}), limit)});
}

TEST(BuilderTest, RefusesWhatDoesNotFit) {
  const Shape x{kF32, {2, 3}};
  const Shape index{kS32};
  EXPECT_THAT(StatusOfAdding(op::Reshape{{4}}, {x}),
              FailsWith("numbers of elements"));
  EXPECT_THAT(StatusOfAdding(op::Transpose{{0, 0}}, {x}),
              FailsWith("permutation"));
  EXPECT_THAT(StatusOfAdding(op::Broadcast{{2, 4}, {0, 1}}, {x}),
              FailsWith("cannot become"));
  EXPECT_THAT(StatusOfAdding(op::Slice{{0, 0}, {2, 4}, {1, 1}}, {x}),
              FailsWith("not a slice"));
  EXPECT_THAT(StatusOfAdding(op::Reverse{{1, 1}}, {x}), FailsWith("repeats"));
  EXPECT_THAT(StatusOfAdding(op::DynamicSlice{{3, 1}}, {x, index, index}),
              FailsWith("do not fit"));
  EXPECT_THAT(StatusOfAdding(op::DynamicUpdateSlice{}, {x, x, index}),
              FailsWith("4 inputs"));
  EXPECT_THAT(
      StatusOfAdding(op::Pad{{0, 0}, {0, 0}, {0, INT64_MAX}}, {x, {kF32}}),
      FailsWith("out of range"));
  EXPECT_THAT(StatusOfAdding(op::Reinterpret{{kF64, {2}}}, {x}),
              FailsWith("bytes"));
  EXPECT_THAT(StatusOfAdding(op::Elementwise{kAdd, kF32}, {x, {kF32}}),
              FailsWith("equal dimensions"));
  EXPECT_THAT(StatusOfAdding(op::While{Increment(), Increment()}, {index}),
              FailsWith("pred[]"));
  EXPECT_THAT(StatusOfAdding(op::Conditional{{Increment(), IsBelow(1)}},
                             {index, index}),
              FailsWith("branch 1"));
  EXPECT_THAT(StatusOfAdding(op::Call{Increment()}, {x}),
              FailsWith("parameters"));
}

TEST(BuilderTest, KeepsTheFirstErrorWhichShowsBothShapes) {
  Builder b;
  const Value sum =
      b.Binary(kAdd, b.Parameter({kF32, {2, 3}}), b.Parameter({kF32, {4}}));
  EXPECT_THAT(b.Build({b.Reshape(sum, {7})}),
              FailsWith("[2,3] with [4]: dimension -1"));
}

TEST_F(IrTest, MovesElements) {
  const Value x = Counting({2, 3});
  Expect(b_.Transpose(x, {1, 0}), {3, 2}, {0, 3, 1, 4, 2, 5});
  Expect(b_.Slice(x, {1, 0}, {2, 3}, {1, 2}), {1, 2}, {3, 5});
  Expect(b_.Add(op::Reverse{{1}}, {x}), {2, 3}, {2, 1, 0, 5, 4, 3});
  Expect(b_.Broadcast(Counting({2}), {2, 2}, {0}), {2, 2}, {0, 0, 1, 1});
  Expect(b_.Concatenate({x, Counting({2, 0}), Counting({2, 1})}, 1), {2, 4},
         {0, 1, 2, 0, 3, 4, 5, 1});
  Expect(b_.Add(op::Pad{{-1, -1}, {0, 1}, {0, 1}}, {x, Floats({}, {9})}),
         {1, 5}, {9, 4, 9, 5, 9});
  const Value low = Ints({}, {-4});
  const Value high = Ints({}, {99});
  Expect(b_.Add(op::DynamicSlice{{1, 2}}, {x, low, high}), {1, 2}, {1, 2});
  Expect(b_.Add(op::DynamicUpdateSlice{}, {x, Floats({1, 1}, {9}), high, low}),
         {2, 3}, {0, 1, 2, 9, 4, 5});
}

TEST_F(IrTest, TransposesAcrossTiles) {
  std::vector<double> want;
  for (int row = 0; row < 37; ++row) {
    for (int column = 0; column < 19; ++column)
      want.push_back(column * 37 + row);
  }
  Expect(b_.Transpose(Counting({19, 37}), {1, 0}), {37, 19}, want);
}

TEST_F(IrTest, Multiplies) {
  const Value x = Counting({2, 3});
  Expect(b_.Matmul(x, Counting({3}), kF32), {2}, {5, 14});
  Expect(b_.Matmul(Counting({2}), Counting({2, 2, 1}), kF32), {2, 1}, {1, 3});
  Expect(b_.Dot(x, x, {{1}, {1}, {0}, {0}}, kF32), {3}, {9, 17, 29});
  Expect(b_.Add(op::Matmul{kF32, 2},
                {x, Ints({3, 1}, {1, 2, 3}), Floats({2, 1}, {1, 10}),
                 Floats({2, 1}, {0, 1})}),
         {2, 1}, {42, 111});
  Expect(b_.Add(op::Convolution{kF32, {{.size = 2, .padding_low = 1}}, 2},
                {Counting({1, 2, 2}), Floats({2, 1, 2}, {1, 10, 2, 20})}),
         {1, 2, 2}, {0, 20, 4, 70});
  Expect(b_.Add(op::Attention{},
                {Floats({1, 1}, {1}), Floats({2, 1}, {0, std::log(3)}),
                 Floats({2, 1}, {4, 8})}),
         {1, 1}, {7});
}

TEST_F(IrTest, Combines) {
  const Value x = Floats({4}, {3, 1, 4, 1});
  const Expression add = Expression::Binary(kAdd, kF32);
  const Value hundred = Floats({}, {100});
  Expect(b_.Reduce(kMaximum, Counting({2, 3}), {1}, /*keep_dims=*/true), {2, 1},
         {2, 5});
  Expect(b_.Reduce(kAdd, Counting({2, 3}), {0}), {3}, {3, 5, 7});
  Expect(b_.Add(op::ReduceWindow{{{.size = 2, .stride = 2, .padding_low = 1}},
                                 add},
                {x, hundred}),
         {2}, {103, 105});
  Expect(b_.Add(op::Cumulative{0, true, add}, {x}), {4}, {9, 6, 5, 1});
  Expression at_least;
  at_least.results = {
      at_least.AddOp(kGreaterEqual, kPred,
                     {at_least.AddInput(0, kF32), at_least.AddInput(1, kF32)})};
  Expect(b_.Add(op::SelectAndScatter{{{.size = 2}}, at_least, add},
                {x, Floats({3}, {1, 2, 3}), hundred}),
         {4}, {101, 100, 105, 100});
  Expect(b_.Add(op::Sort{0, at_least}, {x}), {4}, {4, 3, 1, 1});
  Expect(b_.AddMulti(op::TopK{3}, {x})[1], {3}, {2, 0, 1});
}

TEST_F(IrTest, GatherClampsAndScatterSkips) {
  const Value x = Counting({3, 2});
  const Value rows = Ints({3}, {1, 7, 1});
  Expect(b_.Add(op::Gather{{1}, {0}, {}, {}, {0}, 1, {1, 2}}, {x, rows}),
         {3, 2}, {2, 3, 4, 5, 2, 3});
  Expect(
      b_.Add(
          op::Scatter{{1}, {0}, {}, {}, {0}, 1, Expression::Binary(kAdd, kF32)},
          {x, rows, x}),
      {3, 2}, {0, 1, 6, 9, 4, 5});
}

TEST_F(IrTest, TransformsAndSolves) {
  const Value spectrum =
      b_.Add(op::Fft{op::Fft::Kind::kRealForward, {4}}, {Counting({4})});
  Expect(b_.Unary(kReal, spectrum), {3}, {6, -2, -2});
  Expect(b_.Unary(kImag, spectrum), {3}, {0, 2, 0});
  Expect(b_.Add(op::Fft{op::Fft::Kind::kRealInverse, {4}}, {spectrum}), {4},
         {0, 1, 2, 3});
  const Value factor =
      b_.AddMulti(op::Decomposition{}, {Floats({2, 2}, {4, 2, 2, 10})})[0];
  Expect(factor, {2, 2}, {2, 0, 1, 3});
  Expect(b_.Add(op::TriangularSolve{}, {factor, Floats({2, 1}, {2, 7})}),
         {2, 1}, {1, 2});
  Expect(b_.Add(op::TriangularSolve{.left_side = false},
                {factor, Floats({1, 2}, {4, 6})}),
         {1, 2}, {1, 2});
}

TEST_F(IrTest, RunsNestedGraphs) {
  const Value two = Ints({}, {2});
  Expect(b_.Add(op::While{IsBelow(9), Increment()}, {two}), {}, {9});
  Expect(
      b_.Add(op::Conditional{{IsBelow(0), IsBelow(5)}}, {Ints({}, {-1}), two}),
      {}, {1});
  Expect(b_.Inline(*Increment(), {two})[0], {}, {3});
  Builder body;
  const Value total = body.Parameter({kS32});
  const GraphPtr add_trip =
      *body.Build({body.Binary(kAdd, total, body.Parameter({kS32}))});
  Expect(b_.Add(op::While{nullptr, add_trip, 4}, {two}), {}, {8});
  ASSERT_OK_AND_ASSIGN(const Expression expression, ToExpression(*add_trip));
  EXPECT_EQ(expression.AsBinaryOp(), kAdd);
}

TEST_F(IrTest, StopsAtTheWorkLimitBeforeAllocating) {
  const Value petabyte = b_.Full(Scalar(), {int64_t{1} << 48});
  EXPECT_THAT(EvaluateNode(*petabyte, {Tensor::FromScalar(Scalar())}, 1 << 20),
              FailsWith("max_folding_work"));
  const Value slow =
      b_.Add(op::While{IsBelow(2e9), Increment()}, {Ints({}, {0})});
  EXPECT_THAT(EvaluateNode(*slow, {MakeTensor({kS32}, {0})}, 1 << 20),
              FailsWith("max_folding_work"));
}

TEST_F(IrTest, ReshapeSharesItsElements) {
  const Tensor x = MakeTensor({kF32, {2}}, {1, 2});
  ASSERT_OK_AND_ASSIGN(
      const auto reshaped,
      EvaluateNode(*b_.Reshape(b_.Constant(x), {1, 2}), {x}, 0));
  EXPECT_EQ(reshaped[0].data(), x.data());
}

}  // namespace
}  // namespace thunkrt
