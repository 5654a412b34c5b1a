#ifndef THUNKRT_COMPILER_HLO_ARRAYS_H_
#define THUNKRT_COMPILER_HLO_ARRAYS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "compiler/hlo/scanner.h"
#include "compiler/hlo/syntax.h"

namespace thunkrt::hlo {

// Whether a type comes next, where a name could too.
bool AtType(Scanner& scanner);

// Reads f32[2,3]{1,0}, token[] or a tuple of such. What is valid but not
// supported in it is appended to `refused`.
Type ReadType(Scanner& scanner, int64_t max_nesting,
              std::vector<std::string>& refused);

// Reads one integer, pred or float.
Scalar ReadReal(Scanner& scanner, ElementType type);

struct LiteralSpelling {
  std::string_view open = "{";
  std::string_view close = "}";
  Scalar (*read_real)(Scanner&, ElementType) = ReadReal;
};

// Reads the elements of an array of `shape`: 1.5, { {1, 2}, {3, 4} } or
// (0, -inf).
Tensor ReadLiteral(Scanner& scanner, const Shape& shape,
                   const LiteralSpelling& spelling = {});

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_ARRAYS_H_
