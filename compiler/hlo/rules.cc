#include "compiler/hlo/rules.h"

#include <algorithm>
#include <initializer_list>

#include "absl/base/no_destructor.h"

namespace thunkrt::hlo {

Rules Merge(std::initializer_list<Rules> families) {
  Rules all;
  for (const Rules& family : families) {
    all.insert(all.end(), family.begin(), family.end());
  }
  std::ranges::sort(all, {}, &Rule::name);
  return all;
}

const Rules& AllRules() {
  static const absl::NoDestructor<Rules> rules(
      Merge({CollectiveRules(), ContractionRules(), ControlFlowRules(),
             CustomCallRules(), ElementwiseRules(), LinearAlgebraRules(),
             MovementRules(), NormalizationRules(), RandomRules(),
             ReductionRules()}));
  return *rules;
}

const Rules& AllTargets() {
  static const absl::NoDestructor<Rules> rules(
      Merge({XlaTargets(), LapackTargets(), OneDnnTargets(),
             SpecialFunctionTargets()}));
  return *rules;
}

const Rule* Find(const Rules& rules, std::string_view name) {
  const auto found = std::ranges::lower_bound(rules, name, {}, &Rule::name);
  return found != rules.end() && found->name == name ? &*found : nullptr;
}

}  // namespace thunkrt::hlo
