#ifndef THUNKRT_COMPILER_IR_COMBINERS_H_
#define THUNKRT_COMPILER_IR_COMBINERS_H_

#include <cstdint>

#include "base/scalar.h"
#include "program/expression.h"
#include "program/operations/reductions.h"

namespace thunkrt {

// Whether `combiner`, which takes two elements, leaves others alone by
// `initial`.
bool IsIdentity(const Scalar& initial, const Expression& combiner);

// What windows give that reach from each element to the start of `dimension`,
// or to its end if `reverse`, and start from the identity.
op::Cumulative CumulativeOfWindows(int64_t dimension, bool reverse,
                                   Expression combiner);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_COMBINERS_H_
