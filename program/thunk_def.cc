#include "program/thunk_def.h"

#include <utility>

#include "base/status.h"
#include "program/operand_checks.h"

namespace thunkrt {
namespace {

template <typename Sequence, typename Spec>
std::vector<Sequence*> SequencesOf(Spec& spec) {
  if (auto* loop = std::get_if<spec::While>(&spec))
    return {&loop->condition, &loop->body};
  if (auto* call = std::get_if<spec::Call>(&spec)) return {&call->body};
  std::vector<Sequence*> branches;
  if (auto* conditional = std::get_if<spec::Conditional>(&spec)) {
    for (Sequence& branch : conditional->branches) branches.push_back(&branch);
  }
  return branches;
}

absl::Status ExpectCountedLoop(op::Inputs inputs, op::Inputs outputs,
                               Size trip_count, const SequenceDef& condition) {
  RETURN_IF_ERROR(ExpectCounts(inputs, outputs, 0, outputs.empty() ? 0 : 1));
  RETURN_IF_ERROR(
      Require(trip_count >= 0, "the trip count cannot be ", trip_count));
  if (!condition.empty()) {
    return InvalidArgument("a loop with a trip count has no condition");
  }
  if (outputs.empty()) return absl::OkStatus();
  const SymbolicShape& counter = outputs[0];
  const int bits = BitWidth(counter.type) - IsSignedInteger(counter.type);
  const Claim fits =
      bits >= 63 ? Claim(true) : trip_count <= int64_t{1} << bits;
  return Require(
      fits & (IsInteger(counter.type) && counter.num_elements() == 1),
      "the counter must be an integer scalar that holds ", trip_count,
      " values, not ", counter);
}

absl::Status ExpectPredicate(op::Inputs inputs, op::Inputs outputs) {
  RETURN_IF_ERROR(ExpectCounts(inputs, outputs, 1, 0));
  const SymbolicShape& shape = inputs[0];
  if (shape.type != ElementType::kPred || shape.num_elements() != 1) {
    return InvalidArgument("the condition must be a pred scalar, not ", shape);
  }
  return absl::OkStatus();
}

}  // namespace

bool spec::While::operator==(const While&) const = default;
bool spec::Conditional::operator==(const Conditional&) const = default;
bool spec::Call::operator==(const Call&) const = default;

absl::Status spec::While::VerifyShapes(op::Inputs inputs,
                                       op::Inputs outputs) const {
  return trip_count ? ExpectCountedLoop(inputs, outputs, *trip_count, condition)
                    : ExpectPredicate(inputs, outputs);
}

absl::Status spec::Conditional::VerifyShapes(op::Inputs inputs,
                                             op::Inputs outputs) const {
  RETURN_IF_ERROR(ExpectCounts(inputs, outputs, 1, 0));
  const SymbolicShape& selector = inputs[0];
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
  return absl::OkStatus();
}

absl::Status spec::Call::VerifyShapes(op::Inputs inputs, op::Inputs outputs) {
  return ExpectCounts(inputs, outputs, 0, 0);
}

absl::Span<const ThunkSpec> EveryKindOfThunk() {
  static const auto* const kKinds =
      []<typename... Kind>(std::variant<Kind...>*) {
        return new std::vector<ThunkSpec>{Kind()...};
      }(static_cast<ThunkSpec*>(nullptr));
  return *kKinds;
}

const op::Traits& TraitsOf(const ThunkSpec& spec) {
  return *std::visit([](const auto& kind) { return &kind.kTraits; }, spec);
}

ThunkDef::ThunkDef() = default;
ThunkDef::ThunkDef(SymbolicThunkInfo info, ThunkSpec spec)
    : info(std::move(info)), spec(std::move(spec)) {}
ThunkDef::ThunkDef(const ThunkDef&) = default;
ThunkDef::ThunkDef(ThunkDef&&) noexcept = default;
ThunkDef& ThunkDef::operator=(const ThunkDef&) = default;
ThunkDef& ThunkDef::operator=(ThunkDef&&) noexcept = default;
ThunkDef::~ThunkDef() = default;
bool ThunkDef::operator==(const ThunkDef&) const = default;

bool ThunkDef::has_side_effect() const {
  return std::visit([](const auto& kind) { return op::HasSideEffect(kind); },
                    spec);
}

std::vector<const SequenceDef*> ThunkDef::sequences() const {
  return SequencesOf<const SequenceDef>(spec);
}

std::vector<SequenceDef*> ThunkDef::sequences() {
  return SequencesOf<SequenceDef>(spec);
}

}  // namespace thunkrt
