#ifndef THUNKRT_COMPILER_HLO_HARMLESS_H_
#define THUNKRT_COMPILER_HLO_HARMLESS_H_

#include <string_view>

#include "compiler/hlo/syntax.h"

namespace thunkrt::hlo {

// Whether an attribute that nothing has read can be passed over, because it has
// its default value or cannot change a result. All others are refused. `owner`
// is an opcode, "computation" or "module".
bool IsHarmless(std::string_view owner, const Attribute& attribute);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_HARMLESS_H_
