#ifndef THUNKRT_COMPILER_HLO_LITERAL_H_
#define THUNKRT_COMPILER_HLO_LITERAL_H_

#include "base/tensor.h"
#include "compiler/hlo/scanner.h"

namespace thunkrt::hlo {

// Reads the elements of an array of `shape`: 1.5, { {1, 2}, {3, 4} }, (0,
// -inf).
Tensor ReadLiteral(Scanner& scanner, const Shape& shape);

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_LITERAL_H_
