#ifndef THUNKRT_COMPILER_HLO_TYPE_READER_H_
#define THUNKRT_COMPILER_HLO_TYPE_READER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"

namespace thunkrt::hlo {

// Whether a type comes next, where a name could too.
bool AtType(Scanner& scanner);

// Reads f32[2,3]{1,0}, token[] or a tuple of such. What is valid but not
// supported in it is appended to `refused`.
Type ReadType(Scanner& scanner, int64_t max_nesting,
              std::vector<std::string>& refused);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_TYPE_READER_H_
