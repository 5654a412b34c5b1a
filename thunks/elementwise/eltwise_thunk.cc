// The elementwise thunks that oneDNN has too.

#include <memory>
#include <utility>
#include <vector>

#include "backends/choice.h"
#include "base/status.h"
#include "program/operand_checks.h"
#include "runtime/create_thunk.h"
#include "thunks/elementwise/copy_thunk.h"
#include "thunks/elementwise/fusion_thunk.h"

namespace thunkrt {
namespace {

class EltwiseThunk final : public Thunk, public generated::Unrollable {
 public:
  // `own` is the same thunk on our kernels.
  static absl::StatusOr<ThunkPtr> Create(ThunkSetup info, ScalarOp op,
                                         absl::StatusOr<ThunkPtr> own) {
    RETURN_IF_ERROR(own.status());
    return ThunkPtr(new EltwiseThunk(std::move(info), op, *std::move(own)));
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

  // oneDNN gets a small thunk only if it is asked for.
  int64_t unrolled_size() const override {
    return settings().backend == Backend::kOneDnn ? 0 : own().unrolled_size();
  }
  void Unroll(generated::ScalarWriter& writer) const override {
    own().Unroll(writer);
  }

 private:
  const Unrollable& own() const {
    return dynamic_cast<const Unrollable&>(*own_);
  }

  EltwiseThunk(ThunkSetup info, ScalarOp op, ThunkPtr own)
      : Thunk(std::move(info)), op_(op), own_(std::move(own)) {}

  const ScalarOp op_;
  const ThunkPtr own_;
  std::unique_ptr<ThunkPlan> plan_;
};

// The arguments of a fusion that is one operation on its inputs, or else none.
std::vector<Operand> LoneArguments(const spec::Fusion& spec,
                                   const ThunkInfo& info) {
  const auto& [terms, results] = spec.expression;
  if (spec.row_rank != 0 || results.size() != 1) return {};
  const Term& last = terms[results[0]];
  std::vector<Operand> arguments;
  for (int i = 0; i < Arity(last.op); ++i) {
    const Term& argument = terms[last.arguments[i]];
    if (argument.op != ScalarOp::kInput) return {};
    arguments.push_back(info.inputs[argument.index]);
  }
  return arguments;
}

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Eltwise& spec) {
  return EltwiseThunk::Create(
      info, spec.op,
      FusionThunk::Create(
          info, spec.AsFusion(ShapesOf(info.inputs), info.outputs[0].shape)));
}

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const spec::Reorder&) {
  const ElementType to = info.outputs[0].shape.type;
  // Converting also clears the spare bits of a type narrower than its byte.
  const bool keeps_bits = info.inputs[0].shape.type == to && BitWidth(to) >= 8;
  const spec::Fusion convert = spec::Eltwise{ScalarOp::kConvert}.AsFusion(
      ShapesOf(info.inputs), info.outputs[0].shape);
  return EltwiseThunk::Create(info, ScalarOp::kConvert,
                              keeps_bits ? CopyThunk::Create(info)
                                         : FusionThunk::Create(info, convert));
}

// These two are made where our kernels are the faster, so oneDNN gets them only
// if it is asked for.

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Fusion& spec) {
  ThunkSetup lone;
  if (info.settings.backend == Backend::kOneDnn) {
    lone = info;
    lone.inputs = LoneArguments(spec, info);
  }
  absl::StatusOr<ThunkPtr> own = FusionThunk::Create(std::move(info), spec);
  if (lone.inputs.empty()) return own;
  const auto& [terms, results] = spec.expression;
  return EltwiseThunk::Create(std::move(lone), terms[results[0]].op,
                              std::move(own));
}

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const spec::Copy&) {
  if (info.settings.backend != Backend::kOneDnn)
    return CopyThunk::Create(std::move(info));
  return EltwiseThunk::Create(info, ScalarOp::kConvert,
                              CopyThunk::Create(info));
}

}  // namespace thunkrt
