#ifndef THUNKRT_COMPILER_LOWERING_BUFFERS_H_
#define THUNKRT_COMPILER_LOWERING_BUFFERS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "program/program_def.h"

namespace thunkrt {

// Until AssignBuffers, each array has an allocation to itself, which lowering
// calls a buffer. These negative ones are not memory.

// An operand whose elements are their own addresses: an iota, or a view of one.
inline constexpr int32_t kIotaBuffer = -1;
// The product of a matmul or convolution, as its epilogue reads it.
inline constexpr int32_t kProductBuffer = -2;
// What thunks with side effects all write.
inline constexpr int32_t kSideEffectBuffer = -3;

// The buffers of one entry point.
class Buffers {
 public:
  int32_t Add(SymbolicAllocation allocation);
  SymbolicOperand NewTemporary(const SymbolicShape& shape,
                               const Layout& layout);
  SymbolicOperand NewTemporary(const SymbolicShape& shape);
  SymbolicOperand AddConstant(const Tensor& value);

  int32_t size() const { return static_cast<int32_t>(allocations_.size()); }
  bool has_free_sizes() const { return has_free_sizes_; }
  const SymbolicAllocation& operator[](int32_t buffer) const {
    return allocations_[buffer];
  }
  bool Is(int32_t buffer, Allocation::Kind kind) const {
    return buffer >= 0 && allocations_[buffer].kind == kind;
  }
  const Tensor& ConstantOf(int32_t buffer) const {
    return constants_[allocations_[buffer].index];
  }
  // The operand's first element, if it is known now.
  const std::byte* ConstantData(const SymbolicOperand& operand) const;
  // True if the operand is all of its buffer, in any order of dimensions.
  bool IsWhole(const SymbolicOperand& operand) const;

  // A kept buffer is written even if nothing reads it.
  void Keep(int32_t buffer) { kept_.insert(buffer); }
  bool IsKept(int32_t buffer) const { return kept_.contains(buffer); }

 private:
  std::vector<SymbolicAllocation> allocations_;
  std::vector<Tensor> constants_;
  absl::flat_hash_map<std::pair<const std::byte*, int64_t>, int32_t>
      constant_buffers_;
  absl::flat_hash_set<int32_t> kept_;
  bool has_free_sizes_ = false;
};

// The buffers as one sequence sees them.
struct Scope {
  const Buffers& buffers;
  int32_t first_buffer = 0;  // Earlier ones belong to the sequences around it.
  bool in_loop = false;

  // True if nothing outside the sequence can see the buffer.
  bool IsLocal(int32_t buffer) const {
    return buffer >= first_buffer &&
           buffers.Is(buffer, Allocation::Kind::kTemporary) &&
           !buffers.IsKept(buffer);
  }
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_BUFFERS_H_
