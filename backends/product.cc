#include "backends/product.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/broadcast.h"
#include "base/status.h"
#include "base/tensor.h"
#include "runtime/scratch_layout.h"

namespace thunkrt {
namespace {

// One AVX2 core: f32 multiply-adds, and reading operands from outside L2.
constexpr double kMultiplyAddsPerNanosecond = 42;

// Less work than this does not pay for handing it to another thread.
constexpr double kMinTaskNanoseconds = 2500;
// Longer work is cut finer, so that a thread that is held up can be helped.
constexpr double kBalancedTaskNanoseconds = 12'000;
constexpr double kMaxTasksPerThread = 16;

}  // namespace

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

gemm::Axes ProductSpec::ResultAxes() const {
  gemm::Axes axes;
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

double MultiplyAddNanoseconds(double count, ElementType sum_type) {
  double weight = static_cast<double>(ByteWidth(sum_type)) / sizeof(float);
  if (IsComplex(sum_type)) weight *= 2;
  if (sum_type == ElementType::kS32) weight = 0.6;  // Usually 8-bit pairs.
  if (sum_type == ElementType::kS64) weight = 8;
  return count * weight / kMultiplyAddsPerNanosecond;
}

int64_t WantedTasks(double nanoseconds, int num_threads) {
  const double worthwhile = std::max(1.0, nanoseconds / kMinTaskNanoseconds);
  if (num_threads == 1 || worthwhile < num_threads) {
    return static_cast<int64_t>(std::min<double>(worthwhile, num_threads));
  }
  const double each = nanoseconds / num_threads / kBalancedTaskNanoseconds;
  return num_threads *
         static_cast<int64_t>(std::clamp(each, 1.0, kMaxTasksPerThread));
}

}  // namespace thunkrt
