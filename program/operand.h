#ifndef THUNKRT_PROGRAM_OPERAND_H_
#define THUNKRT_PROGRAM_OPERAND_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "program/fields.h"

namespace thunkrt {

// One block of memory that an entry point's thunks refer to.
struct Allocation {
  enum class Kind : uint8_t {
    kParameter,  // The host's, read-only.
    kResult,     // The host's. An aliased one starts as its parameter.
    kConstant,   // The program's, read-only.
    kTemporary,  // Part of the context's arena.
  };
  Kind kind = Kind::kTemporary;
  int32_t index = 0;  // Which parameter, result or constant.
  int64_t size = 0;   // In bytes.
  friend THUNKRT_FIELDS(Allocation, kind, index, size);
  bool operator==(const Allocation&) const = default;
};

constexpr std::string_view EnumName(Allocation::Kind value) {
  switch (value) {
    case Allocation::Kind::kParameter:
      return "parameter";
    case Allocation::Kind::kResult:
      return "result";
    case Allocation::Kind::kConstant:
      return "constant";
    case Allocation::Kind::kTemporary:
      return "temporary";
  }
  return "";
}

// The bytes [offset, offset + size) of an allocation.
struct Slice {
  int32_t allocation = 0;
  int64_t offset = 0;
  int64_t size = 0;

  int64_t end() const { return offset + size; }
  bool Overlaps(const Slice& other) const {
    return allocation == other.allocation && size > 0 && other.size > 0 &&
           offset < other.end() && other.offset < end();
  }
  bool operator==(const Slice&) const = default;
};

// Moves an operand by clamp(index, 0, limit) * stride elements, where the index
// is an integer read when the thunk starts. This is how any thunk reads a
// dynamic slice or writes a dynamic update.
struct DynamicOffset {
  int32_t allocation = 0;  // Where the index is.
  int64_t offset = 0;
  ElementType type = ElementType::kS32;
  int64_t limit = 0;
  int64_t stride = 0;

  Slice slice() const { return {allocation, offset, ByteWidth(type)}; }
  friend THUNKRT_FIELDS(DynamicOffset, allocation, offset, type, limit, stride);
  bool operator==(const DynamicOffset&) const = default;
};

// An array in an allocation. Its strides express any layout, and also
// transposes, slices, broadcasts (0) and reversals (negative).
struct Operand {
  int32_t allocation = 0;
  int64_t offset = 0;  // Of the first element, in bytes.
  Shape shape;
  Dims strides;  // In elements.
  std::vector<DynamicOffset> dynamic_offsets;
  friend THUNKRT_FIELDS(Operand, allocation, offset, shape, strides,
                        dynamic_offsets);

  // A dense row-major operand.
  static Operand Dense(int32_t allocation, int64_t offset, Shape shape);

  // The smallest slice that holds every element at any dynamic offset.
  Slice slice() const;
  // Dense and row-major; dimensions of size 1 may have any stride.
  bool IsDense() const;
  // True if the strides show that no two elements share an address.
  bool HasDistinctElements() const;
  // True if each element has the same address in both.
  bool SameElementsAs(const Operand& other) const;

  std::string ToString() const;
  bool operator==(const Operand&) const = default;
};

// Checks shape, alignment and range without overflow. The members above may be
// called only on an operand that passes.
absl::Status ValidateOperand(const Operand& operand,
                             absl::Span<const Allocation> allocations);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_OPERAND_H_
