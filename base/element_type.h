#ifndef THUNKRT_BASE_ELEMENT_TYPE_H_
#define THUNKRT_BASE_ELEMENT_TYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace thunkrt {

// A pred is a byte, true unless 0, and always written as 0 or 1. An s4 or u4
// fills a byte, as in NumPy: only the low four bits are read.
// The values are part of the file format and the C ABI: only append.
enum class ElementType : uint8_t {
  kPred,
  kS4,
  kS8,
  kS16,
  kS32,
  kS64,
  kU4,
  kU8,
  kU16,
  kU32,
  kU64,
  kF8E4M3FN,
  kF8E5M2,
  kF16,
  kBF16,
  kF32,
  kF64,
  kC64,
  kC128,
};
inline constexpr int kNumElementTypes =
    static_cast<int>(ElementType::kC128) + 1;

constexpr bool IsSignedInteger(ElementType type) {
  return type >= ElementType::kS4 && type <= ElementType::kS64;
}
constexpr bool IsUnsignedInteger(ElementType type) {
  return type >= ElementType::kU4 && type <= ElementType::kU64;
}
constexpr bool IsInteger(ElementType type) {
  return IsSignedInteger(type) || IsUnsignedInteger(type);
}
constexpr bool IsFloat(ElementType type) {
  return type >= ElementType::kF8E4M3FN && type <= ElementType::kF64;
}
constexpr bool IsComplex(ElementType type) {
  return type == ElementType::kC64 || type == ElementType::kC128;
}

constexpr int64_t ByteWidth(ElementType type) {
  constexpr uint8_t kBytes[kNumElementTypes] = {1, 1, 1, 2, 4, 8, 1, 1, 2, 4,
                                                8, 1, 1, 2, 2, 4, 8, 8, 16};
  return kBytes[static_cast<int>(type)];
}

// The bits that carry the value: 1 for pred, 4 for s4 and u4.
constexpr int BitWidth(ElementType type) {
  if (type == ElementType::kPred) return 1;
  if (type == ElementType::kS4 || type == ElementType::kU4) return 4;
  return static_cast<int>(8 * ByteWidth(type));
}

// The type of a complex number's parts; any other type is its own.
constexpr ElementType RealType(ElementType type) {
  if (type == ElementType::kC64) return ElementType::kF32;
  return type == ElementType::kC128 ? ElementType::kF64 : type;
}

// HLO's spelling: "pred", "f32", "f8e4m3fn".
std::string_view ElementTypeName(ElementType type);
std::optional<ElementType> ParseElementType(std::string_view name);

}  // namespace thunkrt

#endif  // THUNKRT_BASE_ELEMENT_TYPE_H_
