// The meaning of each scalar operation. Floats are computed in f64 and rounded
// once, which is exact for arithmetic and nearly so for the rest.

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <limits>
#include <utility>

#include "base/as_read.h"
#include "base/float_format.h"
#include "base/scalar_bits.h"
#include "program/expression.h"

namespace thunkrt {
namespace {

using enum ScalarOp;
using Complex = std::complex<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <typename T>
bool Compare(ScalarOp op, T a, T b) {
  switch (op) {
    case kEqual:
      return a == b;
    case kNotEqual:
      return a != b;
    case kLess:
      return a < b;
    case kLessEqual:
      return a <= b;
    case kGreater:
      return a > b;
    default:
      return a >= b;
  }
}

// Complex numbers are ordered by their real parts, then their imaginary ones.
bool CompareScalars(ScalarOp op, const Scalar& a, const Scalar& b) {
  if (IsSignedInteger(a.type())) return Compare(op, a.AsInt(), b.AsInt());
  if (IsFloat(a.type())) return Compare(op, a.AsDouble(), b.AsDouble());
  if (!IsComplex(a.type())) return Compare(op, BitsOf(a), BitsOf(b));
  const Complex x = a.AsComplex();
  const Complex y = b.AsComplex();
  return x.real() == y.real() ? Compare(op, x.imag(), y.imag())
                              : Compare(op, x.real(), y.real());
}

Scalar Extremum(ScalarOp op, const Scalar& a, const Scalar& b) {
  if (CompareScalars(kNotEqual, a, a)) return a;
  if (CompareScalars(kNotEqual, b, b)) return b;
  const bool a_is_less = IsFloat(a.type()) && CompareScalars(kEqual, a, b)
                             ? std::signbit(a.AsDouble())
                             : CompareScalars(kLess, a, b);
  return (a_is_less == (op == kMinimum) ? a : b).ConvertTo(a.type());
}

uint64_t IntegerPower(const Scalar& base, const Scalar& exponent) {
  uint64_t factor = BitsOf(base);
  uint64_t count = BitsOf(exponent);
  if (IsSignedInteger(base.type()) && exponent.AsInt() < 0 &&
      base.AsInt() != 1 && base.AsInt() != -1) {
    return 0;
  }
  uint64_t power = 1;
  for (; count != 0; count >>= 1, factor *= factor) {
    if ((count & 1) != 0) power *= factor;
  }
  return power;
}

// The quotient and the remainder.
std::pair<uint64_t, uint64_t> IntegerDivide(const Scalar& a, const Scalar& b) {
  const uint64_t x = BitsOf(a);
  const uint64_t y = BitsOf(b);
  if (y == 0) return {~uint64_t{0}, x};
  if (!IsSignedInteger(a.type())) return {x / y, x % y};
  if (b.AsInt() == -1) return {0 - x, 0};
  return {a.AsInt() / b.AsInt(), a.AsInt() % b.AsInt()};
}

// For integers and pred. The result is still to be wrapped.
uint64_t EvaluateInteger(ScalarOp op, const Scalar& a, const Scalar& b) {
  const uint64_t x = BitsOf(a);
  const uint64_t y = BitsOf(b);
  const uint64_t width = BitWidth(a.type());
  const bool negative = IsSignedInteger(a.type()) && a.AsInt() < 0;
  switch (op) {
    case kAbs:
      return negative ? 0 - x : x;
    case kNegate:
      return 0 - x;
    case kSign:
      return negative ? ~uint64_t{0} : x != 0;
    case kNot:
      return ~x;
    case kPopulationCount:
      return std::popcount(x);
    case kCountLeadingZeros:
      return width - std::bit_width(x);
    case kAdd:
      return a.type() == ElementType::kPred ? x | y : x + y;
    case kSubtract:
      return x - y;
    case kMultiply:
      return x * y;
    case kDivide:
      return IntegerDivide(a, b).first;
    case kRemainder:
      return IntegerDivide(a, b).second;
    case kPower:
      return IntegerPower(a, b);
    case kAnd:
      return x & y;
    case kOr:
      return x | y;
    case kShiftLeft:
      return y < width ? x << y : 0;
    case kShiftRightLogical:
      return y < width ? x >> y : 0;
    case kShiftRightArithmetic:
      return SignExtend(x, width) >> std::min(y, width - 1);
    default:
      return x ^ y;
  }
}

// The functions that the standard library has for real and complex alike.
template <typename T>
T EvaluateStandard(ScalarOp op, T x, T y) {
  switch (op) {
    case kSqrt:
      return std::sqrt(x);
    case kExp:
      return std::exp(x);
    case kLog:
      return std::log(x);
    case kSin:
      return std::sin(x);
    case kCos:
      return std::cos(x);
    case kTan:
      return std::tan(x);
    case kAsin:
      return std::asin(x);
    case kAcos:
      return std::acos(x);
    case kSinh:
      return std::sinh(x);
    case kCosh:
      return std::cosh(x);
    case kTanh:
      return std::tanh(x);
    case kAsinh:
      return std::asinh(x);
    case kAcosh:
      return std::acosh(x);
    case kAtanh:
      return std::atanh(x);
    case kAdd:
      return x + y;
    case kSubtract:
      return x - y;
    case kDivide:
      return x / y;
    case kNegate:
      return -x;
    case kImag:
      return std::imag(x);
    default:
      return std::real(x);
  }
}

double EvaluateReal(ScalarOp op, double x, double y) {
  switch (op) {
    case kSign:
      return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case kFloor:
      return std::floor(x);
    case kCeil:
      return std::ceil(x);
    case kRoundAwayFromZero:
      return std::round(x);
    case kRoundToEven:
      return std::nearbyint(x);
    case kIsFinite:
      return std::isfinite(x);
    case kRsqrt:
      return 1 / std::sqrt(x);
    case kCbrt:
      return std::cbrt(x);
    case kExpm1:
      return std::expm1(x);
    case kLog1p:
      return std::log1p(x);
    case kLogistic:
      return (x < 0 ? std::exp(x) : 1) / (1 + std::exp(-std::fabs(x)));
    case kErf:
      return std::erf(x);
    case kMultiply:
      return x * y;
    case kRemainder:
      return std::fmod(x, y);
    case kPower:
      return std::pow(x, y);
    case kAtan2:
      return std::atan2(x, y);
    default:
      return EvaluateStandard(op, x, y);
  }
}

Complex ComplexExpm1(Complex z) {
  if (z.imag() == 0) return {std::expm1(z.real()), z.imag()};
  if (!(std::fabs(z.real()) < 1)) return std::exp(z) - 1.0;
  const double half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex ComplexLog1p(Complex z) {
  const double x = z.real();
  const double y = z.imag();
  if (!(std::abs(z) < 0.5)) return std::log(Complex(1 + x, y));
  return {std::log1p(x * (2 + x) + y * y) / 2, std::atan2(y, 1 + x)};
}

Complex ComplexPower(Complex base, Complex exponent) {
  if (exponent == 0.0 || base == 1.0) return 1;
  if (base == 0.0) return exponent.real() > 0 ? 0 : Complex(kNaN, kNaN);
  if (base == kInfinity && exponent.imag() == 0) {
    return std::pow(kInfinity, exponent.real());
  }
  return std::exp(exponent * std::log(base));
}

Complex EvaluateComplex(ScalarOp op, Complex x, Complex y) {
  constexpr Complex kI(0, 1);
  switch (op) {
    case kAbs:
      return std::abs(x);
    case kSign:
      return x == 0.0 ? x : x / std::abs(x);
    case kRsqrt:
      return 1.0 / std::sqrt(x);
    case kCbrt:
      return std::polar(1.0, std::arg(x) / 3) * std::cbrt(std::abs(x));
    case kExpm1:
      return ComplexExpm1(x);
    case kLog1p:
      return ComplexLog1p(x);
    case kLogistic:
      return 1.0 / (1.0 + std::exp(-x));
    case kMultiply:  // As in XLA and NumPy, infinities are not recovered.
      return {x.real() * y.real() - x.imag() * y.imag(),
              x.real() * y.imag() + x.imag() * y.real()};
    case kPower:
      return ComplexPower(x, y);
    case kAtan2:
      return -kI * std::log((y + kI * x) / std::sqrt(x * x + y * y));
    default:
      return EvaluateStandard(op, x, y);
  }
}

Scalar ReducePrecision(const Term& term, const Scalar& value) {
  const FloatFormat format = FloatFormat::Of(value.type());
  if (!format.has_infinity) {
    return ReducePrecision(term, value.ConvertTo(ElementType::kF32))
        .ConvertTo(value.type());
  }
  return ScalarFromBits(
      value.type(), format.ReducePrecision(BitsOf(value), term.exponent_bits,
                                           term.mantissa_bits));
}

Scalar EvaluateFloat(const Term& term, const Scalar& a, const Scalar& b) {
  const uint64_t bits = BitsOf(a);
  const uint64_t sign = FloatFormat::Of(a.type()).sign_mask();
  switch (term.op) {
    case kAbs:
      return ScalarFromBits(term.type, bits & ~sign);
    case kNegate:
      return ScalarFromBits(term.type, bits ^ sign);
    case kTotalOrderKey:
      return ScalarFromBits(term.type,
                            (bits & sign) != 0 ? ~(bits ^ sign) : bits);
    case kReducePrecision:
      return ReducePrecision(term, a);
    case kComplex:
      return Scalar::FromComplex(term.type, {a.AsDouble(), b.AsDouble()});
    default:
      return Scalar::FromDouble(
          term.type,
          EvaluateReal(term.op, AsRead(a.AsDouble()), AsRead(b.AsDouble())));
  }
}

}  // namespace

Scalar EvaluateTerm(const Term& term, absl::Span<const Scalar> arguments) {
  const ScalarOp op = term.op;
  const Scalar& a = arguments.front();
  const Scalar& b = arguments[Arity(op) - 1];
  if (op == kConvert) return a.ConvertTo(term.type);
  if (op == kBitcast) {
    return term.type == ElementType::kC128
               ? a
               : ScalarFromBits(term.type, BitsOf(a));
  }
  if (op == kSelect)
    return arguments[BitsOf(a) != 0 ? 1 : 2].ConvertTo(term.type);
  if (op == kMaximum || op == kMinimum) return Extremum(op, a, b);
  if (IsComparison(op)) {
    return ScalarFromBits(term.type, CompareScalars(op, a, b));
  }
  if (IsFloat(a.type())) return EvaluateFloat(term, a, b);
  if (IsComplex(a.type())) {
    const auto read = [](Complex z) {
      return Complex(AsRead(z.real()), AsRead(z.imag()));
    };
    return Scalar::FromComplex(
        term.type,
        EvaluateComplex(op, read(a.AsComplex()), read(b.AsComplex())));
  }
  return ScalarFromBits(term.type, EvaluateInteger(op, a, b));
}

}  // namespace thunkrt
