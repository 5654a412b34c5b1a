#include "program/sizes/size_space.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace thunkrt {
namespace {

using Kind = Formula::Kind;

// A longer atom is spelt once and then named, or texts could double in length
// with each operation.
constexpr size_t kMaxUnnamedLength = 100;

}  // namespace

Size SizeSpace::Declare(SizeVariable variable) {
  if (const std::optional<Size> known = Find(variable.name)) return *known;
  const std::string name = variable.name;
  if (const auto found = learnt_.find(name); found != learnt_.end()) {
    const Learnt& learnt = found->second;
    variable.least = std::max(variable.least, learnt.least);
    variable.most = std::min(variable.most, learnt.most);
    variable.reason = learnt.reason;
    if (const absl::StatusOr<Size> equal = Parse(learnt.formula);
        equal.ok() &&
        thunkrt::Assume((*equal >= variable.least) & (*equal <= variable.most),
                        name + " is out of range")) {
      return names_[name] = *equal;
    }
  }
  variable.typical =
      std::max(std::min(variable.typical, variable.most), variable.least);
  const bool is_fixed = variable.least == variable.most;
  if (is_fixed && variable.is_dimension()) return names_[name] = variable.least;
  variables_.push_back(variable);
  return names_[name] =
             Intern({.kind = Kind::kVariable,
                     .variable = static_cast<int32_t>(variables_.size()) - 1,
                     .text = QuotedName(name),
                     .bounds = {variable.least, variable.most},
                     .typical = variable.typical});
}

bool SizeSpace::Define(const std::string& name, Size size) {
  return names_.try_emplace(name, size).second;
}

std::optional<Size> SizeSpace::Find(std::string_view name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? std::nullopt : std::optional(found->second);
}

void SizeSpace::AddCondition(SizeCondition condition) {
  conditions_.push_back(std::move(condition));
}

Size SizeSpace::Intern(Formula formula) {
  formula.bounds = BoundsOf(formula);
  if (formula.bounds.low == formula.bounds.high &&
      formula.bounds.low == Saturated(formula.bounds.low)) {
    return Saturated(formula.bounds.low);
  }
  if (formula.kind != Kind::kVariable) formula.text = TextOf(formula);
  const std::lock_guard lock(mutex_);
  const Formula*& interned = by_text_[formula.text];
  if (interned != nullptr) return Size(*interned);
  formula.space = this;
  formula.id = static_cast<int32_t>(formulas_.size());
  if (formula.kind != Kind::kVariable) {
    formula.typical =
        formula.Evaluate([](const Formula& part) { return part.typical; });
  }
  if (!formula.arguments.empty() && formula.text.size() > kMaxUnnamedLength) {
    formula.definition = std::move(formula.text);
    formula.text = absl::StrCat(
        "_", absl::Hex(std::hash<std::string>()(formula.definition)));
  }
  interned = &formulas_.emplace_back(std::move(formula));
  return Size(*interned);
}

void SizeSpace::Assume(Claim claim, std::string_view what, bool selects_case) {
  const Size holds = claim.value();
  if (is_sealed_ || holds.is_fixed() || !assumed_.insert(holds).second) return;
  if (const Formula* all = FormulaOf(holds, Kind::kMin)) {
    for (const Size part : all->arguments)
      Assume(Claim::FromValue(part), what, selects_case);
    return;
  }
  if (const Formula* sign = FormulaOf(holds, Kind::kNonNegative))
    slacks_.push_back(sign->arguments[0]);
  AddCondition({holds, absl::StrCat(place_, place_.empty() ? "" : ": ", what),
                selects_case});
}

bool SizeSpace::Choose(Claim claim, bool is_presumption) {
  if (IsAssumed(claim.value())) return true;
  if (const Claim opposite = !claim;
      Always(opposite) || IsAssumed(opposite.value())) {
    return false;
  }
  if (chooser_ == nullptr) {
    if (is_presumption) return false;
    throw std::logic_error("nothing can branch on " + claim.value().ToString());
  }
  const bool holds = chooser_(claim, is_presumption);
  if (holds || !is_presumption) {
    Assume(holds ? claim : !claim, "no case was compiled for these sizes",
           /*selects_case=*/true);
  }
  return holds;
}

std::vector<const Formula*> FormulasIn(absl::Span<const Size> sizes) {
  absl::flat_hash_set<const Formula*> seen;
  std::vector<const Formula*> all;
  const auto add = [&](const Formula& formula) {
    if (seen.insert(&formula).second) all.push_back(&formula);
  };
  for (const Size size : sizes) {
    if (!size.is_fixed()) add(*size.formula());
  }
  for (size_t next = 0; next < all.size();) all[next++]->ForEachPart(add);
  std::ranges::sort(all, {}, &Formula::id);
  return all;
}

std::vector<int32_t> VariablesOf(Size size) {
  std::vector<int32_t> variables;
  for (const Formula* formula : FormulasIn({size})) {
    if (formula->kind == Kind::kVariable)
      variables.push_back(formula->variable);
  }
  return variables;
}

std::optional<int64_t> SizeBinding::Evaluate(const Formula& formula) {
  if (formula.id >= known_.size()) known_.resize(formula.id + 1);
  if (!IsKnown(formula)) pending_ = {&formula};
  while (!pending_.empty()) {
    const Formula& next = *pending_.back();
    next.ForEachPart([&](const Formula& part) {
      if (!IsKnown(part)) pending_.push_back(&part);
    });
    if (pending_.back() != &next) continue;
    pending_.pop_back();
    known_[next.id] = next.kind == Kind::kVariable
                          ? values_[next.variable]
                          : next.Evaluate([&](const Formula& part) {
                              return *known_[part.id];
                            });
  }
  const WideSize value = *known_[formula.id];
  return Saturated(value) == value ? std::optional(Saturated(value))
                                   : std::nullopt;
}

}  // namespace thunkrt
