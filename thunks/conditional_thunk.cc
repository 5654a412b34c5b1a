#include "thunks/conditional_thunk.h"

#include <utility>

#include "thunks/checks.h"
#include "thunks/control_flow_thunk.h"

namespace thunkrt {
namespace {

class ConditionalThunk final : public ControlFlowThunk {
 public:
  ConditionalThunk(ThunkInfo info, std::vector<ThunkSequence> branches,
                   double chance)
      : ControlFlowThunk(std::move(info), std::move(branches), chance) {}

  std::string_view kind() const override { return "conditional"; }

  absl::Status Execute(const ExecuteParams& params) const override {
    const Operand& selector = inputs()[0];
    if (selector.shape.type == ElementType::kPred) {
      const bool holds = *params.Data<uint8_t>(selector) != 0;
      return params.RunSequence(*this, holds ? 0 : 1);
    }
    const int32_t index = *params.Data<int32_t>(selector);
    const int last = static_cast<int>(sequences().size()) - 1;
    return params.RunSequence(*this, index < 0 || index > last ? last : index);
  }
};

}  // namespace

absl::StatusOr<ThunkPtr> CreateConditionalThunk(
    ThunkInfo info, std::vector<ThunkSequence> branches) {
  RETURN_IF_ERROR(ExpectCounts(info, 1, 0));
  const Shape& selector = info.inputs[0].shape;
  const bool is_pred = selector.type == ElementType::kPred;
  if ((!is_pred && selector.type != ElementType::kS32) ||
      selector.num_elements() != 1) {
    return InvalidArgument("the selector must be a pred or s32 scalar, not ",
                           selector.ToString());
  }
  if (is_pred ? branches.size() != 2 : branches.empty()) {
    return InvalidArgument(selector.ToString(), " cannot select among ",
                           branches.size(), " branches");
  }
  const double chance = 1.0 / branches.size();
  return std::make_unique<ConditionalThunk>(std::move(info),
                                            std::move(branches), chance);
}

}  // namespace thunkrt
