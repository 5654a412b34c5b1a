#include <algorithm>
#include <utility>

#include "runtime/create_thunk.h"
#include "thunks/linalg/matrix_thunk.h"

namespace thunkrt {
namespace {

struct Method {
  op::Decomposition::Kind kind;
  linalg::Routine (*routine_for)(ElementType);
  double flops;  // For each of rows * columns * min(rows, columns).
  double element_cycles;
};

using enum op::Decomposition::Kind;
constexpr Method kMethods[] = {
    {kCholesky, linalg::CholeskyRoutine, 0.4, 6},
    {kLu, linalg::LuRoutine, 0.8, 12},
    {kQr, linalg::QrRoutine, 1.7, 15},
    {kHouseholderProduct, linalg::HouseholderProductRoutine, 1.7, 15},
    {kEigh, linalg::EighRoutine, 12, 105},
    {kSvd, linalg::SvdRoutine, 20, 240},
    {kSingularValues, linalg::SvdRoutine, 5, 180},
    {kPivotedQr, linalg::PivotedQrRoutine, 8, 25},
    {kHessenberg, linalg::HessenbergRoutine, 6, 30},
    {kTridiagonal, linalg::TridiagonalRoutine, 4, 25},
    {kSchur, linalg::SchurRoutine, 250, 300},
    {kEigenvalues, linalg::EigRoutine, 120, 250},
    {kEigenvectors, linalg::EigRoutine, 300, 400},
    {kBothEigenvectors, linalg::EigRoutine, 350, 500},
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::Decomposition& op) {
  const Dims& dims = info.inputs[0].shape.dims;
  linalg::Problem problem{.rows = dims[dims.size() - 2],
                          .columns = dims.back(),
                          .decomposition = op};
  if (op.kind == op::Decomposition::Kind::kHouseholderProduct) {
    problem.reflectors = info.inputs[1].shape.dims.back();
  }
  const Method& method = *std::ranges::find(kMethods, op.kind, &Method::kind);
  const double flops = method.flops * problem.rows * problem.columns *
                       std::min(problem.rows, problem.columns);
  return MatrixThunk::Create(
      std::move(info), {EnumName(op.kind), method.routine_for, problem, flops,
                        method.element_cycles});
}

}  // namespace thunkrt
