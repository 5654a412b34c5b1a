#include "runtime/execute_params.h"

#include <algorithm>
#include <cstring>

namespace thunkrt {
namespace {

template <typename T>
T Load(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// An unsigned value too large for the result is given as the largest.
int64_t LoadIndex(ElementType type, const std::byte* address) {
  switch (type) {
    case ElementType::kS32:
      return Load<int32_t>(address);
    case ElementType::kS64:
      return Load<int64_t>(address);
    case ElementType::kU32:
      return Load<uint32_t>(address);
    case ElementType::kU64:
      return std::min<uint64_t>(Load<uint64_t>(address), INT64_MAX);
    case ElementType::kS16:
      return Load<int16_t>(address);
    case ElementType::kU16:
      return Load<uint16_t>(address);
    case ElementType::kS8:
      return Load<int8_t>(address);
    case ElementType::kS4:
      return ((Load<uint8_t>(address) & 15) ^ 8) - 8;
    case ElementType::kU4:
      return Load<uint8_t>(address) & 15;
    default:
      return Load<uint8_t>(address);
  }
}

}  // namespace

int64_t ExecuteParams::DynamicBytes(const Operand& operand) const {
  // An empty operand's strides are not bounded by its allocation.
  if (std::ranges::count(operand.shape.dims, 0) > 0) return 0;
  int64_t elements = 0;
  for (const DynamicOffset& dynamic : operand.dynamic_offsets) {
    const int64_t index = LoadIndex(
        dynamic.type, allocations[dynamic.allocation] + dynamic.offset);
    elements += std::clamp<int64_t>(index, 0, dynamic.limit) * dynamic.stride;
  }
  return elements * ByteWidth(operand.shape.type);
}

}  // namespace thunkrt
