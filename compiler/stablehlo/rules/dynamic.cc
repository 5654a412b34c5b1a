#include "compiler/stablehlo/rules.h"

namespace thunkrt::stablehlo {

hlo::Rules DynamicRules() { return {}; }

}  // namespace thunkrt::stablehlo
