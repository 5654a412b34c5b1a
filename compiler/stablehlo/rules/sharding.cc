// Shardy's operations that are more than a copy or a call.

#include "compiler/stablehlo/rules.h"

namespace thunkrt::stablehlo {
namespace {

// The body works on a shard, which on one device is the whole.
Values ManualComputation(hlo::Site& site) {
  if (!site.translator.one_device())
    return site.Refuse("manual sharding over several devices");
  return hlo::Find(hlo::AllRules(), "call")->translate(site);
}

Values Nothing(hlo::Site&) { return {}; }

}  // namespace

hlo::Rules ShardingRules() {
  return {{"sdy.manual_computation", hlo::Rule::kAny, ManualComputation},
          {"sdy.sharding_group", hlo::Rule::kAny, Nothing}};
}

}  // namespace thunkrt::stablehlo
