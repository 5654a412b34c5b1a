// A free size may turn out to be 0 or 1, where no compiler has dropped it.

#include <algorithm>

#include "tests/testing/run_thunk.h"
#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

const Expression kSum = Expression::Binary(ScalarOp::kAdd, kF32);

// Calls `test` with each way to make `rank` sizes of 0, 1 and 3.
void ForSmallSizes(int rank, absl::FunctionRef<void(const Dims&)> test) {
  Dims index(rank);
  do {
    const Dims dims = Pick(Dims{0, 1, 3}, index);
    SCOPED_TRACE(DimsToString(dims));
    test(dims);
  } while (NextIndex(Dims(rank, 3), absl::MakeSpan(index)));
}

Tensor Numbers(const Dims& dims, ElementType type = kF32) {
  Chooser chooser(Product(dims));
  return WholeNumbers(chooser, {type, dims}, 0, 4);
}

TEST(SmallSizesTest, Matmul) {
  ForSmallSizes(4, [](const Dims& d) {
    for (const auto& [lhs, rhs, sum] :
         {Chooser::Types{kF32, kF32, kF32}, {kU8, kS8, kS32}}) {
      const ProductInput left{Numbers({d[0], d[1], d[2]}, lhs)};
      EXPECT_TRUE(MatchesEvaluator(
          {spec::Matmul{{sum}}, {left, {Numbers({d[2], d[3]}, rhs), true}}}));
      EXPECT_TRUE(MatchesEvaluator(
          {spec::Matmul{{sum}}, {left, {Numbers({d[0], d[2], d[3]}, rhs)}}}));
    }
  });
}

TEST(SmallSizesTest, Convolution) {
  ForSmallSizes(3, [](const Dims& d) {
    const WindowDimension same{.size = 3, .padding_low = 1, .padding_high = 1};
    const WindowDimension overhanging{.size = 2, .stride = 2, .padding_low = 2};
    const WindowDimension transposed{
        .size = 2, .padding_low = 1, .padding_high = 1, .base_dilation = 2};
    for (const WindowDimension& w : {same, overhanging, transposed}) {
      for (const int64_t groups : {1, 8}) {
        EXPECT_TRUE(MatchesEvaluator(
            {spec::Convolution{{kF32, {w, w}, groups}},
             {{Numbers({d[0], d[1], d[2], 8})},
              {Numbers({w.size, w.size, 8 / groups, 8}), true}}}));
      }
    }
  });
}

TEST(SmallSizesTest, Attention) {
  ForSmallSizes(4, [](const Dims& d) {
    const ProductInput keys{Numbers({d[0], 2, d[2], d[3]})};
    EXPECT_TRUE(MatchesEvaluator(
        {op::Attention{}, {{Numbers({d[0], 2, d[1], d[3]})}, keys, keys}}));
  });
}

TEST(SmallSizesTest, FusionOfRows) {
  Expression total;
  total.results = {
      total.AddOp(ScalarOp::kRowSum, kF32, {total.AddInput(0, kF32)})};
  ForSmallSizes(4, [&](const Dims& d) {
    const Tensor x = Numbers(d);
    TestProgram program;
    program.Add(spec::Fusion{d, 2, total}, {program.Parameter(x)},
                {program.Result({kF32, {d[0], d[1], 1, 1}})});
    ASSERT_OK_AND_ASSIGN(const Tensors got, program.Run());
    ASSERT_OK_AND_ASSIGN(const Tensors want,
                         EvaluateOperation(op::Reduce{{2, 3}, kSum},
                                           {x, ScalarTensor(kF32, 0)}));
    EXPECT_TRUE(std::ranges::equal(got[0].elements<float>(),
                                   want[0].elements<float>()));
  });
}

TEST(SmallSizesTest, ReductionsAndWindows) {
  ForSmallSizes(3, [](const Dims& d) {
    const Tensors inputs = {Numbers(d), ScalarTensor(kF32, 0)};
    const Window window = {
        {}, {.size = 2, .padding_low = 2}, {.size = 2, .stride = 2}};
    for (const Expression& combiner : {kSum, LastNonzero(kF32)}) {
      EXPECT_TRUE(Agrees(op::Reduce{{1}, combiner}, inputs));
      EXPECT_TRUE(Agrees(op::Reduce{{0, 2}, combiner}, inputs));
      EXPECT_TRUE(Agrees(op::ReduceWindow{window, combiner}, inputs));
      for (const int64_t dimension : {0, 2}) {
        EXPECT_TRUE(
            Agrees(op::Cumulative{.dimension = dimension, .combiner = combiner},
                   {inputs[0]}));
      }
    }
  });
}

TEST(SmallSizesTest, Ordering) {
  Expression less;
  less.results = {less.AddOp(ScalarOp::kLess, kPred,
                             {less.AddInput(0, kF32), less.AddInput(1, kF32)})};
  ForSmallSizes(3, [&](const Dims& d) {
    EXPECT_TRUE(Agrees(op::Sort{1, less}, {Numbers(d)}));
    EXPECT_TRUE(
        Agrees(op::TopK{std::min(d[1], d[2])}, {Numbers({d[0], d[1]})}));
  });
}

TEST(SmallSizesTest, Movement) {
  ForSmallSizes(3, [](const Dims& d) {
    EXPECT_TRUE(Agrees(op::Concatenate{1},
                       {Numbers({d[0], d[1]}), Numbers({d[0], d[2]})}));
    const Tensor indices = Numbers({d[1]}, kS32);
    const op::Gather rows{.offset_dims = {1},
                          .collapsed_slice_dims = {0},
                          .start_index_map = {0},
                          .index_vector_dim = 1,
                          .slice_sizes = {1, d[2]}};
    if (d[0] > 0) {
      EXPECT_TRUE(Agrees(rows, {Numbers({d[0], d[2]}), indices}));
    }
    const op::Scatter add{.update_window_dims = {1},
                          .inserted_window_dims = {0},
                          .scatter_dims_to_operand_dims = {0},
                          .index_vector_dim = 1,
                          .combiner = kSum};
    EXPECT_TRUE(
        Agrees(add, {Numbers({d[0], d[2]}), indices, Numbers({d[1], d[2]})}));
  });
}

TEST(SmallSizesTest, LinearAlgebra) {
  ForSmallSizes(3, [](const Dims& d) {
    // Identities, so that the results are exact.
    Tensor ones = Tensor::Zeros({kF32, {d[0], d[1], d[1]}}).value();
    for (int64_t i = 0; i < d[0] * d[1]; ++i)
      ones.Set(i * d[1] + i % d[1], Scalar::FromInt(kF32, 1));
    EXPECT_TRUE(
        Agrees(op::TriangularSolve{.left_side = true}, {ones, Numbers(d)}));
    for (const auto kind :
         {op::Decomposition::Kind::kCholesky, op::Decomposition::Kind::kLu}) {
      ASSERT_OK_AND_ASSIGN(const Tensors factors,
                           RunOperation(op::Decomposition{kind}, {ones}));
      EXPECT_EQ(factors[0], ones);
    }
    EXPECT_TRUE(Agrees(
        op::Fft{op::Fft::Kind::kRealForward, {std::min<int64_t>(d[1], 2)}},
        {Numbers({d[0], std::min<int64_t>(d[1], 2)})}));
  });
}

}  // namespace
}  // namespace thunkrt::testing
