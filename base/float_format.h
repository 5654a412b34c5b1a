#ifndef THUNKRT_BASE_FLOAT_FORMAT_H_
#define THUNKRT_BASE_FLOAT_FORMAT_H_

#include <cstdint>

#include "base/element_type.h"

namespace thunkrt {

// The bit fields of a floating-point type.
struct FloatFormat {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  // Without infinities the top exponent holds numbers, and all ones is NaN.
  bool has_infinity = true;

  // `type` must be a float.
  static constexpr FloatFormat Of(ElementType type) {
    switch (type) {
      case ElementType::kF8E4M3FN:
        return {4, 3, false};
      case ElementType::kF8E5M2:
        return {5, 2};
      case ElementType::kF16:
        return {5, 10};
      case ElementType::kBF16:
        return {8, 7};
      case ElementType::kF32:
        return {8, 23};
      default:
        return {11, 52};
    }
  }

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr uint64_t sign_mask() const {
    return uint64_t{1} << (exponent_bits + mantissa_bits);
  }
  constexpr uint64_t mantissa_mask() const {
    return (uint64_t{1} << mantissa_bits) - 1;
  }
  constexpr uint64_t exponent_mask() const {
    return sign_mask() - 1 - mantissa_mask();
  }
  constexpr uint64_t largest_finite() const {
    return has_infinity ? exponent_mask() - 1 : sign_mask() - 2;
  }

  // For formats narrower than f32. Encoding rounds once, to even, and overflows
  // to infinity, or to NaN if there is none.
  double Decode(uint64_t bits) const;
  uint64_t Encode(double value) const;

  // HLO's reduce-precision, for a format that has infinities.
  uint64_t ReducePrecision(uint64_t bits, int kept_exponent_bits,
                           int kept_mantissa_bits) const;
};

}  // namespace thunkrt

#endif  // THUNKRT_BASE_FLOAT_FORMAT_H_
