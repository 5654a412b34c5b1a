#include <utility>

#include "base/status.h"
#include "runtime/create_thunk.h"
#include "thunks/control_flow/control_flow_thunk.h"

namespace thunkrt {
namespace {

class ConditionalThunk final : public ControlFlowThunk {
 public:
  ConditionalThunk(ThunkSetup info, std::vector<ThunkSequence> branches,
                   double chance)
      : ControlFlowThunk(std::move(info), std::move(branches), chance) {}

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

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Conditional& spec) {
  std::vector<ThunkSequence> branches;
  for (const SequenceDef& branch : spec.branches) {
    ASSIGN_OR_RETURN(branches.emplace_back(),
                     CreateThunks(branch, info.settings));
  }
  const double chance = 1.0 / branches.size();
  return std::make_unique<ConditionalThunk>(std::move(info),
                                            std::move(branches), chance);
}

}  // namespace thunkrt
