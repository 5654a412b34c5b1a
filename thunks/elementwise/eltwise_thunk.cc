// The elementwise thunks that oneDNN has too.

#include <memory>
#include <utility>
#include <vector>

#include "backends/choice.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "thunks/elementwise/copy_thunk.h"
#include "thunks/elementwise/fusion_thunk.h"

namespace thunkrt {
namespace {

class EltwiseThunk final : public Thunk {
 public:
  // `own` computes `op` on our kernels.
  static absl::StatusOr<ThunkPtr> Create(ScalarOp op,
                                         absl::StatusOr<ThunkPtr> own) {
    RETURN_IF_ERROR(own.status());
    return ThunkPtr(new EltwiseThunk(op, *std::move(own)));
  }

  ThunkCost cost() const override { return own_->cost(); }

  absl::Status Prepare(const PrepareParams& params) override {
    const int threads = cost().splits ? params.num_threads() : 1;
    ASSIGN_OR_RETURN(plan_, PlanElementwise(op_, info(), threads));
    if (plan_ == nullptr) RETURN_IF_ERROR(own_->Prepare(params));
    set_implementation(plan_ ? plan_->implementation : own_->implementation());
    set_scratch_bytes(plan_ ? plan_->scratch_bytes : own_->scratch_bytes());
    set_task_scratch_bytes(own_->task_scratch_bytes());
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const override {
    return plan_ ? plan_->CreateState() : nullptr;
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    return plan_ ? plan_->Run(*this, params) : own_->Execute(params);
  }

 private:
  EltwiseThunk(ScalarOp op, ThunkPtr own)
      : Thunk(own->info()), op_(op), own_(std::move(own)) {}

  const ScalarOp op_;
  const ThunkPtr own_;
  std::unique_ptr<ThunkPlan> plan_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Eltwise& spec) {
  const spec::Fusion fusion = spec.AsFusion(info);
  return EltwiseThunk::Create(spec.op,
                              FusionThunk::Create(std::move(info), fusion));
}

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const spec::Reorder&) {
  const ElementType to = info.outputs[0].shape.type;
  // Converting also clears the spare bits of a type narrower than its byte.
  const bool keeps_bits = info.inputs[0].shape.type == to && BitWidth(to) >= 8;
  const spec::Fusion convert = spec::Eltwise{ScalarOp::kConvert}.AsFusion(info);
  return EltwiseThunk::Create(
      ScalarOp::kConvert, keeps_bits
                              ? CopyThunk::Create(std::move(info))
                              : FusionThunk::Create(std::move(info), convert));
}

// These two are made where our kernels are the faster, so oneDNN gets them only
// if it is asked for.

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Fusion& spec) {
  const std::vector<Term>& terms = spec.expression.terms;
  const bool offered = info.settings.backend == Backend::kOneDnn &&
                       !terms.empty() &&
                       Arity(terms.back().op) == info.inputs.size() &&
                       !info.inputs.empty() && info.outputs.size() == 1 &&
                       spec == spec::Eltwise{terms.back().op}.AsFusion(info);
  absl::StatusOr<ThunkPtr> own = FusionThunk::Create(std::move(info), spec);
  if (!offered) return own;
  return EltwiseThunk::Create(terms.back().op, std::move(own));
}

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const spec::Copy&) {
  const bool offered = info.settings.backend == Backend::kOneDnn;
  absl::StatusOr<ThunkPtr> own = CopyThunk::Create(std::move(info));
  if (!offered) return own;
  return EltwiseThunk::Create(ScalarOp::kConvert, std::move(own));
}

}  // namespace thunkrt
