#include <cmath>
#include <limits>

#include "tests/testing/run_thunk.h"
#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Replaces each element by what `function` makes of it.
template <typename Function>
void Transform(Tensor& tensor, Function function) {
  for (int64_t i = 0, count = tensor.shape().num_elements(); i < count; ++i) {
    tensor.Set(i, Scalar::FromDouble(tensor.shape().type,
                                     function(tensor.Get(i).AsDouble())));
  }
}

// A matmul or a convolution by constant weights, large enough to skip zeros.
ProductCase AnyLayer(Chooser& c, Chooser::Types types) {
  const int64_t columns = c.Among<int64_t>({33, 64, c.Between(34, 230)});
  ProductCase test;
  if (c.OneIn(2)) {
    const int64_t rows = c.OneIn(4) ? 101 : c.Between(24, 36);
    const int64_t k = c.Between(64, 200);
    const int64_t batches = c.Between(1, 2);
    test.inputs = {c.Dense({types.lhs, {batches, rows, k}}),
                   c.Dense({types.rhs, {batches, k, columns}}, true)};
    test.spec = spec::Matmul{
        {types.result},
        c.AnyEpilogue({types.result, {batches, rows, columns}}, test.inputs)};
  } else {
    const int64_t groups = c.Between(1, 2);
    const int64_t channels = c.Between(64, 80);
    const WindowDimension window{2, c.Between(1, 2), c.Between(0, 1), 1};
    const op::Convolution op{types.result, {window, window}, groups};
    const Shape shapes[] = {
        {types.lhs, {1, 10, 11, channels * groups}},
        {types.rhs, {2, 2, channels, RoundUp(columns, 2) * groups}}};
    test.inputs = {c.Dense(shapes[0]), c.Dense(shapes[1], true)};
    const Shape result =
        Fixed(op.InferShapes({shapes[0], shapes[1]}).value()[0]);
    test.spec = spec::Convolution{op, c.AnyEpilogue(result, test.inputs)};
  }
  test.inputs[0].storage = c.Among({Storage::kDense, Storage::kPadded});
  test.inputs[1].storage = c.Among({Storage::kDense, Storage::kTransposed});
  test.output_storage = c.AnyStorage();
  test.num_threads = static_cast<int>(c.Between(1, 3));
  return test;
}

ProductCase Matmul(const Tensor& lhs, const Tensor& weights, ElementType type) {
  return {spec::Matmul{{type}}, {{lhs}, {weights, true}}};
}

TEST(SparseProduct, MatchesPlainLoopsAtAnyDensity) {
  const ScopedVariable sparse("THUNKRT_SPARSE", "always");
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 16; ++seed) {
      Chooser c(seed);
      ProductCase test =
          AnyLayer(c, c.Among<Chooser::Types>({{kF32, kF32, kF32},
                                               {kF32, kF32, kF32},
                                               {kS8, kS8, kS32},
                                               {kU8, kU8, kS32}}));
      const int64_t kept = c.Among({1, 2, 3, 50});
      Transform(test.inputs[0].value,
                [&](double x) { return c.OneIn(kept) ? x : 0; });
      if (test.inputs[1].value.shape().type == kF32)
        test.inputs[1].constant = c.OneIn(2);
      test.allows_vnni = false;
      test.implementation = "+sparse";
      ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
    }
  });
}

TEST(SparseProduct, KeepsNanAndInfinitiesOfTheInput) {
  const ScopedVariable sparse("THUNKRT_SPARSE", "always");
  ForEachHighwayTarget([] {
    Tensor lhs = Tensor::Zeros({kF32, {24, 70}}).value();
    int64_t element = 0;
    for (const double x : {std::nan(""), kInfinity, -kInfinity, -0.0})
      lhs.Set(element += 139, Scalar::FromDouble(kF32, x));
    ProductCase test = Matmul(lhs, RandomTensor({kF32, {70, 64}}, 1), kF32);
    test.implementation = "+sparse";
    EXPECT_TRUE(MatchesEvaluator(test));
  });
}

TEST(SparseProduct, LeavesZeroTimesAnInfiniteWeightAsNan) {
  const ScopedVariable sparse("THUNKRT_SPARSE", "always");
  ForEachHighwayTarget([] {
    for (const double x : {std::nan(""), kInfinity}) {
      Tensor weights = RandomTensor({kF32, {70, 64}}, 1);
      weights.Set(70 * 64 - 1, Scalar::FromDouble(kF32, x));
      ProductCase test =
          Matmul(Tensor::Zeros({kF32, {24, 70}}).value(), weights, kF32);
      EXPECT_TRUE(MatchesEvaluator(test));
      test.inputs[1].constant = false;
      test.implementation = "+sparse";
      EXPECT_TRUE(MatchesEvaluator(test));
    }
  });
}

// The two ways add in different orders, so the last bits tell which one ran.
TEST(SparseProduct, IsTakenOnlyIfTheInputIsMostlyZeros) {
  const ScopedBackend backend("highway");
  const auto run = [](const Tensor& lhs, const char* wish) {
    const ScopedVariable sparse("THUNKRT_SPARSE", wish);
    TestProgram p;
    p.Add(spec::Matmul{},
          {p.Parameter(lhs), p.Constant(RandomTensor({kF32, {1200, 256}}, 1))},
          {p.Result({kF32, {64, 256}})});
    return p.Run().value()[0];
  };
  Tensor lhs = RandomTensor({kF32, {64, 1200}}, 2);
  EXPECT_TRUE(TensorsNear(run(lhs, ""), run(lhs, "never")));
  EXPECT_FALSE(TensorsNear(run(lhs, ""), run(lhs, "always")));
  Transform(lhs, [](double x) { return x > 0.25 ? x : 0; });
  EXPECT_TRUE(TensorsNear(run(lhs, ""), run(lhs, "always")));
  EXPECT_FALSE(TensorsNear(run(lhs, ""), run(lhs, "never")));
}

TEST(SparseProduct, QuadsAreExactForSmallBytesAndLarge) {
  for (const char* wish : {"always", "never"}) {
    const ScopedVariable sparse("THUNKRT_SPARSE", wish);
    ForEachHighwayTarget([] {
      for (int seed = 0; seed < 10; ++seed) {
        Chooser c(seed);
        ProductCase test = AnyLayer(c, {kU8, kS8, kS32});
        const int64_t kept = c.Among({1, 3, 20});
        const int64_t large = c.Among({1, 4, 100});
        Transform(test.inputs[0].value, [&](double x) {
          return c.OneIn(large) ? x : x / 4 * c.OneIn(kept);
        });
        if (seed % 3 == 0)
          Transform(test.inputs[1].value, [](double w) { return w / 2; });
        for (const bool allows_vnni : {false, true}) {
          test.allows_vnni = allows_vnni;
          ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
        }
      }
    });
  }
}

// A row mostly holds one value, so the rows pass each bound on a sum of two.
TEST(SparseProduct, QuadsAreExactAroundEveryBoundOnInputsAndWeights) {
  constexpr int64_t kRows = 28, kDepth = 333, kColumns = 33;
  const double values[] = {0,   1,   62,  63,  64,  65,  126,
                           127, 128, 129, 191, 253, 254, 255};
  Tensor lhs = Tensor::Zeros({kU8, {kRows, kDepth}}).value();
  for (int64_t i = 0; i < kRows * kDepth; ++i) {
    const int64_t row = i / kDepth;
    lhs.Set(i, Scalar::FromDouble(kU8, values[row / 2] + row % 2 * (i % 2)));
  }
  for (const char* wish : {"always", "never"}) {
    const ScopedVariable sparse("THUNKRT_SPARSE", wish);
    const ScopedBackend backend("highway");
    for (const double weight : {-128, -65, -64, 64, 65, 127}) {
      const std::vector<double> weights(kDepth * kColumns, weight);
      ProductCase test =
          Matmul(lhs, MakeTensor({kS8, {kDepth, kColumns}}, weights), kS32);
      EXPECT_TRUE(MatchesEvaluator(test)) << wish << " " << weight;
      test.allows_vnni = false;
      test.implementation =
          std::abs(weight) <= 64 ? ":quad_gemm" : ":widened_quad_gemm";
      EXPECT_TRUE(MatchesEvaluator(test)) << wish << " " << weight;
    }
  }
}

}  // namespace
}  // namespace thunkrt::testing
