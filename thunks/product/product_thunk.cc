#include "thunks/product/product_thunk.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

// The bytes of an operand, counting those that it broadcasts once.
double DistinctBytes(const Operand& operand) {
  auto bytes = static_cast<double>(ByteWidth(operand.shape.type));
  for (int d = 0; d < operand.shape.rank(); ++d) {
    if (operand.strides[d] != 0) bytes *= operand.shape.dims[d];
  }
  return bytes;
}

}  // namespace

ProductThunk::ProductThunk(ThunkSetup info, ProductSpec product)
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
      columns <= 1 ? 2.0 : 1.0 * RoundUp(columns, target().f32_lanes) / columns;
  const double arithmetic = MultiplyAddNanoseconds(
      target(), elements * depth * idle_lanes, product_.SumType());
  const double terms = elements * product_.epilogue.terms.size();
  return WorkSplit::Cost(
      target().product_grain, cost, product_.shape.num_elements(),
      costs().call + std::max(arithmetic, cost.bytes * costs().streamed_byte) +
          terms * costs().fused_term);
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

}  // namespace thunkrt
