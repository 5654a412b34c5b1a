#include <memory>
#include <utility>

#include "backends/highway/attention/attention_spec.h"
#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

class AttentionThunk final : public Thunk {
 public:
  AttentionThunk(ThunkSetup setup, const op::Attention& op)
      : Thunk(std::move(setup)), spec_(info(), op) {}

  ThunkCost cost() const override {
    ThunkCost cost = Thunk::cost();
    cost.flops = 2 * spec_.multiply_adds();
    return WorkSplit::Cost(target().product_grain, cost,
                           outputs()[0].shape.num_elements(),
                           spec_.nanoseconds());
  }

  absl::Status Prepare(const PrepareParams& params) override {
    set_implementation("empty");
    if (outputs()[0].shape.num_elements() == 0) return absl::OkStatus();
    const auto plan = SuitsStreaming(spec_) ? attention::PlanStreaming
                                            : attention::PlanBlocks;
    ASSIGN_OR_RETURN(plan_, plan(spec_, params.num_threads()));
    set_implementation(plan_->implementation);
    set_scratch_bytes(plan_->scratch_bytes);
    set_task_scratch_bytes(plan_->task_scratch_bytes);
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    return plan_ ? plan_->Run(*this, params) : absl::OkStatus();
  }

 private:
  const attention::AttentionSpec spec_;
  std::unique_ptr<ThunkPlan> plan_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Attention& op) {
  return std::make_unique<AttentionThunk>(std::move(info), op);
}

}  // namespace thunkrt
