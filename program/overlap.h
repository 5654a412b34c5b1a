#ifndef THUNKRT_PROGRAM_OVERLAP_H_
#define THUNKRT_PROGRAM_OVERLAP_H_

#include <optional>
#include <utility>

#include "absl/types/span.h"
#include "program/operand.h"

namespace thunkrt {

// Two operands, the first of them written, that could not be proved to share no
// byte. Operands that interleave regularly, such as the column blocks of a
// matrix, are told apart. Takes near-linear time.
std::optional<std::pair<const Operand*, const Operand*>> FindOverlap(
    absl::Span<const Operand* const> written,
    absl::Span<const Operand* const> read);

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_OVERLAP_H_
