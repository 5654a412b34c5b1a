#ifndef THUNKRT_THUNKS_CREATE_THUNK_H_
#define THUNKRT_THUNKS_CREATE_THUNK_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/thunk.h"
#include "thunks/thunk_def.h"

namespace thunkrt {

// Checks every operand against `allocations` (in range; outputs writable, with
// distinct elements), then has each kind check the rest. Errors name the thunk.
absl::StatusOr<ThunkSequence> CreateThunks(
    const SequenceDef& sequence, absl::Span<const Allocation> allocations);

// The same for one thunk, given allocations whose sizes are in range.
absl::StatusOr<ThunkPtr> CreateThunk(const ThunkDef& def,
                                     absl::Span<const Allocation> allocations);

// Each is defined beside its thunk, and is given operands that are in range.
// A thunk that it returns is safe to run on any data.
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const spec::Fusion& spec);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const spec::Eltwise& spec);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const spec::Reorder& spec);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const spec::Copy& spec);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const spec::Matmul& spec);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info,
                                     const spec::Convolution& spec);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Attention& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Concatenate& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Reduce& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info,
                                     const op::ReduceWindow& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Cumulative& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info,
                                     const op::SelectAndScatter& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Gather& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Scatter& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Sort& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::TopK& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Fft& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info,
                                     const op::TriangularSolve& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info,
                                     const op::Decomposition& op);
absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::CustomCall& op);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_CREATE_THUNK_H_
