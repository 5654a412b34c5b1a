#ifndef THUNKRT_BACKENDS_GENERATED_CONVERSIONS_H_
#define THUNKRT_BACKENDS_GENERATED_CONVERSIONS_H_

#include "backends/generated/arithmetic.h"
#include "base/element_type.h"

namespace thunkrt::generated {

// As the tile machine's kernel for the pair does it, or kNone. In vectors of
// AVX2, 64-bit integers do not convert to or from floats.
Value Convert(Arithmetic& code, Value x, ElementType from, ElementType to);

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_CONVERSIONS_H_
