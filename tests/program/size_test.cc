#include "program/sizes/size.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "program/sizes/scalar_sizes.h"
#include "program/sizes/size_space.h"
#include "program/sizes/stored_sizes.h"

namespace thunkrt {
namespace {

using ::testing::HasSubstr;

class SizeTest : public ::testing::Test {
 protected:
  SizeSpace space_;
  const Size n_ = space_.Declare({"n"});
  const Size m_ = space_.Declare({.name = "m", .least = 1, .most = 512});
};

TEST_F(SizeTest, EqualSizesAreSpeltAlike) {
  EXPECT_EQ((n_ + 1) * (m_ - 1), m_ * n_ + m_ - n_ - 1);
  EXPECT_EQ(FloorDiv(384 * n_ * m_, 32 * m_), 12 * n_);
  EXPECT_EQ(FloorDiv(FloorDiv(n_ - 10, 5) + 1 - 3, 2) + 1,
            FloorDiv(n_, 10) - 1);
  EXPECT_EQ(CeilDiv(n_, 2), FloorDiv(n_ + 1, 2));
  EXPECT_EQ(Min(m_, 512), m_);
  EXPECT_EQ(Max(n_ * m_, n_), n_ * m_);
  EXPECT_EQ(Min(Min(n_, m_), n_), Min(m_, n_));
  EXPECT_EQ((2 * n_ * m_ + CeilDiv(n_, 2)).ToString(), "2*m*n + (n + 1)//2");
}

TEST_F(SizeTest, NothingIsGuessedOfZeroOrOne) {
  for (const Claim open : {n_ > 0, n_ > 1, Equal(n_, 1), n_ * m_ >= m_}) {
    EXPECT_FALSE(Always(open) || Never(open)) << open.value().ToString();
  }
  EXPECT_TRUE(Always(FloorDiv(n_, 2) <= n_));
  EXPECT_TRUE(Never(Equal(2 * n_, 7)));
}

TEST_F(SizeTest, WhatIsAssumedBecomesACondition) {
  EXPECT_FALSE(Require(m_ > 512, "too short").ok());
  EXPECT_TRUE(Require(m_ >= 1, "proved").ok());
  EXPECT_TRUE(Require(n_ >= m_, "must fit").ok());
  ASSERT_EQ(space_.conditions().size(), 1);
  EXPECT_EQ(space_.conditions()[0].holds.ToString(), "n >= m");
  EXPECT_EQ(Max(n_ + 1, m_), n_ + 1);
}

TEST_F(SizeTest, FloatsRoundAsTheirTypeDoes) {
  using enum ElementType;
  const Size scale = SizeFromScalar(Scalar::FromDouble(kF32, 0.7));
  const Size real = ApplyToSizes(ScalarOp::kConvert, kF32, kS64, {n_});
  const Size scaled = ApplyToSizes(
      ScalarOp::kConvert, kS64, kF32,
      {ApplyToSizes(ScalarOp::kMultiply, kF32, kF32, {real, scale})});
  // Exactly, 0.7f times 10 is just under 7.
  EXPECT_EQ(SizeBinding({10, 1})(scaled), 7);
  EXPECT_EQ(space_.Parse(scaled.ToString()).value(), scaled);
}

TEST_F(SizeTest, OnlyAResultCanOverflow) {
  const Size cube = n_ * n_ * n_;
  EXPECT_EQ(SizeBinding({INT32_MAX, 1})(cube), std::nullopt);
  EXPECT_EQ(SizeBinding({INT32_MAX, 1})(Min(cube, 5)), 5);
  EXPECT_EQ(SizeBinding({INT32_MAX, 1})(Min(cube * cube, 5)), std::nullopt);
}

TEST_F(SizeTest, BadTextsAreRefused) {
  for (const auto& [text, cause] :
       std::vector<std::pair<std::string, const char*>>{
           {"n +", "expected a number or a name"},
           {"k", "no size called 'k'"},
           {"n / 2", "expected an operator"},
           {"n // 0", "divides by 0"},
           {"'n", "closing quote"},
           {"sqrt(n)", "no function sqrt"},
           {"99999999999999999999", "not a 64-bit integer"},
           {"4294967296 * 4294967296", "overflows"},
           {std::string(1000, '(') + "n", "nested too deeply"}}) {
    EXPECT_THAT(space_.Parse(text).status().message(), HasSubstr(cause));
  }
}

// A formula, beside its values on a grid, computed without formulas.
struct Sampled {
  Size size;
  std::vector<int64_t> values;
};

int64_t Floored(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::floor(static_cast<double>(a) / b));
}

TEST(SizePropertyTest, SimplifyingAndStoringKeepEveryValue) {
  std::vector<std::vector<int64_t>> grid;
  for (const int64_t a : {0, 1, 2, 3, 7, 12}) {
    for (const int64_t b : {1, 2, 5, 9}) {
      for (const int64_t c : {-6, -1, 0, 4}) grid.push_back({a, b, c});
    }
  }
  for (int seed = 0; seed < 150; ++seed) {
    std::mt19937 random(seed);
    SizeSpace space;
    std::vector<Sampled> pool = {
        {space.Declare({"a"})},
        {space.Declare({.name = "b's", .least = 1, .most = 9})},
        {space.Declare({.name = "c", .least = -6, .most = 4, .parameter = 0})}};
    for (size_t v = 0; v < pool.size(); ++v) {
      for (const auto& point : grid) pool[v].values.push_back(point[v]);
    }
    for (const int64_t k : {-3, 1, 2, 4})
      pool.push_back({k, std::vector(grid.size(), k)});

    for (int step = 0; step < 25; ++step) {
      const Sampled x = pool[random() % pool.size()];
      const Sampled y = pool[random() % pool.size()];
      const auto add =
          [&](Size size,
              const std::function<int64_t(int64_t, int64_t)>& plain) {
            Sampled z{size};
            for (size_t i = 0; i < grid.size(); ++i) {
              z.values.push_back(plain(x.values[i], y.values[i]));
              if (std::abs(z.values.back()) > 1'000'000) return;
            }
            pool.push_back(z);
          };
      const Size p = x.size;
      const Size q = y.size;
      const int64_t k = 2 + random() % 5;
      switch (random() % 12) {
        case 0:
          add(p + q, std::plus());
          break;
        case 1:
          add(p - q, std::minus());
          break;
        case 2:
          add(p * q, std::multiplies());
          break;
        case 3:
          add(FloorDiv(p, k), [&](auto a, auto) { return Floored(a, k); });
          break;
        case 4:
          add(Mod(p, -k), [&](auto a, auto) { return a + k * Floored(a, -k); });
          break;
        case 5:
          add(Min(p, q), [](auto a, auto b) { return std::min(a, b); });
          break;
        case 6:
          add(Max(p, q), [](auto a, auto b) { return std::max(a, b); });
          break;
        case 7:
          add((p >= q).value(), std::greater_equal());
          break;
        case 8:
          add((!Equal(p, q)).value(), std::not_equal_to());
          break;
        case 9:
          add(Select(p < q, q, p - 1),
              [](auto a, auto b) { return a < b ? b : a - 1; });
          break;
        case 10:
          add(Select(Equal(p, 1), q, p),
              [](auto a, auto b) { return a == 1 ? b : a; });
          break;
        default:
          add(FloorDiv(p, Abs(q) + 1),
              [](auto a, auto b) { return Floored(a, std::abs(b) + 1); });
      }
    }

    std::vector<Size> sizes;
    for (const Sampled& one : pool) sizes.push_back(one.size);
    const auto restored = StoredSizes::Of(space, sizes).Restore().value();
    for (const auto& [size, values] : pool) {
      const Size reread = restored->Parse(size.ToString()).value();
      for (size_t i = 0; i < grid.size(); ++i) {
        ASSERT_EQ(SizeBinding(grid[i])(size), values[i])
            << "seed " << seed << ": " << size.ToString();
        ASSERT_EQ(SizeBinding(grid[i])(reread), values[i])
            << "seed " << seed << ": " << reread.ToString();
        ASSERT_TRUE(size.least() <= values[i] && values[i] <= size.most())
            << size.ToString();
      }
    }
  }
}

}  // namespace
}  // namespace thunkrt
