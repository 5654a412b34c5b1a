#ifndef THUNKRT_COMPILER_HLO_UNUSED_CHECKS_H_
#define THUNKRT_COMPILER_HLO_UNUSED_CHECKS_H_

#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"

namespace thunkrt::hlo {

// The custom call that stands for equinox.error_if. To XLA that has no side
// effect, so it fails only if the value that it guards is used.
inline constexpr std::string_view kAssertIfUsed = "thunkrt.assert_if_used";

// The calls, branches and loops that hold such a check, and whose results
// nothing needs, with the instructions that depend on them.
absl::flat_hash_set<const Instruction*> FindUnusedChecks(const Source& source,
                                                         const Syntax& syntax);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_UNUSED_CHECKS_H_
