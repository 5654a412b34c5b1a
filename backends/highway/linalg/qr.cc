#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/householder.h"
#include "backends/highway/linalg/routines.h"

namespace thunkrt::linalg {
namespace {

template <typename T>
void Qr(const Problem& problem, const Arrays& arrays, Workspace& workspace) {
  const int64_t m = problem.rows;
  const int64_t n = problem.columns;
  const Matrix<T> columns = workspace.TakeMatrix<T>(n, m);
  const Householder<T> householder(workspace, n, m);
  if (workspace.measuring()) return;

  Blas<T>::Copy(arrays.Input<T>(0, n).Transposed(), columns);
  householder.Factor(columns, arrays.Output<T>(1), workspace.sharer());
  Blas<T>::Copy(columns.view().Transposed(), arrays.Output<T>(0, m, n));
}

template <typename T>
void HouseholderProduct(const Problem& problem, const Arrays& arrays,
                        Workspace& workspace) {
  const int64_t m = problem.rows;
  const int64_t n = problem.columns;
  const Matrix<T> reflectors = workspace.TakeMatrix<T>(problem.reflectors, m);
  const Matrix<T> columns = workspace.TakeMatrix<T>(n, m);
  const Householder<T> householder(workspace, n, m);
  if (workspace.measuring()) return;

  Blas<T>::Copy(arrays.Input<T>(0, n).Transposed(), reflectors);
  SetIdentity(columns);
  householder.MultiplyByQ(reflectors, arrays.Input<T>(1, 0).data, columns,
                          workspace.sharer(), /*from_identity=*/true);
  Blas<T>::Copy(columns.view().Transposed(), arrays.Output<T>(0, m, n));
}

}  // namespace

Routine QrRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return Qr<T>; });
}

Routine HouseholderProductRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return HouseholderProduct<T>; });
}

}  // namespace thunkrt::linalg
