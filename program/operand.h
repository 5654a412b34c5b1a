#ifndef THUNKRT_PROGRAM_OPERAND_H_
#define THUNKRT_PROGRAM_OPERAND_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "program/fields.h"
#include "program/sizes/symbolic_shape.h"

namespace thunkrt {

// These structs come in two forms. In a definition their sizes may be formulas,
// and their members answer for all sizes; thunks get the form with numbers.

enum class AllocationKind : uint8_t {
  kParameter,  // The host's, read-only.
  kResult,     // The host's. An aliased one starts as its parameter.
  kConstant,   // The program's, read-only.
  kTemporary,  // Part of the context's arena.
};

// One block of memory that an entry point's thunks refer to.
template <typename S>
struct BasicAllocation {
  using Kind = AllocationKind;
  Kind kind = Kind::kTemporary;
  int32_t index = 0;  // Which parameter, result or constant.
  S size = 0;         // In bytes.
  friend THUNKRT_FIELDS(BasicAllocation, kind, index, size);
  bool operator==(const BasicAllocation&) const = default;
};
using Allocation = BasicAllocation<int64_t>;
using SymbolicAllocation = BasicAllocation<Size>;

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
template <typename S>
struct BasicSlice {
  int32_t allocation = 0;
  S offset = 0;
  S size = 0;

  S end() const { return offset + size; }
  // False only if they are known to be apart.
  bool Overlaps(const BasicSlice& other) const {
    return allocation == other.allocation && size != 0 && other.size != 0 &&
           !Always(offset >= other.end()) && !Always(other.offset >= end());
  }
  bool operator==(const BasicSlice&) const = default;
};
using Slice = BasicSlice<int64_t>;
using SymbolicSlice = BasicSlice<Size>;

// Moves an operand by clamp(index, 0, limit) * stride elements, where the index
// is an integer read when the thunk starts. This is how any thunk reads a
// dynamic slice or writes a dynamic update.
template <typename S>
struct BasicDynamicOffset {
  int32_t allocation = 0;  // Where the index is.
  S offset = 0;
  ElementType type = ElementType::kS32;
  S limit = 0;
  S stride = 0;

  BasicSlice<S> slice() const { return {allocation, offset, ByteWidth(type)}; }
  friend THUNKRT_FIELDS(BasicDynamicOffset, allocation, offset, type, limit,
                        stride);
  bool operator==(const BasicDynamicOffset&) const = default;
};
using DynamicOffset = BasicDynamicOffset<int64_t>;
using SymbolicDynamicOffset = BasicDynamicOffset<Size>;

// An array in an allocation. Its strides express any layout, and also
// transposes, slices, broadcasts (0) and reversals (negative).
template <typename S>
struct BasicOperand {
  int32_t allocation = 0;
  S offset = 0;  // Of the first element, in bytes.
  ShapeFor<S> shape;
  DimsFor<S> strides;  // In elements.
  std::vector<BasicDynamicOffset<S>> dynamic_offsets;
  friend THUNKRT_FIELDS(BasicOperand, allocation, offset, shape, strides,
                        dynamic_offsets);

  // A dense row-major operand.
  static BasicOperand Dense(int32_t allocation, S offset, ShapeFor<S> shape);

  // The smallest slice that holds every element at any dynamic offset. A
  // formula says nothing for sizes at which the operand is empty.
  BasicSlice<S> slice() const;
  // Dense and row-major; dimensions of size 1 may have any stride.
  bool IsDense() const;
  // True if each element has the same address in both.
  bool SameElementsAs(const BasicOperand& other) const;

  std::string ToString() const;
  bool operator==(const BasicOperand&) const = default;
};
using Operand = BasicOperand<int64_t>;
using SymbolicOperand = BasicOperand<Size>;

// True if the strides show that no two elements share an address.
bool HasDistinctElements(const Operand& operand);

Operand Fixed(const SymbolicOperand& operand);
SymbolicOperand Symbolic(const Operand& operand);
std::vector<Allocation> Fixed(
    const std::vector<SymbolicAllocation>& allocations);
std::vector<SymbolicAllocation> Symbolic(
    const std::vector<Allocation>& allocations);

// Checks shape, alignment and range without overflow. The members above may be
// called only on an operand that passes.
absl::Status ValidateOperand(const Operand& operand,
                             absl::Span<const Allocation> allocations);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_OPERAND_H_
