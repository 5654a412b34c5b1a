#include "thunks/product/product.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/broadcast.h"
#include "base/status.h"
#include "base/tensor.h"
#include "thunks/checks.h"
#include "thunks/scratch_layout.h"

namespace thunkrt {
namespace {

// One AVX2 core: f32 multiply-adds, and reading operands from outside L2.
constexpr double kMultiplyAddsPerNanosecond = 42;
constexpr double kBytesPerNanosecond = 40;
constexpr double kNanosecondsPerEpilogueTerm = 0.04;  // For each element.
constexpr double kFixedNanoseconds = 30;
constexpr int64_t kTypicalVectorLanes = 8;

// Less work than this does not pay for handing it to another thread.
constexpr double kMinTaskNanoseconds = 2500;
// Longer work is cut finer, so that a thread that is held up can be helped.
constexpr double kBalancedTaskNanoseconds = 12'000;
constexpr double kMaxTasksPerThread = 16;

// The bytes of an operand, counting those that it broadcasts once.
double DistinctBytes(const Operand& operand) {
  auto bytes = static_cast<double>(ByteWidth(operand.shape.type));
  for (int d = 0; d < operand.shape.rank(); ++d) {
    if (operand.strides[d] != 0) bytes *= operand.shape.dims[d];
  }
  return bytes;
}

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

absl::Status CheckEpilogue(const ProductSpec& product) {
  const ThunkInfo& info = *product.info;
  std::vector<ElementType> types = {product.shape.type};
  for (int i = product.first_extra(); i < product.num_inputs(); ++i) {
    const Operand& extra = info.inputs[i];
    RETURN_IF_ERROR(Annotate(
        BroadcastStrides(extra.shape.dims, extra.strides, product.shape.dims)
            .status(),
        absl::StrCat("input ", i)));
    types.push_back(extra.shape.type);
  }
  std::vector<Shape> shapes = {product.shape};
  if (!product.epilogue.empty()) {
    RETURN_IF_ERROR(Annotate(product.epilogue.Validate(types), "the epilogue"));
    shapes.clear();
    for (const ElementType type : product.epilogue.ResultTypes()) {
      shapes.push_back({type, product.shape.dims});
    }
  }
  RETURN_IF_ERROR(ExpectOutputShapes(info, shapes));
  return ExpectNoOverlap(info, product.first_extra());
}

ProductThunk::ProductThunk(ThunkInfo info, ProductSpec product)
    : Thunk(std::move(info)), product_(std::move(product)) {
  product_.info = &this->info();
}

ThunkCost ProductThunk::EstimateCost(double depth, int64_t columns) const {
  const auto elements = static_cast<double>(product_.shape.num_elements());
  ThunkCost cost;
  cost.flops = 2 * elements * depth;
  for (int i = 0; i < product_.num_operands(); ++i) {
    cost.bytes += DistinctBytes(product_.operand(i));
  }
  const double idle_lanes =
      columns <= 1 ? 2.0
                   : 1.0 * RoundUp(columns, kTypicalVectorLanes) / columns;
  const double arithmetic =
      MultiplyAddNanoseconds(elements * depth * idle_lanes, product_.SumType());
  cost.nanoseconds =
      kFixedNanoseconds +
      std::max(arithmetic, cost.bytes / kBytesPerNanosecond) +
      elements * product_.epilogue.terms.size() * kNanosecondsPerEpilogueTerm;
  cost.splits = cost.nanoseconds >= 2 * kMinTaskNanoseconds;
  return cost;
}

absl::Status ProductThunk::Prepare(const PrepareParams& params) {
  if (product_.shape.num_elements() == 0) {
    set_implementation("empty");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(plan_, Plan(params));
  set_implementation(plan_->implementation);
  set_scratch_bytes(product_.table_bytes() + plan_->scratch_bytes);
  set_task_scratch_bytes(plan_->task_scratch_bytes);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<ThunkState>> ProductThunk::CreateState() const {
  if (plan_ == nullptr) return nullptr;
  return plan_->CreateState();
}

absl::Status ProductThunk::Execute(const ExecuteParams& params) const {
  if (plan_ == nullptr) return absl::OkStatus();
  return plan_->Run(*this, params, LocateOperands(*this, params));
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
