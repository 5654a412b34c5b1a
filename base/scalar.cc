#include "base/scalar.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/float_format.h"
#include "base/scalar_bits.h"

namespace thunkrt {
namespace {

using enum ElementType;

template <typename T>
T Read(const Scalar& scalar) {
  T value;
  std::memcpy(&value, scalar.data(), sizeof(T));
  return value;
}

// Keeps 53 bits and sets the last if any was lost, so that rounding the result
// to a narrower float gives what rounding `value` would.
double RoundToOdd(uint64_t value) {
  const int excess = std::bit_width(value) - 53;
  if (excess > 0 && (value & LowBits(excess)) != 0) {
    value = (value & ~LowBits(excess)) | (uint64_t{1} << excess);
  }
  return static_cast<double>(value);
}

Scalar FromInteger(ElementType type, uint64_t bits, bool negative) {
  if (type == kPred) return ScalarFromBits(type, bits != 0);
  if (IsInteger(type)) return ScalarFromBits(type, bits);
  const uint64_t magnitude = negative ? 0 - bits : bits;
  const double value = RealType(type) == kF64 ? static_cast<double>(magnitude)
                                              : RoundToOdd(magnitude);
  return Scalar::FromDouble(type, negative ? -value : value);
}

Scalar SaturateToInteger(ElementType type, double value) {
  if (std::isnan(value)) return ScalarFromBits(type, 0);
  const bool is_signed = IsSignedInteger(type);
  const double limit = std::ldexp(1.0, BitWidth(type) - (is_signed ? 1 : 0));
  if (value >= limit) return Scalar::Highest(type);
  if (value <= (is_signed ? -limit : 0)) return Scalar::Lowest(type);
  return ScalarFromBits(
      type, is_signed ? static_cast<uint64_t>(static_cast<int64_t>(value))
                      : static_cast<uint64_t>(value));
}

// The shortest text that reads back as the same f64, or else the same f32.
std::string FloatToString(ElementType type, double value) {
  char text[32];
  char* const end = text + sizeof(text);
  return {text, type == kF64
                    ? std::to_chars(text, end, value).ptr
                    : std::to_chars(text, end, static_cast<float>(value)).ptr};
}

}  // namespace

Scalar Scalar::FromDouble(ElementType type, double value) {
  if (type == kF32) {
    const float single = static_cast<float>(value);
    return Load(kF32, &single);
  }
  if (type == kF64) return Load(kF64, &value);
  if (type == kPred) return ScalarFromBits(type, value != 0);
  if (IsInteger(type)) return SaturateToInteger(type, value);
  if (IsComplex(type)) return FromComplex(type, value);
  return ScalarFromBits(type, FloatFormat::Of(type).Encode(value));
}

Scalar Scalar::FromInt(ElementType type, int64_t value) {
  return FromInteger(type, static_cast<uint64_t>(value), value < 0);
}

Scalar Scalar::FromComplex(ElementType type, std::complex<double> value) {
  if (type == kC128) return Load(kC128, &value);
  if (type == kC64) {
    const std::complex<float> single(value);
    return Load(kC64, &single);
  }
  if (type == kPred) return ScalarFromBits(type, value != 0.0);
  return FromDouble(type, value.real());
}

Scalar Scalar::ConvertTo(ElementType type) const {
  if (IsSignedInteger(type_)) return FromInt(type, AsInt());
  if (type_ == kPred || IsInteger(type_)) {
    return FromInteger(type, BitsOf(*this), /*negative=*/false);
  }
  if (type == type_) return *this;
  return IsComplex(type_) ? FromComplex(type, AsComplex())
                          : FromDouble(type, AsDouble());
}

double Scalar::AsDouble() const {
  if (RealType(type_) == kF32) return Read<float>(*this);
  if (RealType(type_) == kF64) return Read<double>(*this);
  if (IsFloat(type_)) return FloatFormat::Of(type_).Decode(BitsOf(*this));
  if (IsSignedInteger(type_)) return static_cast<double>(AsInt());
  return static_cast<double>(BitsOf(*this));
}

int64_t Scalar::AsInt() const {
  if (IsSignedInteger(type_)) return SignExtend(BitsOf(*this), BitWidth(type_));
  if (IsFloat(type_) || IsComplex(type_)) return ConvertTo(kS64).AsInt();
  return static_cast<int64_t>(BitsOf(*this));
}

std::complex<double> Scalar::AsComplex() const {
  if (type_ == kC64) return Read<std::complex<float>>(*this);
  if (type_ == kC128) return Read<std::complex<double>>(*this);
  return AsDouble();
}

Scalar Scalar::Lowest(ElementType type) {
  if (IsFloat(type) || IsComplex(type)) {
    return FromComplex(type, -Highest(type).AsComplex());
  }
  if (!IsSignedInteger(type)) return ScalarFromBits(type, 0);
  return ScalarFromBits(type, uint64_t{1} << (BitWidth(type) - 1));
}

Scalar Scalar::Highest(ElementType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (IsComplex(type)) return FromComplex(type, {kInfinity, kInfinity});
  if (IsFloat(type)) {
    const FloatFormat format = FloatFormat::Of(type);
    return ScalarFromBits(type, format.has_infinity ? format.exponent_mask()
                                                    : format.largest_finite());
  }
  return ScalarFromBits(
      type, LowBits(BitWidth(type) - (IsSignedInteger(type) ? 1 : 0)));
}

std::string Scalar::ToString() const {
  if (type_ == kPred) return BitsOf(*this) != 0 ? "true" : "false";
  if (IsSignedInteger(type_)) return absl::StrCat(AsInt());
  if (IsUnsignedInteger(type_)) return absl::StrCat(BitsOf(*this));
  if (IsFloat(type_)) return FloatToString(type_, AsDouble());
  return absl::StrCat("(", FloatToString(RealType(type_), AsComplex().real()),
                      ", ", FloatToString(RealType(type_), AsComplex().imag()),
                      ")");
}

}  // namespace thunkrt
