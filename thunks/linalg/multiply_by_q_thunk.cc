#include <utility>

#include "runtime/create_thunk.h"
#include "thunks/linalg/matrix_thunk.h"

namespace thunkrt {

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::MultiplyByQ& op) {
  const Dims& dims = info.inputs[2].shape.dims;
  const linalg::Problem problem{
      .rows = dims[dims.size() - 2],
      .columns = dims.back(),
      .reflectors = info.inputs[1].shape.dims.back(),
      .multiply = op,
      .reflector_stride = info.inputs[0].shape.dims.back()};
  return MatrixThunk::Create(
      std::move(info),
      {"householder", linalg::MultiplyByQRoutine, problem,
       4.0 * problem.reflectors * problem.rows * problem.columns});
}

}  // namespace thunkrt
