#include "base/element_type.h"

namespace thunkrt {
namespace {

constexpr std::string_view kNames[kNumElementTypes] = {
    "pred", "s4",  "s8",  "s16", "s32",      "s64",    "u4",
    "u8",   "u16", "u32", "u64", "f8e4m3fn", "f8e5m2", "f16",
    "bf16", "f32", "f64", "c64", "c128"};

}  // namespace

std::string_view ElementTypeName(ElementType type) {
  return kNames[static_cast<int>(type)];
}

std::optional<ElementType> ParseElementType(std::string_view name) {
  for (int i = 0; i < kNumElementTypes; ++i) {
    if (kNames[i] == name) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

}  // namespace thunkrt
