#include "backends/product.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/broadcast.h"
#include "base/status.h"
#include "base/tensor.h"
#include "runtime/scratch_layout.h"

namespace thunkrt {

Dims ByteStrides(const Operand& operand, int rank) {
  Dims strides(rank);
  const int missing = rank - operand.shape.rank();
  if (operand.shape.num_elements() == 0) return strides;
  for (int d = 0; d < operand.shape.rank(); ++d) {
    if (operand.shape.dims[d] == 1) continue;
    strides[missing + d] = operand.strides[d] * ByteWidth(operand.shape.type);
  }
  return strides;
}

Axes ProductSpec::ResultAxes() const {
  Axes axes;
  axes.reserve(shape.rank());
  for (const int64_t size : shape.dims) {
    axes.push_back({size, Dims(num_operands())});
  }
  for (int i = first_extra(); i < num_operands(); ++i) {
    const Dims strides = ByteStrides(operand(i), shape.rank());
    for (int d = 0; d < shape.rank(); ++d) axes[d].strides[i] = strides[d];
  }
  return axes;
}

Contraction ResultRows(const ProductSpec& product) {
  Contraction results;
  results.rows = product.ResultAxes();
  results.columns = results.rows.back();
  results.rows.pop_back();
  results.origin.resize(product.num_operands());
  return results;
}

int64_t ProductSpec::depth() const {
  if (!convolution) return operand(0).shape.dims.back();
  const DimsView kernel = operand(1).shape.dims;
  return Product(kernel.first(kernel.size() - 1));
}

ElementType ProductSpec::SumType() const {
  using enum ElementType;
  const ElementType types[] = {type(0), type(1), shape.type};
  const bool wide = std::ranges::any_of(
      types, [](ElementType t) { return RealType(t) == kF64; });
  if (IsComplex(shape.type)) return wide ? kC128 : kC64;
  if (block_size != 0) return kF32;
  if (IsFloat(shape.type)) return wide ? kF64 : kF32;
  return ByteWidth(shape.type) == 8 ? kS64 : kS32;
}

int64_t ProductSpec::table_bytes() const {
  return RoundUp(num_operands() * sizeof(std::byte*), kAlignment);
}

std::byte* const* LocateOperands(const Thunk& thunk,
                                 const ExecuteParams& params) {
  return const_cast<std::byte* const*>(OperandAddresses(thunk, params).inputs);
}

bool FlushesDenormals() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  return least == 0;
}

double MultiplyAddNanoseconds(const Target& target, double count,
                              ElementType sum_type) {
  double weight = static_cast<double>(ByteWidth(sum_type)) / sizeof(float);
  if (IsComplex(sum_type)) weight *= 2;
  if (sum_type == ElementType::kS32) weight = 0.6;  // Usually 8-bit pairs.
  if (sum_type == ElementType::kS64) weight = 8;
  return count * weight * target.costs.multiply_add;
}

}  // namespace thunkrt
