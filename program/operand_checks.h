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

std::vector<SymbolicShape> ShapesOf(absl::Span<const Operand> operands);
std::vector<SymbolicShape> ShapesOf(absl::Span<const SymbolicOperand> operands);

absl::Status ExpectCounts(op::Inputs inputs, op::Inputs outputs,
                          size_t num_inputs, size_t num_outputs);
absl::Status ExpectOutputShapes(op::Inputs outputs, op::Inputs shapes);

// No output shares an element with another operand, except that it may have
// exactly the elements of an input from number `first_in_place` on.
absl::Status ExpectNoOverlap(const ThunkInfo& info,
                             size_t first_in_place = SIZE_MAX);

// Checks where the operands of an operation lie.
absl::Status ExpectOperands(const ThunkInfo& info, op::Operands operands);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_OPERAND_CHECKS_H_
