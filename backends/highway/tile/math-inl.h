// Elementary functions of f32 and f64 vectors, for targets with a fused
// multiply-add. docs/numerics.md gives their errors. Compiled once for each
// target. generated/elementary.cc must give the same bits.

#if defined(THUNKRT_BACKENDS_HIGHWAY_TILE_MATH_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef THUNKRT_BACKENDS_HIGHWAY_TILE_MATH_INL_H_
#undef THUNKRT_BACKENDS_HIGHWAY_TILE_MATH_INL_H_
#else
#define THUNKRT_BACKENDS_HIGHWAY_TILE_MATH_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>

#include "backends/highway/tile/math_constants.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::tile::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename D>
class Math {
 public:
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  using Mask = hn::Mask<D>;

  static HWY_INLINE V Exp(V x) {
    return ExpInRange(
        NotAbove(NotBelow(x, K::kExpUnderflows), K::kExpOverflows));
  }

  static HWY_INLINE V Expm1(V x) {
    const auto [tag, r] = ReduceByLn2(
        NotAbove(NotBelow(x, K::kExpVanishes), K::kExpOverflows), kBias - 1);
    // Half the scale, since the scale itself may overflow.
    const V half_scale = PowerOfTwo(Bits(tag));
    const V half =
        hn::MulAdd(half_scale, SmallExpm1(r), hn::Sub(half_scale, Set(0.5)));
    // Halving would lose the last bit of a denormal.
    return hn::IfThenElse(hn::Lt(hn::Abs(x), Set(Limits::epsilon() / 4)), x,
                          hn::Add(half, half));
  }

  static HWY_INLINE V Tanh(V x) {
    const V size = NotAbove(hn::Abs(x), -K::kExpVanishes / 2);
    const auto [tag, r] = ReduceByLn2(hn::Add(size, size), kBias);
    const V scale = PowerOfTwo(Bits(tag));
    const V expm1 = hn::MulAdd(scale, SmallExpm1(r), hn::Sub(scale, Set(1)));
    return hn::CopySignToAbs(hn::Div(expm1, hn::Add(expm1, Set(2))), x);
  }

  static HWY_INLINE V Logistic(V x) {
    const V small =
        ExpInRange(NotBelow(hn::Or(x, hn::SignBit(D())), K::kExpUnderflows));
    return hn::Div(hn::IfNegativeThenElse(x, small, Set(1)),
                   hn::Add(small, Set(1)));
  }

  // For f32 only.
  static HWY_INLINE V Erf(V x) {
    x = NotAbove(NotBelow(x, -K::kErfSaturates), K::kErfSaturates);
    const V square = hn::Mul(x, x);
    return hn::Div(hn::Mul(x, Polynomial(square, K::kErfAbove)),
                   Polynomial(square, K::kErfBelow));
  }

  // Log and Log1p are right only where this is false of x, or of 1 + x. Adding
  // 1 to the exponent puts these below all others, as signed integers.
  static HWY_INLINE Mask IsNotPositiveAndNormal(V x) {
    const hn::RebindToSigned<D> d;
    const Unsigned one = Bits(Set(Limits::min()));
    return hn::RebindMask(
        D(), hn::Lt(hn::BitCast(d, Bits(x) + one), hn::BitCast(d, one + one)));
  }

  static HWY_INLINE V Log(V x) {
    // x = 2^e (1 + f), where 1 + f is within a factor of sqrt(2) of 1.
    const auto offset = Bits(x) - Bits(Set(std::numbers::sqrt2 / 2));
    const auto biased = hn::ShiftRight<kMantissaBits>(offset + Bits(Set(1)));
    const V f = hn::Sub(
        FromBits(Bits(x) + Bits(Set(1)) - hn::ShiftLeft<kMantissaBits>(biased)),
        Set(1));
    const V e = hn::Sub(FromBits(hn::Or(biased, Bits(Set(kRounder)))),
                        Set(kRounder + kBias));
    // log(1 + f) = 2 atanh(s) = f - s (f - s^2 P(s^2)).
    const V s = hn::Div(f, hn::Add(f, Set(2)));
    const V square = hn::Mul(s, s);
    const V log = hn::NegMulAdd(
        s, hn::NegMulAdd(square, Polynomial(square, K::kLog), f), f);
    return hn::MulAdd(e, Set(K::kLn2[0]), hn::MulAdd(e, Set(K::kLn2[1]), log));
  }

  static HWY_INLINE V Log1p(V x) {
    const V sum = hn::Add(x, Set(1));
    const V lost = hn::Sub(x, hn::Sub(sum, Set(1)));
    return hn::CopySign(hn::Add(Log(sum), hn::Div(lost, sum)), x);
  }

  // Sin, Cos and Tan are right only where this is false.
  static HWY_INLINE Mask IsLargeAngle(V x) {
    return hn::Gt(hn::Abs(x), Set(K::kLargestAngle));
  }
  static HWY_INLINE V Sin(V x) { return SinAfterQuarters<0>(x); }
  static HWY_INLINE V Cos(V x) { return SinAfterQuarters<1>(x); }
  static HWY_INLINE V Tan(V x) {
    const auto [odd, quarters, sin, cos] = ReduceAngle<0>(x);
    return hn::Div(hn::IfNegativeThenElse(odd, hn::Neg(cos), sin),
                   hn::IfNegativeThenElse(odd, sin, cos));
  }

 private:
  using K = MathConstants<T>;
  using Limits = std::numeric_limits<T>;
  using Unsigned = hn::Vec<hn::RebindToUnsigned<D>>;

  static constexpr int kBits = 8 * sizeof(T);
  static constexpr int kMantissaBits = Limits::digits - 1;
  static constexpr int kBias = Limits::max_exponent - 1;
  // Adding this rounds to an integer, and leaves that in the low bits.
  static constexpr T kRounder = T{1.5} * (uint64_t{1} << kMantissaBits);

  static HWY_INLINE V Set(T value) { return hn::Set(D(), value); }
  static HWY_INLINE Unsigned Bits(V x) {
    return hn::BitCast(hn::RebindToUnsigned<D>(), x);
  }
  static HWY_INLINE V FromBits(Unsigned bits) { return hn::BitCast(D(), bits); }
  // The biased exponent is in the low bits.
  static HWY_INLINE V PowerOfTwo(Unsigned exponent) {
    return FromBits(hn::ShiftLeft<kMantissaBits>(exponent));
  }

  // Both keep NaN, as x86 does for the second operand.
  static HWY_INLINE V NotAbove(V x, T bound) {
    if constexpr (HWY_ARCH_X86) return hn::Min(Set(bound), x);
    return hn::IfThenElse(hn::Gt(x, Set(bound)), Set(bound), x);
  }
  static HWY_INLINE V NotBelow(V x, T bound) {
    if constexpr (HWY_ARCH_X86) return hn::Max(Set(bound), x);
    return hn::IfThenElse(hn::Lt(x, Set(bound)), Set(bound), x);
  }

  template <size_t kCount>
  static HWY_INLINE V Polynomial(V x, const T (&coefficients)[kCount]) {
    V sum = Set(coefficients[kCount - 1]);
    HWY_UNROLL(16)
    for (size_t i = kCount - 1; i > 0; --i)
      sum = hn::MulAdd(sum, x, Set(coefficients[i - 1]));
    return sum;
  }

  // x = n ln 2 + r, where the low bits of `tag` hold n + bias.
  struct Reduced {
    V tag;
    V r;
  };
  static HWY_INLINE Reduced ReduceByLn2(V x, int bias) {
    const V tag = hn::MulAdd(x, Set(std::numbers::log2e), Set(kRounder + bias));
    const V n = hn::Sub(tag, Set(kRounder + bias));
    return {tag, hn::NegMulAdd(n, Set(K::kLn2[1]),
                               hn::NegMulAdd(n, Set(K::kLn2[0]), x))};
  }

  static HWY_INLINE V SmallExpm1(V r) {
    return hn::MulAdd(hn::Mul(r, r), Polynomial(r, K::kExp), r);
  }

  // Scales in two halves, so that the result may be denormal or overflow.
  static HWY_INLINE V ExpInRange(V x) {
    const auto [tag, r] = ReduceByLn2(x, 2 * kBias);
    const Unsigned half = hn::ShiftRight<1>(Bits(tag));
    const V first = PowerOfTwo(half);
    return hn::Mul(hn::MulAdd(SmallExpm1(r), first, first),
                   PowerOfTwo(Bits(tag) - half));
  }

  // x is some quarter turns and a rest, of which these are the functions.
  struct Angle {
    V odd;  // Negative for an odd number of quarters.
    Unsigned quarters;
    V sin;
    V cos;
  };
  template <int kExtraQuarters>
  static HWY_INLINE Angle ReduceAngle(V x) {
    const V tag = hn::MulAdd(x, Set(2 / std::numbers::pi), Set(kRounder));
    const V n = hn::Sub(tag, Set(kRounder));
    V r = hn::NegMulAdd(n, Set(K::kHalfPi[0]), x);
    r = hn::NegMulAdd(n, Set(K::kHalfPi[1]), r);
    r = hn::NegMulAdd(n, Set(K::kHalfPi[2]), r);
    const V square = hn::Mul(r, r);
    const Unsigned quarters =
        Bits(tag) + hn::Set(hn::RebindToUnsigned<D>(), kExtraQuarters);
    return {FromBits(hn::ShiftLeft<kBits - 1>(quarters)), quarters,
            hn::Mul(r, Polynomial(square, K::kSin)),
            Polynomial(square, K::kCos)};
  }

  template <int kExtraQuarters>
  static HWY_INLINE V SinAfterQuarters(V x) {
    const auto [odd, quarters, sin, cos] = ReduceAngle<kExtraQuarters>(x);
    const V sign =
        hn::And(FromBits(hn::ShiftLeft<kBits - 2>(quarters)), hn::SignBit(D()));
    return hn::Xor(hn::IfNegativeThenElse(odd, cos, sin), sign);
  }
};

}  // namespace thunkrt::tile::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
