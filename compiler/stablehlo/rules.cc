#include "compiler/stablehlo/rules.h"

#include "absl/base/no_destructor.h"

namespace thunkrt::stablehlo {

const hlo::Rules& OwnRules() {
  static const absl::NoDestructor<hlo::Rules> rules(
      hlo::Merge({SizeRules(), ChloRules(), DynamicRules(), ShardingRules(),
                  TopKRules(), WindowRules()}));
  return *rules;
}

}  // namespace thunkrt::stablehlo
