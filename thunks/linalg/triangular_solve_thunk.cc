#include <utility>

#include "runtime/create_thunk.h"
#include "thunks/linalg/matrix_thunk.h"

namespace thunkrt {

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::TriangularSolve& op) {
  const Dims& dims = info.inputs[1].shape.dims;
  const linalg::Problem problem{
      .rows = dims[dims.size() - 2], .columns = dims.back(), .solve = op};
  const double size = info.inputs[0].shape.dims.back();
  return MatrixThunk::Create(
      std::move(info), {"substitution", linalg::TriangularSolveRoutine, problem,
                        size * problem.rows * problem.columns});
}

}  // namespace thunkrt
