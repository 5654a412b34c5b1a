#include <utility>

#include "base/status.h"
#include "runtime/create_thunk.h"
#include "thunks/control_flow/control_flow_thunk.h"

namespace thunkrt {
namespace {

class ConditionalThunk final : public ControlFlowThunk {
 public:
  ConditionalThunk(ThunkSetup info, std::vector<Body> branches, double chance)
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

  int64_t unrolled_size() const override {
    int64_t size = 0;
    for (int i = 0; i < std::ssize(sequences()); ++i) size += SizeOf(i);
    return UnrolledSizeGiven(size);
  }

  void Unroll(generated::ScalarWriter& writer) const override {
    const int last = static_cast<int>(sequences().size()) - 1;
    // A known selector needs no jump, which would end the block.
    if (writer.BitsOf(writer.Read(writer.Locate(inputs()[0])))) {
      int branch = 0;
      while (branch < last && writer.BitsOf(Selects(writer, branch)) == 0)
        ++branch;
      return UnrollSequence(writer, branch);
    }
    const auto end = writer.NewLabel();
    for (int branch = 0; branch < last; ++branch) {
      if (sequences()[branch].empty()) {
        writer.JumpIf(Selects(writer, branch), end);
        continue;
      }
      const auto next = writer.NewLabel();
      writer.JumpIf(writer.Not(Selects(writer, branch)), next);
      UnrollSequence(writer, branch);
      writer.Jump(end);
      for (const ThunkPtr& thunk : sequences()[branch])
        writer.ForgetWrites(*thunk);
      writer.Bind(next);
    }
    UnrollSequence(writer, last);
    writer.Bind(end);
    for (const ThunkPtr& thunk : sequences()[last]) writer.ForgetWrites(*thunk);
  }

 private:
  generated::Value Selects(generated::ScalarWriter& writer, int branch) const {
    using enum generated::Condition;
    const generated::Value selector = writer.Read(writer.Locate(inputs()[0]));
    const bool is_pred = inputs()[0].shape.type == ElementType::kPred;
    return writer.Compare(is_pred && branch == 0 ? kNotEqual : kEqual, selector,
                          writer.Like(selector, is_pred ? 0 : branch));
  }
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const spec::Conditional& spec) {
  std::vector<Body> branches;
  for (const SequenceDef& branch : spec.branches) {
    ASSIGN_OR_RETURN(branches.emplace_back(),
                     Body::Create(branch, info.settings));
  }
  const double chance = 1.0 / branches.size();
  return std::make_unique<ConditionalThunk>(std::move(info),
                                            std::move(branches), chance);
}

}  // namespace thunkrt
