#include "program/expression.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "tests/testing/status_matchers.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Scalar Apply(ScalarOp op, const Scalar& a, const Scalar& b) {
  const std::vector types(Arity(op), a.type());
  return EvaluateTerm({op, InferScalarType(op, types, a.type()).value()},
                      {a, b});
}
int64_t OnIntegers(ScalarOp op, ElementType type, int64_t a, int64_t b = 0) {
  return Apply(op, Scalar::FromInt(type, a), Scalar::FromInt(type, b)).AsInt();
}
// As text, which tells NaN and the zeros apart.
std::string OnFloats(ScalarOp op, double a, double b = 0) {
  return Apply(op, Scalar::FromDouble(kF32, a), Scalar::FromDouble(kF32, b))
      .ToString();
}
std::complex<double> OnComplex(ScalarOp op, std::complex<double> a,
                               std::complex<double> b = 0) {
  return Apply(op, Scalar::FromComplex(kC128, a), Scalar::FromComplex(kC128, b))
      .AsComplex();
}

TEST(ExpressionTest, NamesParseBack) {
  for (int i = 0; i < kNumScalarOps; ++i) {
    EXPECT_EQ(ParseScalarOp(ScalarOpName(static_cast<ScalarOp>(i))),
              static_cast<ScalarOp>(i));
  }
  EXPECT_EQ(ScalarOpName(kLog1p), "log-plus-one");
  EXPECT_EQ(ParseScalarOp("exp"), std::nullopt);
}

TEST(ExpressionTest, IntegerDivisionNeverTraps) {
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  EXPECT_EQ(OnIntegers(kDivide, kS32, -7, 2), -3);
  EXPECT_EQ(OnIntegers(kRemainder, kS32, -7, 2), -1);
  EXPECT_EQ(OnIntegers(kDivide, kU8, 7, 0), 255);
  EXPECT_EQ(OnIntegers(kRemainder, kS16, -7, 0), -7);
  EXPECT_EQ(OnIntegers(kDivide, kS64, kLowest, -1), kLowest);
  EXPECT_EQ(OnIntegers(kRemainder, kS64, kLowest, -1), 0);
}

TEST(ExpressionTest, BitsFollowTheWidthOfTheType) {
  EXPECT_EQ(OnIntegers(kShiftLeft, kS32, 1, 32), 0);
  EXPECT_EQ(OnIntegers(kShiftLeft, kS64, 1, -1), 0);
  EXPECT_EQ(OnIntegers(kShiftRightLogical, kS8, -1, 1), 127);
  EXPECT_EQ(OnIntegers(kShiftRightArithmetic, kU8, 128, 200), 255);
  EXPECT_EQ(OnIntegers(kCountLeadingZeros, kU4, 1), 3);
  EXPECT_EQ(OnIntegers(kPopulationCount, kS16, -1), 16);
  EXPECT_EQ(OnIntegers(kAdd, kPred, 1, 1), 1);
  EXPECT_EQ(OnIntegers(kNot, kPred, 1), 0);
}

TEST(ExpressionTest, IntegerPowers) {
  EXPECT_EQ(OnIntegers(kPower, kS32, -3, 3), -27);
  EXPECT_EQ(OnIntegers(kPower, kU8, 3, 6), 729 % 256);
  EXPECT_EQ(OnIntegers(kPower, kS32, 0, 0), 1);
  EXPECT_EQ(OnIntegers(kPower, kS32, 2, -1), 0);
  EXPECT_EQ(OnIntegers(kPower, kS32, -1, -3), -1);
}

TEST(ExpressionTest, FloatsKeepNaNAndSignedZeros) {
  EXPECT_EQ(OnFloats(kMaximum, 1, kNaN), "nan");
  EXPECT_EQ(OnFloats(kMinimum, kNaN, 1), "nan");
  EXPECT_EQ(OnFloats(kMaximum, -0.0, 0), "0");
  EXPECT_EQ(OnFloats(kMinimum, 0, -0.0), "-0");
  EXPECT_EQ(OnFloats(kSign, -0.0), "-0");
  EXPECT_EQ(OnFloats(kRoundAwayFromZero, -2.5), "-3");
  EXPECT_EQ(OnFloats(kRoundToEven, -0.5), "-0");
  EXPECT_EQ(OnFloats(kLogistic, -kInfinity), "0");
  EXPECT_EQ(OnFloats(kNotEqual, kNaN, kNaN), "true");
  EXPECT_EQ(OnFloats(kTotalOrderKey, -0.0), "-1");
}

TEST(ExpressionTest, ReducesPrecision) {
  const auto reduce = [](double x) {
    return EvaluateTerm(
               {.op = kReducePrecision, .exponent_bits = 5, .mantissa_bits = 2},
               {Scalar::FromDouble(kF32, x)})
        .ToString();
  };
  EXPECT_EQ(reduce(1.125), "1");
  EXPECT_EQ(reduce(1.375), "1.5");
  EXPECT_EQ(reduce(61440), "inf");
  EXPECT_EQ(reduce(-0x1p-15), "-0");
  EXPECT_EQ(reduce(kNaN), "nan");
}

TEST(ExpressionTest, ComplexFunctionsKeepSmallAndSpecialValues) {
  const std::complex<double> tiny(1e-20, -2e-20);
  EXPECT_LT(std::abs(OnComplex(kExpm1, tiny) - tiny), 1e-35);
  EXPECT_LT(std::abs(OnComplex(kLog1p, tiny) - tiny), 1e-35);
  EXPECT_EQ(OnComplex(kPower, 0, 0), 1.0);
  EXPECT_EQ(OnComplex(kPower, 0, 2), 0.0);
  EXPECT_EQ(OnComplex(kSign, {3, -4}), std::complex(0.6, -0.8));
  EXPECT_EQ(OnComplex(kSqrt, {-4, -0.0}), std::complex(0.0, -2.0));
  EXPECT_EQ(OnComplex(kMaximum, {1, 5}, {2, 0}), 2.0);
}

TEST(ExpressionTest, RecognisesBinaryOperations) {
  Expression e = Expression::Binary(kSubtract, kS32);
  EXPECT_EQ(e.AsBinaryOp(), kSubtract);
  std::swap(e.terms[0], e.terms[1]);
  EXPECT_EQ(e.AsBinaryOp(), std::nullopt);
  e.terms[2].op = kAdd;
  EXPECT_EQ(e.AsBinaryOp(), kAdd);
  EXPECT_EQ(
      e.ToString(),
      "%0 = s32 input(1); %1 = s32 input(0); %2 = s32 add(%0, %1); return %2");
}

TEST(ExpressionTest, RefusesDamagedTerms) {
  const auto validate = [](const Term& term,
                           std::optional<int> rank = std::nullopt) {
    Expression e = Expression::Binary(kAdd, kF32);
    e.Add(term);
    return e.Validate({kF32, kF32}, rank);
  };
  EXPECT_OK(validate({kRowSum, kF32, {2, -1, -1}}, 1));
  EXPECT_THAT(validate({kRowSum, kF32, {2, -1, -1}}),
              FailsWith("term 3: row-sum is allowed only in a fusion"));
  EXPECT_THAT(validate({static_cast<ScalarOp>(200)}),
              FailsWith("unknown operation 200"));
  EXPECT_THAT(validate({kConvert, static_cast<ElementType>(99)}),
              FailsWith("unknown type 99"));
  EXPECT_THAT(validate({kAbs, kF32, {3, -1, -1}}),
              FailsWith("not an earlier term"));
  EXPECT_THAT(validate({kAbs, kF32, {0, 7, -1}}), FailsWith("takes only 1"));
  EXPECT_THAT(validate({kAbs, kF64, {0, -1, -1}}),
              FailsWith("gives f32, not f64"));
  EXPECT_THAT(validate({kAnd, kF32, {0, 1, -1}}),
              FailsWith("does not take f32"));
  EXPECT_THAT(validate({kSelect, kF32, {0, 1, 2}}), FailsWith("by a pred"));
  EXPECT_THAT(validate({kBitcast, kS64, {0, -1, -1}}),
              FailsWith("changes the width"));
  EXPECT_THAT(validate({kReducePrecision, kF32, {0, -1, -1}}),
              FailsWith("0 exponent bits"));
  EXPECT_THAT(validate({.op = kInput, .index = 2}), FailsWith("no input 2"));
  EXPECT_THAT(validate({.op = kIota, .type = kS32, .index = 1}, 1),
              FailsWith("no dimension 1"));
  EXPECT_THAT(validate({.op = kConstant, .type = kS8}),
              FailsWith("gives f32, not s8"));
  EXPECT_THAT((Expression{{}, {0}}).Validate({}), FailsWith("result 0"));
}

}  // namespace
}  // namespace thunkrt::testing
