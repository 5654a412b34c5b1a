#include <cmath>
#include <limits>

#include "backends/highway/gemm/microkernels.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

ProductCase AnyMatmul(uint64_t seed, bool floats_only) {
  Chooser c(seed);
  const Chooser::Types types =
      floats_only ? Chooser::Types{kF32, kF32, kF32} : c.AnyTypes();
  const auto size = [&] {
    return c.OneIn(25)
               ? 0
               : c.Among<int64_t>({1, c.Between(2, 7), c.Between(8, 40)});
  };
  const int64_t m = size(), k = size(),
                n = c.OneIn(6) ? c.Between(60, 140) : size();
  Dims lhs = {m, k}, rhs = {k, n}, result = {m, n};
  for (int64_t batches = c.Among({0, 0, 1, 2}); batches > 0; --batches) {
    const int64_t count = c.Between(1, 3);
    const int64_t shared = c.Between(0, 3);
    lhs.insert(lhs.begin(), shared == 0 ? 1 : count);
    if (shared != 1 || batches > 1)
      rhs.insert(rhs.begin(), shared == 1 ? 1 : count);
    result.insert(result.begin(), count);
  }
  ProductCase test;
  test.inputs = {c.AnyInput({types.lhs, lhs}), c.AnyInput({types.rhs, rhs})};
  test.spec = spec::Matmul{{types.result},
                           c.AnyEpilogue({types.result, result}, test.inputs)};
  test.output_storage = c.AnyStorage();
  test.num_threads = static_cast<int>(c.Between(1, 3));
  test.allows_vnni = c.OneIn(2);
  return test;
}

// relu(product + bias + residual), with the residual as input 3.
Expression BiasResidualRelu() {
  Expression e;
  int32_t value = e.AddInput(0, kF32);
  for (int input : {1, 2})
    value = e.AddOp(ScalarOp::kAdd, kF32, {value, e.AddInput(input, kF32)});
  e.results = {
      e.AddOp(ScalarOp::kMaximum, kF32, {value, e.AddConstant(Scalar())})};
  return e;
}

ProductCase Layer(int64_t m, int64_t k, int64_t n, bool constant,
                  Storage weights) {
  Chooser c(m + k + n);
  ProductCase test{spec::Matmul{{}, BiasResidualRelu()},
                   {c.Dense({kF32, {m, k}}), c.Dense({kF32, {k, n}}, constant),
                    c.Dense({kF32, {n}}, true), c.Dense({kF32, {m, n}})}};
  test.inputs[1].storage = weights;
  test.in_place_input = 3;
  return test;
}

TEST(MatmulThunk, MatchesPlainLoopsForAnyTypesSizesStridesAndEpilogue) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 400; ++seed) {
      ASSERT_TRUE(MatchesEvaluator(AnyMatmul(seed, false))) << "seed " << seed;
    }
  });
}

TEST(MatmulThunk, SumsOverSeveralChunksAndBlocksInPlace) {
  const ScopedBackend backend("highway");
  for (const bool constant : {false, true}) {
    for (const Storage storage : {Storage::kDense, Storage::kTransposed}) {
      EXPECT_TRUE(MatchesEvaluator(Layer(197, 401, 37, constant, storage)));
      EXPECT_TRUE(MatchesEvaluator(Layer(9, 1100, 83, constant, storage)));
      EXPECT_TRUE(MatchesEvaluator(Layer(110, 5, 310, constant, storage)));
      EXPECT_TRUE(MatchesEvaluator(Layer(1, 300, 210, constant, storage)));
      EXPECT_TRUE(MatchesEvaluator(Layer(3, 270, 150, constant, storage)));
    }
  }
}

TEST(MatmulThunk, SharesAHugeDepthAmongThreads) {
  const ScopedBackend backend("highway");
  int split = 0;
  for (int seed = 0; seed < 30; ++seed) {
    Chooser c(seed);
    const Chooser::Types types = c.AnyTypes();
    const int64_t m = c.Between(1, 5), n = c.Between(1, 5);
    const int64_t k = c.Among<int64_t>({24'576, c.Between(24'000, 25'000)});
    ProductCase test;
    test.inputs = {c.AnyInput({types.lhs, {m, k}}),
                   c.AnyInput({types.rhs, {k, n}})};
    for (ProductInput& input : test.inputs) {  // So that sums are exact.
      const Shape& shape = input.value.shape();
      for (int64_t i = 0; IsFloat(shape.type) && i < shape.num_elements(); ++i)
        input.value.Set(i, Scalar::FromDouble(shape.type, c.Between(-2, 2)));
    }
    test.spec = spec::Matmul{
        {types.result}, c.AnyEpilogue({types.result, {m, n}}, test.inputs)};
    test.output_storage = c.AnyStorage();
    test.num_threads = static_cast<int>(c.Between(2, 3));
    if (!test.inputs[0].constant && !test.inputs[1].constant) {
      test.implementation = "+split";
      ++split;
    }
    ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
  }
  EXPECT_GT(split, 4);
}

TEST(MatmulThunk, TakesSignedQuadsAndPairsOfBfloatsWhereTheCpuHasThem) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 60; ++seed) {
      Chooser c(seed);
      const bool bytes = seed % 2 == 0;
      const ElementType type = bytes ? kS8 : kBF16, sum = bytes ? kS32 : kF32;
      const int64_t m = c.Between(2, 14), n = seed < 2 ? 9 : c.Between(2, 90);
      const int64_t k = seed < 2 ? 4100 : c.Between(1, 40);
      const int64_t batch = c.Between(1, 2);
      ProductCase test;
      test.inputs = {c.AnyInput({type, {batch, m, k}}),
                     c.AnyInput({type, {batch, k, n}})};
      test.inputs[1].constant |= bytes;
      test.spec =
          spec::Matmul{{sum}, c.AnyEpilogue({sum, {batch, m, n}}, test.inputs)};
      test.flushes_denormals = true;
      if (bytes && gemm::HasVnni()) test.implementation = "signed_vnni";
      if (!bytes && k % 2 == 0 && gemm::HasBf16Pairs())
        test.implementation = "pair_gemm";
      ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
    }
  });
}

TEST(MatmulThunk, MultipliesManyTinyMatrices) {
  Chooser c(1);
  ProductCase test{spec::Matmul{{}, BiasResidualRelu()},
                   {c.Dense({kF32, {700, 3, 2}}), c.Dense({kF32, {700, 2, 3}}),
                    c.Dense({kF32, {3}}), c.Dense({kF32, {700, 3, 3}})}};
  test.implementation = "tiny";
  EXPECT_TRUE(MatchesEvaluator(test));
}

TEST(MatmulThunk, ExtremeBytesNeitherSaturateNorRound) {
  constexpr int64_t kDepth = 1201;  // The sums are odd, and beyond 2^24.
  for (const char* name : {"highway", "onednn"}) {
    const ScopedBackend backend(name);
    EXPECT_TRUE(
        MatchesEvaluator({spec::Matmul{{kS32}},
                          {{MakeTensor({kU8, {7, kDepth}},
                                       std::vector<double>(7 * kDepth, 255))},
                           {MakeTensor({kS8, {kDepth, 17}},
                                       std::vector<double>(17 * kDepth, 127)),
                            true}}}));
  }
}

TEST(MatmulThunk, ReluKeepsNanAndInfinities) {
  for (const char* name : {"highway", "onednn"}) {
    const ScopedBackend backend(name);
    for (const int64_t n : {5, 70}) {
      ProductCase test = Layer(8, 9, n, true, Storage::kDense);
      int64_t element = 0;
      for (const double special : {std::nan(""), kInfinity, -kInfinity}) {
        test.inputs[0].value.Set(element += 20,
                                 Scalar::FromDouble(kF32, special));
      }
      EXPECT_TRUE(MatchesEvaluator(test));
    }
  }
}

// The instructions that multiply pairs of bf16 flush whatever the thread's
// mode.
TEST(MatmulThunk, KeepsBfloatDenormalsEvenIfOneDnnIsAskedFor) {
  const ScopedBackend backend("onednn");
  const auto full = [](ElementType type, double value) {
    return MakeTensor({type, {32, 32}}, std::vector<double>(32 * 32, value));
  };
  TestProgram p;
  p.Add(spec::Matmul{},
        {p.Parameter(full(kBF16, 0x1p-130)), p.Constant(full(kBF16, 0x1p100))},
        {p.Result({kF32, {32, 32}})});
  ASSERT_OK_AND_ASSIGN(const auto results, p.Run());
  EXPECT_EQ(results[0], full(kF32, 0x1p-25));
}

TEST(MatmulThunk, HalfPrecisionWeightsKeepNanAndInfinities) {
  ForEachHighwayTarget([] {
    std::vector<double> weights(70, 1);
    weights[3] = kInfinity;
    weights[40] = std::nan("");
    TestProgram p;
    p.Add(spec::Matmul{},
          {p.Parameter(MakeTensor({kF32, {1, 1}}, {1})),
           p.Constant(MakeTensor({kF16, {1, 70}}, weights))},
          {p.Result({kF32, {1, 70}})});
    ASSERT_OK_AND_ASSIGN(const auto results, p.Run());
    EXPECT_TRUE(TensorsNear(results[0], MakeTensor({kF32, {1, 70}}, weights)));
  });
}

TEST(MatmulThunk, RunsOnOneDnnWhenAsked) {
  const ScopedBackend backend("onednn");
  for (int seed = 0; seed < 100; ++seed) {
    ASSERT_TRUE(MatchesEvaluator(AnyMatmul(seed, seed % 3 != 0)))
        << "seed " << seed;
  }
  for (const bool constant : {false, true}) {
    ProductCase test = Layer(33, 70, 45, constant, Storage::kDense);
    if (OneDnnHasAvx2()) test.implementation = "onednn:";
    EXPECT_TRUE(MatchesEvaluator(test));
  }
}

TEST(MatmulThunk, RefusesOperandsThatDoNotFit) {
  const auto run = [](const Shape& rhs, const Shape& bias,
                      const Shape& result) {
    TestProgram p;
    const Operand residual = p.Parameter(RandomTensor({kF32, {2, 4}}, 1));
    p.Add(spec::Matmul{{}, BiasResidualRelu()},
          {p.Parameter(RandomTensor({kF32, {2, 3}}, 2)),
           p.Parameter(RandomTensor(rhs, 3)),
           p.Parameter(RandomTensor(bias, 4)), residual},
          {p.Result(result)});
    return p.Run();
  };
  EXPECT_OK(run({kF32, {3, 4}}, {kF32, {4}}, {kF32, {2, 4}}));
  EXPECT_THAT(run({kF32, {5, 4}}, {kF32, {4}}, {kF32, {2, 4}}),
              FailsWith("contracted sizes"));
  EXPECT_THAT(run({kF32, {3, 4}}, {kF32, {3}}, {kF32, {2, 4}}),
              FailsWith("input 2"));
  EXPECT_THAT(run({kF32, {3, 4}}, {kF64, {4}}, {kF32, {2, 4}}),
              FailsWith("the epilogue"));
  EXPECT_THAT(run({kF32, {3, 4}}, {kF32, {4}}, {kF32, {4, 2}}),
              FailsWith("f32[4,2]"));
}

}  // namespace
}  // namespace thunkrt::testing
