#ifndef THUNKRT_BASE_SCALAR_H_
#define THUNKRT_BASE_SCALAR_H_

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "base/element_type.h"

namespace thunkrt {

// One element of any type, held as the bytes that an array would hold.
class Scalar {
 public:
  Scalar() = default;  // An f32 zero.

  static Scalar Load(ElementType type, const void* element) {
    Scalar scalar;
    scalar.type_ = type;
    std::memcpy(scalar.bytes_.data(), element, ByteWidth(type));
    return scalar;
  }
  void Store(void* element) const {
    std::memcpy(element, bytes_.data(), ByteWidth(type_));
  }

  // These convert as ScalarOp::kConvert does.
  static Scalar FromDouble(ElementType type, double value);
  static Scalar FromInt(ElementType type, int64_t value);
  static Scalar FromComplex(ElementType type, std::complex<double> value);
  Scalar ConvertTo(ElementType type) const;
  double AsDouble() const;
  int64_t AsInt() const;
  std::complex<double> AsComplex() const;

  // The identities of max and min: infinities where the type has them.
  static Scalar Lowest(ElementType type);
  static Scalar Highest(ElementType type);

  ElementType type() const { return type_; }
  const std::byte* data() const { return bytes_.data(); }
  std::string ToString() const;

  // Compares bits: a NaN equals itself, and -0 differs from +0.
  bool operator==(const Scalar&) const = default;

 private:
  alignas(8) std::array<std::byte, 16> bytes_{};
  ElementType type_ = ElementType::kF32;
};

}  // namespace thunkrt

#endif  // THUNKRT_BASE_SCALAR_H_
