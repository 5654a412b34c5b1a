#ifndef THUNKRT_COMPILER_STABLEHLO_TYPES_H_
#define THUNKRT_COMPILER_STABLEHLO_TYPES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"

namespace thunkrt::stablehlo {

// Reads tensor<?x3xf32>, !stablehlo.token or a tuple<...> of such. What is
// valid but not supported in it is appended to `refused`.
hlo::Type ReadType(hlo::Scanner& scanner, int64_t max_nesting,
                   std::vector<std::string>& refused);

inline hlo::Type EmptyTuple() { return {.whole = {.is_tuple = true}}; }
void AppendElement(const hlo::Type& element, hlo::Type& tuple);

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_TYPES_H_
