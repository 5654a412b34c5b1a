#include "compiler/lowering/buffers.h"

#include "compiler/lowering/views.h"

namespace thunkrt {

int32_t Buffers::Add(SymbolicAllocation allocation) {
  allocations_.push_back(allocation);
  has_free_sizes_ |= !allocation.size.is_fixed();
  return size() - 1;
}

SymbolicOperand Buffers::NewTemporary(const SymbolicShape& shape,
                                      const Layout& layout) {
  return {Add({Allocation::Kind::kTemporary, 0, shape.num_bytes()}), 0, shape,
          StridesOf(layout, shape.dims)};
}

SymbolicOperand Buffers::NewTemporary(const SymbolicShape& shape) {
  return NewTemporary(shape, Layout::RowMajor(shape.rank()));
}

SymbolicOperand Buffers::AddConstant(const Tensor& value) {
  const int64_t bytes = value.shape().num_bytes();
  const auto [known, is_new] =
      constant_buffers_.try_emplace({value.data(), bytes}, size());
  if (is_new) {
    Add({Allocation::Kind::kConstant, static_cast<int32_t>(constants_.size()),
         bytes});
    constants_.push_back(value);
  }
  return SymbolicOperand::Dense(known->second, 0, value.shape());
}

const std::byte* Buffers::ConstantData(const SymbolicOperand& operand) const {
  if (!Is(operand.allocation, Allocation::Kind::kConstant) ||
      !operand.dynamic_offsets.empty() || !operand.offset.is_fixed()) {
    return nullptr;
  }
  return ConstantOf(operand.allocation).data() + operand.offset.fixed();
}

bool Buffers::IsWhole(const SymbolicOperand& operand) const {
  return operand.allocation >= 0 && operand.offset == 0 &&
         operand.dynamic_offsets.empty() &&
         operand.shape.num_bytes() == allocations_[operand.allocation].size &&
         TransposeView(operand, MajorToMinor(operand)).IsDense();
}

}  // namespace thunkrt
