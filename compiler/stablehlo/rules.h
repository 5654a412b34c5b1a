#ifndef THUNKRT_COMPILER_STABLEHLO_RULES_H_
#define THUNKRT_COMPILER_STABLEHLO_RULES_H_

#include "compiler/hlo/rules.h"

namespace thunkrt::stablehlo {

// The operations that HLO has no rule for, by family, under their names in MLIR
// or as targets of custom calls. Each is in the file of its name under rules/.
hlo::Rules SizeRules();
hlo::Rules ChloRules();
hlo::Rules DynamicRules();
hlo::Rules ShardingRules();
hlo::Rules TopKRules();
hlo::Rules WindowRules();

// All of them, sorted by name.
const hlo::Rules& OwnRules();

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_RULES_H_
