#include <algorithm>
#include <memory>
#include <utility>

#include "thunks/checks.h"
#include "thunks/create_thunk.h"
#include "thunks/linalg/matrix_thunk.h"

namespace thunkrt {
namespace {

struct Method {
  std::string_view name;
  linalg::Routine (*routine_for)(ElementType);
  double flops;  // For each of rows * columns * min(rows, columns).
  double element_nanoseconds;
};

// In the order of op::Decomposition::Kind.
constexpr Method kMethods[] = {
    {"cholesky", linalg::CholeskyRoutine, 0.4, 2},
    {"lu", linalg::LuRoutine, 0.8, 4},
    {"qr", linalg::QrRoutine, 1.7, 5},
    {"householder-product", linalg::HouseholderProductRoutine, 1.7, 5},
    {"eigh", linalg::EighRoutine, 12, 35},
    {"svd", linalg::SvdRoutine, 20, 80},
    {"singular-values", linalg::SvdRoutine, 5, 60},
};

}  // namespace

absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info,
                                     const op::Decomposition& op) {
  RETURN_IF_ERROR(ExpectPlainOperands(info, op));
  const Dims& dims = info.inputs[0].shape.dims;
  linalg::Problem problem{.rows = dims[dims.size() - 2],
                          .columns = dims.back(),
                          .decomposition = op};
  if (op.kind == op::Decomposition::Kind::kHouseholderProduct) {
    problem.reflectors = info.inputs[1].shape.dims.back();
  }
  const Method& method = kMethods[static_cast<int>(op.kind)];
  const double flops = method.flops * problem.rows * problem.columns *
                       std::min(problem.rows, problem.columns);
  return std::make_unique<MatrixThunk>(
      std::move(info),
      MatrixThunk::Job{"decomposition", method.name, method.routine_for,
                       problem, flops, method.element_nanoseconds});
}

}  // namespace thunkrt
