#include "base/scalar.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "base/scalar_bits.h"

namespace thunkrt {
namespace {

using enum ElementType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

uint64_t Encode(ElementType type, double value) {
  return BitsOf(Scalar::FromDouble(type, value));
}

TEST(ScalarTest, EncodesKnownValues) {
  EXPECT_EQ(Encode(kF16, 1), 0x3C00);
  EXPECT_EQ(Encode(kF16, -65504), 0xFBFF);
  EXPECT_EQ(Encode(kF16, 65520), 0x7C00);
  EXPECT_EQ(Encode(kF16, 0x1p-24), 1);
  EXPECT_EQ(Encode(kBF16, 3.140625), 0x4049);
  EXPECT_EQ(Encode(kBF16, 0x1p-133), 1);
  EXPECT_EQ(Encode(kF8E5M2, 57344), 0x7B);
  EXPECT_EQ(Encode(kF8E5M2, -kInfinity), 0xFC);
  EXPECT_EQ(Encode(kF8E4M3FN, 464), 0x7E);
  EXPECT_EQ(Encode(kF8E4M3FN, 465), 0x7F);
  EXPECT_EQ(Encode(kF8E4M3FN, kInfinity), 0x7F);
  EXPECT_EQ(Encode(kF8E4M3FN, -1e-300), 0x80);
}

TEST(ScalarTest, NarrowFloatsRoundToTheNearestAndThenToEven) {
  for (const ElementType type : {kF8E4M3FN, kF8E5M2, kF16, kBF16}) {
    for (uint64_t bits = 0;; ++bits) {
      const double low = ScalarFromBits(type, bits).AsDouble();
      const double high = ScalarFromBits(type, bits + 1).AsDouble();
      if (!std::isfinite(high)) break;
      const double middle = (low + high) / 2;
      ASSERT_EQ(Encode(type, low), bits);
      ASSERT_EQ(Encode(type, std::nextafter(middle, 0)), bits);
      ASSERT_EQ(Encode(type, middle), bits + bits % 2);
      ASSERT_EQ(Encode(type, std::nextafter(middle, high)), bits + 1);
    }
  }
}

TEST(ScalarTest, LargeIntegersRoundOnce) {
  const int64_t power = int64_t{1} << 62;
  EXPECT_EQ(Scalar::FromInt(kF32, power + (power >> 24) + 1).AsDouble(),
            0x1.000002p62);
  EXPECT_EQ(Scalar::FromInt(kBF16, -(power + (power >> 8) + 1)).AsDouble(),
            -0x1.02p62);
  EXPECT_EQ(Scalar::Highest(kU64).ConvertTo(kF64).AsDouble(), 0x1p64);
}

TEST(ScalarTest, FloatsSaturateAndIntegersWrap) {
  EXPECT_EQ(Scalar::FromDouble(kS8, -2.9).AsInt(), -2);
  EXPECT_EQ(Scalar::FromDouble(kS8, 300).AsInt(), 127);
  EXPECT_EQ(Scalar::FromDouble(kU4, -1).AsInt(), 0);
  EXPECT_EQ(Scalar::FromDouble(kS64, 0x1p63).AsInt(),
            std::numeric_limits<int64_t>::max());
  EXPECT_EQ(Scalar::FromDouble(kS32, std::nan("")).AsInt(), 0);
  EXPECT_EQ(Scalar::FromInt(kS4, 9).AsInt(), -7);
  EXPECT_EQ(Scalar::FromInt(kU8, -1).AsInt(), 255);
  EXPECT_EQ(Scalar::FromInt(kPred, 256).AsInt(), 1);
  EXPECT_EQ(Scalar::FromComplex(kPred, {0, 1}).AsInt(), 1);
}

TEST(ScalarTest, ReadsOnlyTheBitsThatCarryAValue) {
  const uint8_t byte = 0x5E;
  EXPECT_EQ(Scalar::Load(kS4, &byte).AsInt(), -2);
  EXPECT_EQ(Scalar::Load(kPred, &byte).AsInt(), 1);
}

TEST(ScalarTest, PrintsLimits) {
  EXPECT_EQ(Scalar::Lowest(kS4).ToString(), "-8");
  EXPECT_EQ(Scalar::Highest(kU64).ToString(), "18446744073709551615");
  EXPECT_EQ(Scalar::Highest(kPred).ToString(), "true");
  EXPECT_EQ(Scalar::Lowest(kF8E4M3FN).ToString(), "-448");
  EXPECT_EQ(Scalar::Lowest(kC64).ToString(), "(-inf, -inf)");
}

}  // namespace
}  // namespace thunkrt
