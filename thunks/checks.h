#ifndef THUNKRT_THUNKS_CHECKS_H_
#define THUNKRT_THUNKS_CHECKS_H_

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/operations.h"
#include "base/status.h"
#include "runtime/thunk.h"

// Checks that several kinds of thunk make when they are created.

namespace thunkrt {

std::vector<Shape> ShapesOf(absl::Span<const Operand> operands);

absl::Status ExpectCounts(const ThunkInfo& info, size_t inputs, size_t outputs);
absl::Status ExpectOutputShapes(const ThunkInfo& info,
                                absl::Span<const Shape> shapes);
absl::Status ExpectDense(const ThunkInfo& info);

// No output shares an element with another operand, except that it may have
// exactly the elements of an input from number `first_in_place` on.
absl::Status ExpectNoOverlap(const ThunkInfo& info,
                             size_t first_in_place = SIZE_MAX);

// All the checks for an operation on dense operands that do not overlap.
template <typename Op>
absl::Status ExpectPlainOperands(const ThunkInfo& info, const Op& op) {
  ASSIGN_OR_RETURN(const std::vector<Shape> shapes,
                   InferShapes(op, ShapesOf(info.inputs)));
  RETURN_IF_ERROR(ExpectOutputShapes(info, shapes));
  RETURN_IF_ERROR(ExpectDense(info));
  return ExpectNoOverlap(info);
}

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_CHECKS_H_
