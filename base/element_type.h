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

// Whether `table` has `size` rows, each at the index of its enum `key`.
template <typename Table, typename Key>
constexpr bool IsIndexedBy(const Table& table, Key key, int size) {
  int index = 0;
  for (const auto& row : table) {
    if (static_cast<int>(row.*key) != index++) return false;
  }
  return index == size;
}

struct ElementTraits {
  enum Family : uint8_t { kPred, kSigned, kUnsigned, kFloat, kComplex };
  ElementType type;
  Family family;
  uint8_t bits;           // Those that carry the value.
  std::string_view name;  // HLO's spelling.
};

inline constexpr ElementTraits kElementTraits[] = {
    {ElementType::kPred, ElementTraits::kPred, 1, "pred"},
    {ElementType::kS4, ElementTraits::kSigned, 4, "s4"},
    {ElementType::kS8, ElementTraits::kSigned, 8, "s8"},
    {ElementType::kS16, ElementTraits::kSigned, 16, "s16"},
    {ElementType::kS32, ElementTraits::kSigned, 32, "s32"},
    {ElementType::kS64, ElementTraits::kSigned, 64, "s64"},
    {ElementType::kU4, ElementTraits::kUnsigned, 4, "u4"},
    {ElementType::kU8, ElementTraits::kUnsigned, 8, "u8"},
    {ElementType::kU16, ElementTraits::kUnsigned, 16, "u16"},
    {ElementType::kU32, ElementTraits::kUnsigned, 32, "u32"},
    {ElementType::kU64, ElementTraits::kUnsigned, 64, "u64"},
    {ElementType::kF8E4M3FN, ElementTraits::kFloat, 8, "f8e4m3fn"},
    {ElementType::kF8E5M2, ElementTraits::kFloat, 8, "f8e5m2"},
    {ElementType::kF16, ElementTraits::kFloat, 16, "f16"},
    {ElementType::kBF16, ElementTraits::kFloat, 16, "bf16"},
    {ElementType::kF32, ElementTraits::kFloat, 32, "f32"},
    {ElementType::kF64, ElementTraits::kFloat, 64, "f64"},
    {ElementType::kC64, ElementTraits::kComplex, 64, "c64"},
    {ElementType::kC128, ElementTraits::kComplex, 128, "c128"},
};
static_assert(IsIndexedBy(kElementTraits, &ElementTraits::type,
                          kNumElementTypes));

constexpr const ElementTraits& TraitsOf(ElementType type) {
  return kElementTraits[static_cast<int>(type)];
}
constexpr int BitWidth(ElementType type) { return TraitsOf(type).bits; }
constexpr int64_t ByteWidth(ElementType type) {
  return (BitWidth(type) + 7) / 8;
}

constexpr bool IsSignedInteger(ElementType type) {
  return TraitsOf(type).family == ElementTraits::kSigned;
}
constexpr bool IsUnsignedInteger(ElementType type) {
  return TraitsOf(type).family == ElementTraits::kUnsigned;
}
constexpr bool IsInteger(ElementType type) {
  return IsSignedInteger(type) || IsUnsignedInteger(type);
}
constexpr bool IsByte(ElementType type) {
  return type == ElementType::kS8 || type == ElementType::kU8;
}
constexpr bool IsFloat(ElementType type) {
  return TraitsOf(type).family == ElementTraits::kFloat;
}
constexpr bool IsComplex(ElementType type) {
  return type == ElementType::kC64 || type == ElementType::kC128;
}

// The type of a complex number's parts; any other type is its own.
constexpr ElementType RealType(ElementType type) {
  if (type == ElementType::kC64) return ElementType::kF32;
  return type == ElementType::kC128 ? ElementType::kF64 : type;
}

constexpr std::string_view ElementTypeName(ElementType type) {
  return static_cast<int>(type) < kNumElementTypes ? TraitsOf(type).name : "";
}
constexpr std::string_view EnumName(ElementType type) {
  return ElementTypeName(type);
}
constexpr std::optional<ElementType> ParseElementType(std::string_view name) {
  for (const ElementTraits& traits : kElementTraits) {
    if (traits.name == name) return traits.type;
  }
  return std::nullopt;
}

}  // namespace thunkrt

#endif  // THUNKRT_BASE_ELEMENT_TYPE_H_
