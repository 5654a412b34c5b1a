#ifndef THUNKRT_COMPILER_HLO_RULES_H_
#define THUNKRT_COMPILER_HLO_RULES_H_

#include <string_view>
#include <vector>

#include "compiler/hlo/site.h"

namespace thunkrt::hlo {

using Rules = std::vector<Rule>;

// The operations, by family. Each is in the file of its name under rules/.
Rules CollectiveRules();
Rules ContractionRules();
Rules ControlFlowRules();
Rules CustomCallRules();
Rules ElementwiseRules();
Rules LinearAlgebraRules();
Rules MovementRules();
Rules NormalizationRules();
Rules RandomRules();
Rules ReductionRules();

// The targets of custom calls that the compiler itself implements.
Rules XlaTargets();
Rules LapackTargets();
Rules OneDnnTargets();
Rules SpecialFunctionTargets();

// Every operation but `parameter`, and every target, sorted by name.
const Rules& AllRules();
const Rules& AllTargets();

// Null if there is none.
const Rule* Find(const Rules& rules, std::string_view name);

// For both the operation and the target. `order` is TOTAL, PARTIAL or empty.
Values AddTopK(Site& site, op::TopK top, std::string_view order);

// The rule of operations that change no value.
inline Values PassThrough(Site& site) { return site.inputs; }

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_RULES_H_
