#ifndef THUNKRT_PROGRAM_SIZES_SCALAR_SIZES_H_
#define THUNKRT_PROGRAM_SIZES_SCALAR_SIZES_H_

#include <cstdint>

#include "absl/types/span.h"
#include "base/scalar.h"
#include "program/expression.h"
#include "program/sizes/size.h"

// Models compute sizes with any scalar operation: floor(0.7f * height), say. So
// a Size can stand for an element of any type but a complex one. An integer is
// its value, a u64 its bits, and a float the bits of its value as a double.

namespace thunkrt {

int64_t SizeFromScalar(const Scalar& value);
Scalar ScalarFromSize(ElementType type, int64_t value);

bool CanApplyToSizes(ScalarOp op, ElementType type, ElementType argument_type);

// What `op` gives, as a `type`, for `arguments` of `argument_type`; kSelect's
// first is a pred. Arithmetic on s32 and s64 stays a polynomial, and is assumed
// not to wrap round.
Size ApplyToSizes(ScalarOp op, ElementType type, ElementType argument_type,
                  absl::Span<const Size> arguments);

// The same without simplifying, and for values.
Size ApplyAsItIs(ScalarOp op, ElementType type, ElementType argument_type,
                 absl::Span<const Size> arguments);
int64_t ApplyToValues(ScalarOp op, ElementType type, ElementType argument_type,
                      absl::Span<const int64_t> arguments);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SIZES_SCALAR_SIZES_H_
