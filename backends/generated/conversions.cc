#include "backends/generated/conversions.h"

#include <cmath>

#include "base/scalar_bits.h"

namespace thunkrt::generated {
namespace {

using enum Op;
using enum ElementType;

// To s32, or for the narrow floats to f32, or for pred to a mask.
Value Widen(Arithmetic& code, Value x, ElementType from) {
  if (from == kPred)
    return code.Compare(Condition::kNotEqual, x, code.Like(x, 0));
  if (from == kBF16) return code.Integer(kShiftLeft, x, uint64_t{16});
  if (from == kF16) return code.Convert(kFromHalf, 4, x);
  if (IsFloat(from)) return kNone;
  if (!IsSignedInteger(from)) return x;
  const uint64_t spare = 32 - BitWidth(from);
  return code.Integer(kShiftRightSigned, code.Integer(kShiftLeft, x, spare),
                      spare);
}

Value WithoutNan(Arithmetic& code, Value x) {
  return code.Select(code.Compare(Condition::kUnordered, x, x),
                     code.FloatLike(x, 0), x);
}

Value Saturate(Arithmetic& code, Value x, int width) {
  const int bits = 8 * width - 1;
  const Value too_large = code.Compare(
      Condition::kFloatLessEqual, code.FloatLike(x, std::ldexp(1, bits)), x);
  return code.Select(too_large, code.Constant(width, LowBits(bits)),
                     code.Convert(kToInteger, width, WithoutNan(code, x)));
}

Value SaturateToByte(Arithmetic& code, Value x, ElementType to) {
  const double lowest = to == kS8 ? -128 : 0;
  if (to == kS8) x = WithoutNan(code, x);
  x = code.Float(kGreater, x,
                 code.FloatLike(x, lowest));  // NaN gives the bound.
  x = code.Float(kLesser, x, code.FloatLike(x, lowest + 255));
  x = code.Convert(kToInteger, 4, x);
  return to == kS8 ? code.Integer(kAnd, x, LowBits(8)) : x;
}

Value RoundToBfloat(Arithmetic& code, Value x) {
  constexpr uint64_t kDropped = 16, kQuiet = 0x400000;
  const Value odd =
      code.Integer(kAnd, code.Integer(kShiftRight, x, kDropped), uint64_t{1});
  const Value rounded =
      code.Integer(kAdd, code.Integer(kAdd, x, LowBits(kDropped - 1)), odd);
  const Value kept = code.Select(code.Compare(Condition::kUnordered, x, x),
                                 code.Integer(kOr, x, kQuiet), rounded);
  return code.Integer(kShiftRight, kept, kDropped);
}

Value Narrow(Arithmetic& code, Value x, ElementType from, ElementType to) {
  if (to == kBF16) return RoundToBfloat(code, x);
  if (to == kF16) return code.Convert(kToHalf, 4, x);
  if (IsFloat(to)) return kNone;
  if (from == kF32) return SaturateToByte(code, x, to);
  return code.Integer(kAnd, x, LowBits(to == kPred ? 1 : BitWidth(to)));
}

// Both halves convert exactly, so the sum rounds once.
Value FromUnsigned(Arithmetic& code, Value x, int width) {
  constexpr uint64_t kHalf = 16;
  const Value high =
      code.Convert(kToFloat, width, code.Integer(kShiftRight, x, kHalf));
  const Value low =
      code.Convert(kToFloat, width, code.Integer(kAnd, x, LowBits(kHalf)));
  return code.Float(kMulAdd, high, code.FloatLike(high, 1 << kHalf), low);
}

}  // namespace

Value Convert(Arithmetic& code, Value x, ElementType from, ElementType to) {
  const int width = ByteWidth(to);
  if (ByteWidth(from) < 4) {
    x = Widen(code, x, from);
    return IsInteger(from) && to == kF32 ? code.Convert(kToFloat, 4, x) : x;
  }
  if (width < 4) return Narrow(code, x, from, to);
  if (IsFloat(from)) {
    if (IsFloat(to)) return code.Convert(kResizeFloat, width, x);
    return IsSignedInteger(to) ? Saturate(code, x, width) : kNone;
  }
  if (IsFloat(to)) {
    if (IsSignedInteger(from)) return code.Convert(kToFloat, width, x);
    return from == kU32 ? FromUnsigned(code, x, width) : kNone;
  }
  if (width == 4) return code.Convert(kTruncate, 4, x);
  return code.Convert(from == kS32 ? kSignExtend : kZeroExtend, 8, x);
}

}  // namespace thunkrt::generated
