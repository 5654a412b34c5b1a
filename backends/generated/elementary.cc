#include "backends/generated/elementary.h"

#include <limits>
#include <numbers>

#include "backends/highway/tile/math_constants.h"

namespace thunkrt::generated {
namespace {

using enum Op;

// tile/math-inl.h gives the reason for each step.
template <typename T>
class Math {
 public:
  explicit Math(Arithmetic& code)
      : code_(code), zero_(code.Constant(sizeof(T), 0)) {}

  Value Exp(Value x) {
    return ExpInRange(
        NotAbove(NotBelow(x, K::kExpUnderflows), K::kExpOverflows));
  }

  Value Expm1(Value x) {
    const auto [tag, r] = ReduceByLn2(
        NotAbove(NotBelow(x, K::kExpVanishes), K::kExpOverflows), kBias - 1);
    const Value half_scale = PowerOfTwo(tag);
    const Value half =
        MulAdd(half_scale, SmallExpm1(r), Sub(half_scale, Set(0.5)));
    const Value is_tiny = code_.Compare(Condition::kFloatLess, Abs(code_, x),
                                        Set(Limits::epsilon() / 4));
    return code_.Select(is_tiny, x, Add(half, half));
  }

  Value Tanh(Value x) {
    const Value size = NotAbove(Abs(code_, x), -K::kExpVanishes / 2);
    const auto [tag, r] = ReduceByLn2(Add(size, size), kBias);
    const Value scale = PowerOfTwo(tag);
    const Value expm1 = MulAdd(scale, SmallExpm1(r), Sub(scale, Set(1)));
    return WithSignOf(code_, Div(expm1, Add(expm1, Set(2))), x);
  }

  Value Logistic(Value x) {
    const Value small = ExpInRange(
        NotBelow(code_.Integer(kOr, x, SignBit(code_, x)), K::kExpUnderflows));
    return Div(IfNegative(x, small, Set(1)), Add(small, Set(1)));
  }

  Value Erf(Value x) {
    x = NotAbove(NotBelow(x, -K::kErfSaturates), K::kErfSaturates);
    const Value square = Mul(x, x);
    return Div(Mul(x, Polynomial(square, K::kErfAbove)),
               Polynomial(square, K::kErfBelow));
  }

  Value IsNotPositiveAndNormal(Value x) {
    const Value one = Set(Limits::min());
    return code_.Compare(Condition::kLess, code_.Integer(kAdd, x, one),
                         code_.Integer(kAdd, one, one));
  }

  Value Log(Value x) {
    const Value offset =
        code_.Integer(kSubtract, Set(1), Set(std::numbers::sqrt2 / 2));
    const Value biased = code_.Integer(
        kShiftRight, code_.Integer(kAdd, x, offset), kMantissaBits);
    const Value f = Sub(code_.Integer(kSubtract, code_.Integer(kAdd, x, Set(1)),
                                      PowerOfTwo(biased)),
                        Set(1));
    const Value e =
        Sub(code_.Integer(kOr, biased, Set(kRounder)), Set(kRounder + kBias));
    const Value s = Div(f, Add(f, Set(2)));
    const Value square = Mul(s, s);
    const Value log =
        NegMulAdd(s, NegMulAdd(square, Polynomial(square, K::kLog), f), f);
    return MulAdd(e, Set(K::kLn2[0]), MulAdd(e, Set(K::kLn2[1]), log));
  }

  Approximation Log1p(Value x) {
    const Value sum = Add(x, Set(1));
    const Value lost = Sub(x, Sub(sum, Set(1)));
    const Value log = Add(Log(sum), Div(lost, sum));
    return {WithSignOf(code_, Abs(code_, log), x), IsNotPositiveAndNormal(sum)};
  }

  Approximation Trigonometric(ScalarOp op, Value x) {
    const Value tag = MulAdd(x, Set(2 / std::numbers::pi), Set(kRounder));
    const Value n = Sub(tag, Set(kRounder));
    Value r = x;
    for (const T part : K::kHalfPi) r = NegMulAdd(n, Set(part), r);
    const Value square = Mul(r, r);
    const Value quarters =
        code_.Integer(kAdd, tag, uint64_t{op == ScalarOp::kCos});
    const Value odd = code_.Integer(kShiftLeft, quarters, kBits - 1);
    const Value sin = Mul(r, Polynomial(square, K::kSin));
    const Value cos = Polynomial(square, K::kCos);
    const Value is_large = code_.Compare(Condition::kFloatLess,
                                         Set(K::kLargestAngle), Abs(code_, x));
    if (op == ScalarOp::kTan) {
      const Value negated = code_.Integer(kXor, cos, SignBit(code_, x));
      return {Div(IfNegative(odd, negated, sin), IfNegative(odd, sin, cos)),
              is_large};
    }
    const Value sign =
        code_.Integer(kAnd, code_.Integer(kShiftLeft, quarters, kBits - 2),
                      SignBit(code_, x));
    return {code_.Integer(kXor, IfNegative(odd, cos, sin), sign), is_large};
  }

  Approximation Of(ScalarOp op, Value x) {
    switch (op) {
      case ScalarOp::kExp:
        return {Exp(x)};
      case ScalarOp::kExpm1:
        return {Expm1(x)};
      case ScalarOp::kTanh:
        return {Tanh(x)};
      case ScalarOp::kLogistic:
        return {Logistic(x)};
      case ScalarOp::kLog:
        return {Log(x), IsNotPositiveAndNormal(x)};
      case ScalarOp::kLog1p:
        return Log1p(x);
      case ScalarOp::kSin:
      case ScalarOp::kCos:
      case ScalarOp::kTan:
        return Trigonometric(op, x);
      default:
        return {};
    }
  }

 private:
  using K = tile::MathConstants<T>;
  using Limits = std::numeric_limits<T>;

  static constexpr uint64_t kBits = 8 * sizeof(T);
  static constexpr uint64_t kMantissaBits = Limits::digits - 1;
  static constexpr int kBias = Limits::max_exponent - 1;
  static constexpr T kRounder = T{1.5} * (uint64_t{1} << kMantissaBits);

  Value Set(T number) { return code_.FloatLike(zero_, number); }
  Value Add(Value a, Value b) { return code_.Float(kFloatAdd, a, b); }
  Value Sub(Value a, Value b) { return code_.Float(kFloatSubtract, a, b); }
  Value Mul(Value a, Value b) { return code_.Float(kFloatMultiply, a, b); }
  Value Div(Value a, Value b) { return code_.Float(kFloatDivide, a, b); }
  Value MulAdd(Value a, Value b, Value c) {
    return code_.Float(kMulAdd, a, b, c);
  }
  Value NegMulAdd(Value a, Value b, Value c) {
    return code_.Float(kNegMulAdd, a, b, c);
  }
  Value NotAbove(Value x, T bound) {
    return code_.Float(kLesser, Set(bound), x);
  }
  Value NotBelow(Value x, T bound) {
    return code_.Float(kGreater, Set(bound), x);
  }
  Value IfNegative(Value x, Value a, Value b) {
    return code_.Select(code_.Compare(Condition::kLess, x, zero_), a, b);
  }
  Value PowerOfTwo(Value exponent) {
    return code_.Integer(kShiftLeft, exponent, kMantissaBits);
  }

  template <size_t kCount>
  Value Polynomial(Value x, const T (&coefficients)[kCount]) {
    Value sum = Set(coefficients[kCount - 1]);
    for (size_t i = kCount - 1; i > 0; --i)
      sum = MulAdd(sum, x, Set(coefficients[i - 1]));
    return sum;
  }

  struct Reduced {
    Value tag;
    Value r;
  };
  Reduced ReduceByLn2(Value x, int bias) {
    const Value tag = MulAdd(x, Set(std::numbers::log2e), Set(kRounder + bias));
    const Value n = Sub(tag, Set(kRounder + bias));
    return {tag,
            NegMulAdd(n, Set(K::kLn2[1]), NegMulAdd(n, Set(K::kLn2[0]), x))};
  }

  Value SmallExpm1(Value r) {
    const Value polynomial = Polynomial(r, K::kExp);
    return MulAdd(Mul(r, r), polynomial, r);
  }

  Value ExpInRange(Value x) {
    const auto [tag, r] = ReduceByLn2(x, 2 * kBias);
    const Value small = SmallExpm1(r);
    const Value half = code_.Integer(kShiftRight, tag, uint64_t{1});
    const Value first = PowerOfTwo(half);
    return Mul(MulAdd(small, first, first),
               PowerOfTwo(code_.Integer(kSubtract, tag, half)));
  }

  Arithmetic& code_;
  const Value zero_;
};

Approximation Power(Arithmetic& code, Value x, Value y) {
  Math<double> wide(code);
  const Value log = wide.Log(code.Convert(kResizeFloat, 8, x));
  const Value power = wide.Exp(
      code.Float(kFloatMultiply, code.Convert(kResizeFloat, 8, y), log));
  return {code.Convert(kResizeFloat, 4, power),
          code.Integer(kOr, Math<float>(code).IsNotPositiveAndNormal(x),
                       code.Not(IsFinite(code, y)))};
}

}  // namespace

Approximation Approximate(Arithmetic& code, ScalarOp op, Value x, Value y) {
  if (code.WidthOf(x) == 8) return Math<double>(code).Of(op, x);
  if (op == ScalarOp::kPower) return Power(code, x, y);
  if (op == ScalarOp::kErf) return {Math<float>(code).Erf(x)};
  return Math<float>(code).Of(op, x);
}

Value SignBit(Arithmetic& code, Value like) {
  return code.FloatLike(like, -0.0);
}

Value Abs(Arithmetic& code, Value x) {
  return code.Integer(kAnd, x, code.Not(SignBit(code, x)));
}

Value WithSignOf(Arithmetic& code, Value magnitude, Value sign) {
  return code.Integer(kOr, magnitude,
                      code.Integer(kAnd, sign, SignBit(code, sign)));
}

Value IsFinite(Arithmetic& code, Value x) {
  return code.Compare(
      Condition::kFloatLess, Abs(code, x),
      code.FloatLike(x, std::numeric_limits<double>::infinity()));
}

}  // namespace thunkrt::generated
