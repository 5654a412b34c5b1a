#include "compiler/stablehlo/scope.h"

#include <utility>

namespace thunkrt::stablehlo {

size_t Scope::Add(hlo::Instruction instruction) {
  computation_.instructions.push_back(std::move(instruction));
  return computation_.instructions.size() - 1;
}

size_t Scope::AddParameter(hlo::Instruction instruction) {
  instruction.opcode = "parameter";
  instruction.parameter_number = std::ssize(computation_.parameters);
  return computation_.parameters.emplace_back(Add(std::move(instruction)));
}

bool Scope::Define(std::string_view name, std::vector<size_t> values) {
  return names_.emplace(name, std::move(values)).second;
}

std::optional<size_t> Scope::Find(std::string_view name, int64_t index) {
  if (const auto found = names_.find(name); found != names_.end()) {
    if (index < 0 || index >= std::ssize(found->second)) return std::nullopt;
    return found->second[index];
  }
  const std::optional<size_t> value =
      outer_ == nullptr ? std::nullopt : outer_->Find(name, index);
  if (!value) return std::nullopt;
  const hlo::Instruction& outside = (*outer_)[*value];
  if (outside.literal.empty()) return Capture(*value);
  if (!from_outer_.contains(*value)) {
    from_outer_[*value] = Add(outside);
    computation_.instructions.back().is_named = false;
  }
  return from_outer_[*value];
}

size_t Scope::Capture(size_t outer_value) {
  if (!from_outer_.contains(outer_value)) {
    const hlo::Instruction& outside = (*outer_)[outer_value];
    captured_.push_back(outer_value);
    ++computation_.num_captured;
    from_outer_[outer_value] = AddParameter({.name = outside.name,
                                             .line = outside.line,
                                             .type = outside.type,
                                             .is_named = false});
  }
  return from_outer_[outer_value];
}

}  // namespace thunkrt::stablehlo
