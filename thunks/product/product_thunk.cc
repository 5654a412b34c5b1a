// Matmul and convolution.

#include <algorithm>
#include <memory>
#include <utility>

#include "backends/choice.h"
#include "base/status.h"
#include "program/operand_checks.h"
#include "runtime/create_thunk.h"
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

class ProductThunk final : public Thunk {
 public:
  template <typename Op>
  ProductThunk(ThunkSetup setup, const spec::WithEpilogue<Op>& spec,
               const op::Matmul& matmul,
               std::optional<op::Convolution> convolution)
      : Thunk(std::move(setup)),
        product_{&info(),
                 Fixed(*spec.ProductShape(ShapesOf(inputs()))),
                 spec.epilogue,
                 matmul.block_size,
                 std::move(convolution),
                 matmul.paired,
                 matmul.rounds_lhs} {}

  ThunkCost cost() const override {
    const int64_t elements = product_.shape.num_elements();
    double multiply_adds = 1.0 * elements * product_.depth();
    if (product_.convolution) {  // The holes of a dilated input are skipped.
      for (const WindowDimension& window : product_.convolution->window) {
        multiply_adds /= window.base_dilation;
      }
    }
    ThunkCost cost{.flops = 2 * multiply_adds};
    for (int i = 0; i < product_.num_operands(); ++i) {
      cost.bytes += DistinctBytes(product_.operand(i));
    }
    const int64_t columns = product_.shape.dims.back() / product_.groups();
    const double idle_lanes =
        columns <= 1 ? 2.0
                     : 1.0 * RoundUp(columns, target().f32_lanes) / columns;
    const double arithmetic = MultiplyAddNanoseconds(
        target(), multiply_adds * idle_lanes, product_.SumType());
    const double terms = 1.0 * elements * product_.epilogue.terms.size();
    return WorkSplit::Cost(
        target().product_grain, cost, elements,
        costs().call + terms * costs().fused_term +
            std::max(arithmetic, cost.bytes * costs().streamed_byte));
  }

  absl::Status Prepare(const PrepareParams& params) override {
    set_implementation("empty");
    if (product_.shape.num_elements() == 0) {
      for (const Operand& input : inputs()) params.Forgo(input);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(plan_, PlanProduct(product_, params));
    set_implementation(plan_->implementation);
    set_scratch_bytes(product_.table_bytes() + plan_->scratch_bytes);
    set_task_scratch_bytes(plan_->task_scratch_bytes);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const override {
    return plan_ ? plan_->CreateState() : nullptr;
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    return plan_ ? plan_->Run(*this, params) : absl::OkStatus();
  }

 private:
  const ProductSpec product_;
  std::unique_ptr<ThunkPlan> plan_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Matmul& spec) {
  return std::make_unique<ProductThunk>(std::move(info), spec, spec.op,
                                        std::nullopt);
}

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Convolution& spec) {
  return std::make_unique<ProductThunk>(std::move(info), spec, op::Matmul(),
                                        spec.op);
}

}  // namespace thunkrt
