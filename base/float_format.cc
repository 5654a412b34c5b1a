#include "base/float_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace thunkrt {
namespace {

constexpr FloatFormat kDouble = FloatFormat::Of(ElementType::kF64);

// value / 2^shift, to the nearest and then to even, for a shift in [1, 63].
uint64_t ShiftRightRounding(uint64_t value, int shift) {
  const uint64_t half = uint64_t{1} << (shift - 1);
  return (value + half - 1 + ((value >> shift) & 1)) >> shift;
}

}  // namespace

double FloatFormat::Decode(uint64_t bits) const {
  const uint64_t magnitude = bits & (sign_mask() - 1);
  const uint64_t mantissa = bits & mantissa_mask();
  const int exponent = static_cast<int>(magnitude >> mantissa_bits);
  double value = 0;
  if (magnitude > largest_finite()) {
    value = mantissa == 0 ? std::numeric_limits<double>::infinity()
                          : std::numeric_limits<double>::quiet_NaN();
  } else {
    const uint64_t leading_one = exponent == 0 ? 0 : mantissa_mask() + 1;
    const uint64_t scale =
        std::max(exponent, 1) - bias() - mantissa_bits + kDouble.bias();
    value = static_cast<double>(leading_one | mantissa) *
            std::bit_cast<double>(scale << kDouble.mantissa_bits);
  }
  return (bits & sign_mask()) != 0 ? -value : value;
}

uint64_t FloatFormat::Encode(double value) const {
  const uint64_t sign = std::signbit(value) ? sign_mask() : 0;
  const uint64_t overflow = largest_finite() + 1;
  if (std::isnan(value)) return sign | overflow | (mantissa_mask() + 1) / 2;

  const uint64_t bits = std::bit_cast<uint64_t>(std::fabs(value));
  const int exponent =
      static_cast<int>(bits >> kDouble.mantissa_bits) - kDouble.bias() + bias();
  const int shift =
      kDouble.mantissa_bits - mantissa_bits + std::max(1 - exponent, 0);
  if (shift > 63) return sign;
  const uint64_t significand =
      (bits & kDouble.mantissa_mask()) + kDouble.mantissa_mask() + 1;
  // The leading one, and any carry from rounding, add to the exponent.
  const uint64_t magnitude =
      (static_cast<uint64_t>(std::max(exponent - 1, 0)) << mantissa_bits) +
      ShiftRightRounding(significand, shift);
  return sign | std::min(magnitude, overflow);
}

uint64_t FloatFormat::ReducePrecision(uint64_t bits, int kept_exponent_bits,
                                      int kept_mantissa_bits) const {
  const uint64_t sign = bits & sign_mask();
  uint64_t magnitude = bits & (sign_mask() - 1);
  if (magnitude > exponent_mask()) return bits;  // NaN.
  if (kept_mantissa_bits < mantissa_bits) {
    const int dropped = mantissa_bits - kept_mantissa_bits;
    magnitude = ShiftRightRounding(magnitude, dropped) << dropped;
  }
  if (kept_exponent_bits < exponent_bits) {
    const int kept_bias = (1 << (kept_exponent_bits - 1)) - 1;
    const int exponent = static_cast<int>(magnitude >> mantissa_bits) - bias();
    if (exponent > kept_bias) magnitude = exponent_mask();
    if (exponent <= -kept_bias) magnitude = 0;
  }
  return sign | magnitude;
}

}  // namespace thunkrt
