#include <cmath>
#include <limits>

#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// select(mask, score / 4, hidden)
op::Attention Masked(double hidden = -kInfinity) {
  Expression e;
  const int32_t scaled = e.AddOp(
      ScalarOp::kMultiply, kF32,
      {e.AddInput(0, kF32), e.AddConstant(Scalar::FromDouble(kF32, 0.25))});
  e.results = {e.AddOp(ScalarOp::kSelect, kF32,
                       {e.AddInput(1, kPred), scaled,
                        e.AddConstant(Scalar::FromDouble(kF32, hidden))})};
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

// Each sequence of the batch sees a number of keys of its own, or none, and
// fewer from its earlier queries.
ProductCase CachedAttention(uint64_t seed) {
  Chooser c(seed);
  const int64_t batch = c.Between(1, 3), group = c.Between(1, 3);
  const auto m = c.Among<int64_t>({1, 1, 3, 30});
  const auto n = c.Among<int64_t>({1, 17, 150, m == 1 ? 4500 : 90});
  const auto d = c.Among<int64_t>({3, 16, n < 1000 ? 70 : 4});
  const double hidden = c.Among({-kInfinity, -kInfinity, -1e4, -1e35});
  const bool is_added = hidden != -1e4 && c.OneIn(2);
  ProductInput k = c.Dense({kF32, {batch, group, n, d}});
  ProductInput v = c.Dense({kF32, {batch, group, n, d}});
  ProductInput mask = c.Dense({is_added ? kF32 : kPred, {batch, 1, m, n}});
  for (int64_t b = 0; b < batch; ++b) {
    const int64_t used = c.OneIn(6) ? 0 : c.Between(1, n);
    for (int64_t i = 0; i < m * n; ++i) {
      const bool is_visible = i % n < used - (m - 1 - i / n);
      const double added = is_visible ? 0 : hidden;
      mask.value.Set(b * m * n + i,
                     Scalar::FromDouble(mask.value.shape().type,
                                        is_added ? added : is_visible));
    }
    if (hidden != -kInfinity || is_added) continue;
    for (int64_t i = 0; i < group * n * d; ++i) {
      if (i / d % n < std::max<int64_t>(used, 1)) continue;
      for (ProductInput* cache : {&k, &v})
        cache->value.Set(b * group * n * d + i,
                         Scalar::FromDouble(kF32, std::nan("")));
    }
  }
  op::Attention op =
      is_added ? op::Attention{Expression::Binary(ScalarOp::kAdd, kF32)}
               : Masked(hidden);
  op.clears_nan = c.OneIn(2);
  ProductCase test{op, {c.Dense({kF32, {batch, group, m, d}}), k, v, mask}};
  test.num_threads = static_cast<int>(c.Between(1, 3));
  test.implementation = m <= 3 ? "attention_streaming" : ":attention:";
  return test;
}

TEST(AttentionThunk, LeavesOutOnlyTheKeysThatHaveNoWeight) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 80; ++seed) {
      ASSERT_TRUE(MatchesEvaluator(CachedAttention(seed))) << "seed " << seed;
    }
  });
}

TEST(AttentionThunk, HiddenKeysCountIfTheVisibleOnesScoreEvenLower) {
  for (const int64_t queries : {1, 20}) {
    const std::vector<double> ones(queries * 2, 1);
    EXPECT_TRUE(
        MatchesEvaluator({Masked(-1e4),
                          {{MakeTensor({kF32, {queries, 2}}, ones)},
                           {MakeTensor({kF32, {3, 2}}, {-1e5, 0, 0, 0, 0, 0})},
                           {MakeTensor({kF32, {3, 2}}, {1, 2, 3, 4, 5, 6})},
                           {MakeTensor({kPred, {3}}, {1, 0, 0})}}}));
  }
}

}  // namespace
}  // namespace thunkrt::testing
