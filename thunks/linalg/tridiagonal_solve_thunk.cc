#include <utility>

#include "runtime/create_thunk.h"
#include "thunks/linalg/matrix_thunk.h"

namespace thunkrt {

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::TridiagonalSolve& op) {
  // Each row waits for two divisions.
  constexpr double kElementCycles = 20;
  const Dims& dims = info.inputs[0].shape.dims;
  const linalg::Problem problem{
      .rows = dims[dims.size() - 2], .columns = dims.back(), .tridiagonal = op};
  return MatrixThunk::Create(
      std::move(info), {"elimination", linalg::TridiagonalSolveRoutine, problem,
                        8.0 * problem.rows * problem.columns, kElementCycles});
}

}  // namespace thunkrt
