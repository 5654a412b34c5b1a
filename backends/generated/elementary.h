#ifndef THUNKRT_BACKENDS_GENERATED_ELEMENTARY_H_
#define THUNKRT_BACKENDS_GENERATED_ELEMENTARY_H_

#include "backends/generated/arithmetic.h"
#include "program/expression.h"

namespace thunkrt::generated {

struct Approximation {
  Value value = kNone;
  Value unusual = kNone;  // If set, the lanes for which it is not right.
};

// An elementary function, step for step as in tile/math-inl.h. No value if `op`
// is not one of those.
Approximation Approximate(Arithmetic& code, ScalarOp op, Value x,
                          Value y = kNone);

Value SignBit(Arithmetic& code, Value like);
Value Abs(Arithmetic& code, Value x);
// `magnitude` has no sign.
Value WithSignOf(Arithmetic& code, Value magnitude, Value sign);
Value IsFinite(Arithmetic& code, Value x);

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_ELEMENTARY_H_
