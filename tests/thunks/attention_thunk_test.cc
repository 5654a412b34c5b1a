#include <cmath>
#include <limits>

#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// select(mask, score / 4, -inf)
op::Attention Masked() {
  Expression e;
  const int32_t scaled = e.AddOp(
      ScalarOp::kMultiply, kF32,
      {e.AddInput(0, kF32), e.AddConstant(Scalar::FromDouble(kF32, 0.25))});
  e.results = {e.AddOp(ScalarOp::kSelect, kF32,
                       {e.AddInput(1, kPred), scaled,
                        e.AddConstant(Scalar::FromDouble(kF32, -kInfinity))})};
  return {e};
}

ProductCase AnyAttention(uint64_t seed) {
  Chooser c(seed);
  const auto size = [&](int64_t most) {
    return c.OneIn(25)
               ? 0
               : c.Among<int64_t>({1, 16, c.Between(2, 5), c.Between(6, most)});
  };
  const int64_t m = size(110), n = size(70), d = size(20), e = size(40);
  Dims batch(c.Between(0, 2));
  for (int64_t& count : batch) count = c.Between(1, 3);
  const auto matrices = [&](ElementType type, int64_t rows, int64_t columns) {
    Dims dims = batch;
    dims.insert(dims.end(), {rows, columns});
    return c.AnyInput({type, dims});
  };
  ProductCase test{
      op::Attention{},
      {matrices(kF32, m, d), matrices(kF32, n, d), matrices(kF32, n, e)}};
  if (c.OneIn(2)) {
    test.spec = Masked();
    test.inputs.push_back(c.OneIn(2) ? matrices(kPred, m, n)
                                     : c.AnyInput({kPred, {n}}));
  }
  test.output_storage = c.AnyStorage();
  test.num_threads = static_cast<int>(c.Between(1, 3));
  return test;
}

TEST(AttentionThunk, MatchesPlainLoopsForAnySizesStridesAndMasks) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 150; ++seed) {
      ASSERT_TRUE(MatchesEvaluator(AnyAttention(seed))) << "seed " << seed;
    }
  });
}

TEST(AttentionThunk, SpecialScoresActAsInThePlainSoftmax) {
  constexpr int64_t kKeys = 19;
  ForEachHighwayTarget([] {
    Chooser c(1);
    // Row i has the special value at key i.
    for (const double special :
         {std::nan(""), kInfinity, -kInfinity, -1e30, 1e30, -95.0}) {
      ProductInput bias = c.Dense({kF32, {kKeys + 1, kKeys}});
      for (int64_t i = 0; i < kKeys; ++i) {
        bias.value.Set(i * kKeys + i, Scalar::FromDouble(kF32, special));
      }
      EXPECT_TRUE(MatchesEvaluator(
          {op::Attention{Expression::Binary(ScalarOp::kAdd, kF32)},
           {c.Dense({kF32, {kKeys + 1, 4}}), c.Dense({kF32, {kKeys, 4}}),
            c.Dense({kF32, {kKeys, 3}}), bias}}))
          << special;
    }
  });
}

}  // namespace
}  // namespace thunkrt::testing
