#include "backends/generated/lifetimes.h"

namespace thunkrt::generated {

Lifetimes::Lifetimes(const Function& function)
    : live(function.instructions.size()),
      first_use(live.size(), kNone),
      last_use(live.size(), kNone),
      next_uses(live.size()) {
  for (Value at = static_cast<Value>(live.size()) - 1; at >= 0; --at) {
    const Instruction& instruction = function.instructions[at];
    const bool is_live =
        instruction.op == Op::kStore
            ? !function.accesses[instruction.immediate].is_dead
            : HasEffect(instruction.op) || first_use[at] != kNone;
    if (!is_live) continue;
    live[at] = true;
    for (size_t i = 0; i < instruction.arguments.size(); ++i) {
      const Value argument = instruction.arguments[i];
      if (argument != kNone) next_uses[at][i] = first_use[argument];
    }
    for (const Value argument : instruction.arguments) {
      if (argument == kNone) continue;
      first_use[argument] = at;
      if (last_use[argument] == kNone) last_use[argument] = at;
    }
  }
}

}  // namespace thunkrt::generated
