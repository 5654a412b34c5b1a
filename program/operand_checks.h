#ifndef THUNKRT_PROGRAM_OPERAND_CHECKS_H_
#define THUNKRT_PROGRAM_OPERAND_CHECKS_H_

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "program/operation.h"
#include "program/thunk_info.h"

// The checks of operands that several kinds of thunk share.

namespace thunkrt {

std::vector<Shape> ShapesOf(absl::Span<const Operand> operands);

absl::Status ExpectCounts(const ThunkInfo& info, size_t inputs, size_t outputs);
absl::Status ExpectOutputShapes(const ThunkInfo& info,
                                absl::Span<const Shape> shapes);

// No output shares an element with another operand, except that it may have
// exactly the elements of an input from number `first_in_place` on.
absl::Status ExpectNoOverlap(const ThunkInfo& info,
                             size_t first_in_place = SIZE_MAX);

// Checks the operands of an operation whose inputs give `results`.
absl::Status ExpectOperands(const ThunkInfo& info, op::Operands operands,
                            const op::Inferred& results);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_OPERAND_CHECKS_H_
