// The special functions for which jaxlib has custom calls.

#include <array>
#include <cmath>
#include <numbers>

#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using enum ScalarOp;

// From here on the series below are as exact as an f64.
constexpr int kSeriesStart = 8;

Value Inverse(Builder& b, Value x) {
  return b.Binary(kDivide, b.Constant(x->type(), 1), x);
}

// In the square of `x`, from the highest power down.
Value EvenPolynomial(Builder& b, absl::Span<const double> coefficients,
                     Value x) {
  const Value square = b.Binary(kMultiply, x, x);
  Value sum = b.Constant(x->type(), 0);
  for (const double coefficient : coefficients) {
    sum = b.Binary(kAdd, b.Binary(kMultiply, sum, square), coefficient);
  }
  return sum;
}

// pi x, less the nearest multiple of pi, without the error of a large product.
Value ReducedAngle(Builder& b, Value x) {
  return b.Binary(kMultiply, b.Binary(kSubtract, x, b.Unary(kRoundToEven, x)),
                  std::numbers::pi);
}

// log(gamma(x)) by Stirling's series.
Value Stirling(Builder& b, Value x) {
  constexpr std::array kCoefficients = {
      1.0 / 156,  -691.0 / 360360, 1.0 / 1188, -1.0 / 1680,
      1.0 / 1260, -1.0 / 360,      1.0 / 12};
  const Value inverse = Inverse(b, x);
  const Value series = EvenPolynomial(b, kCoefficients, inverse);
  const Value leading = b.Binary(kMultiply, b.Binary(kSubtract, x, 0.5),
                                 b.Binary(kSubtract, b.Unary(kLog, x), 1));
  return b.Binary(
      kAdd, b.Binary(kAdd, leading, (std::log(2 * std::numbers::pi) - 1) / 2),
      b.Binary(kMultiply, series, inverse));
}

// For x >= 0. A small x is first raised, by gamma(x + 1) = x gamma(x).
Value LogGammaOfPositive(Builder& b, Value x) {
  Value rising = x;
  for (int i = 1; i < kSeriesStart; ++i) {
    rising = b.Binary(kMultiply, rising, b.Binary(kAdd, x, i));
  }
  const Value small = b.Binary(kLess, x, kSeriesStart);
  const Value series =
      Stirling(b, b.Select(small, b.Binary(kAdd, x, kSeriesStart), x));
  return b.Select(small, b.Binary(kSubtract, series, b.Unary(kLog, rising)),
                  series);
}

// log|gamma(x)|, in f64 because the terms cancel near its zeros at 1 and 2.
Values LogGamma(Site& site) {
  if (!IsFloat(site.inputs[0]->type())) return site.Fail("lgamma takes floats");
  Builder& b = site.builder;
  const Value x = b.Convert(site.inputs[0], ElementType::kF64);
  const Value size = b.Unary(kAbs, x);
  const Value direct = LogGammaOfPositive(b, size);

  // |gamma(x) gamma(-x)| = pi / |x sin(pi x)|.
  const Value sine = b.Unary(kSin, ReducedAngle(b, x));
  const Value logs =
      b.Binary(kAdd, b.Unary(kLog, size), b.Unary(kLog, b.Unary(kAbs, sine)));
  const Value reflected =
      b.Binary(kSubtract, b.Constant(x->type(), std::log(std::numbers::pi)),
               b.Binary(kAdd, logs, direct));

  Value result = b.Select(b.Binary(kLess, x, 0.0), reflected, direct);
  result = b.Select(b.Binary(kEqual, size, INFINITY), size, result);
  const Value at_zero =
      b.Binary(kOr, b.Binary(kEqual, x, 1), b.Binary(kEqual, x, 2));
  return {b.Convert(b.Select(at_zero, b.Constant(x->type(), 0), result),
                    site.inputs[0]->type())};
}

// For x >= 0: the derivative of Stirling's series, at a raised x.
Value DigammaOfPositive(Builder& b, Value x) {
  constexpr std::array kCoefficients = {
      1.0 / 12,  -691.0 / 32760, 1.0 / 132, -1.0 / 240,
      1.0 / 252, -1.0 / 120,     1.0 / 12,  0.0};
  const Value raised = b.Binary(kAdd, x, kSeriesStart);
  const Value inverse = Inverse(b, raised);
  Value sum = b.Binary(kAdd, EvenPolynomial(b, kCoefficients, inverse),
                       b.Binary(kMultiply, inverse, 0.5));
  for (int i = kSeriesStart - 1; i >= 0; --i) {
    sum = b.Binary(kAdd, sum, Inverse(b, i == 0 ? x : b.Binary(kAdd, x, i)));
  }
  return b.Binary(kSubtract, b.Unary(kLog, raised), sum);
}

Values Digamma(Site& site) {
  if (!IsFloat(site.inputs[0]->type()))
    return site.Fail("digamma takes floats");
  Builder& b = site.builder;
  const Value x = b.Convert(site.inputs[0], ElementType::kF64);
  // digamma(x) = digamma(1 - x) - pi / tan(pi x), with poles at the integers.
  const Value negative = b.Binary(kLess, x, 0.0);
  const Value mirrored = b.Binary(kAdd, b.Unary(kNegate, x), 1);
  const Value direct = DigammaOfPositive(b, b.Select(negative, mirrored, x));
  const Value angle = ReducedAngle(b, x);
  const Value tangent =
      b.Select(b.Binary(kEqual, angle, 0.0), b.Constant(x->type(), NAN),
               b.Unary(kTan, angle));
  const Value reflected =
      b.Binary(kSubtract, direct,
               b.Binary(kMultiply, Inverse(b, tangent), std::numbers::pi));
  return {
      b.Convert(b.Select(negative, reflected, direct), site.inputs[0]->type())};
}

}  // namespace

Rules SpecialFunctionTargets() {
  return {{"cpu_digamma_ffi", 1, Digamma}, {"cpu_lgamma_ffi", 1, LogGamma}};
}

}  // namespace thunkrt::hlo
