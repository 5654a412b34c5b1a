#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/householder.h"
#include "backends/highway/linalg/norms.h"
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

// The first of the longest rows.
template <typename T>
int64_t LongestRow(const Matrix<T>& matrix) {
  int64_t longest = 0;
  double greatest = 0;
  for (int64_t i = 0; i < matrix.rows; ++i) {
    const double length = Length(matrix[i], matrix.columns);
    if (length > greatest) {
      longest = i;
      greatest = length;
    }
  }
  return longest;
}

// Measuring what remains of each column afresh costs no more than reflecting
// it, and loses no digits as updating its length would.
template <typename T>
void PivotedQr(const Problem& problem, const Arrays& arrays,
               Workspace& workspace) {
  const int64_t m = problem.rows;
  const int64_t n = problem.columns;
  const Matrix<T> columns = workspace.TakeMatrix<T>(n, m);
  const Householder<T> householder(workspace, n, m);
  if (workspace.measuring()) return;

  Blas<T>::Copy(arrays.Input<T>(0, n).Transposed(), columns);
  auto* order = arrays.Output<int32_t>(1);
  std::iota(order, order + n, 1);
  const auto exchange = [&](int64_t i, int64_t j) {
    if (i != j) std::swap_ranges(columns[i], columns[i] + m, columns[j]);
    std::swap(order[i], order[j]);
  };
  int64_t leading = 0;
  for (int64_t j = 0; j < n; ++j) {
    if (arrays.Input<int32_t>(1, 0).data[j] != 0) exchange(leading++, j);
  }
  T* tau = arrays.Output<T>(2);
  for (int64_t i = 0; i < std::min(m, n); ++i) {
    if (i >= leading) exchange(i, i + LongestRow(columns.From(i, i)));
    tau[i] = Householder<T>::Make(columns[i] + i, m - i);
    householder.Reflect(columns[i] + i, Conjugate(tau[i]),
                        columns.From(i + 1, i), workspace.sharer());
  }
  Blas<T>::Copy(columns.view().Transposed(), arrays.Output<T>(0, m, n));
}

// c * Q is the adjoint of adjoint(Q) * adjoint(c).
template <typename T>
void MultiplyByQ(const Problem& problem, const Arrays& arrays,
                 Workspace& workspace) {
  const auto [left_side, adjoint] = problem.multiply;
  const int64_t length = left_side ? problem.rows : problem.columns;
  const int64_t count = left_side ? problem.columns : problem.rows;
  const Matrix<T> reflectors =
      workspace.TakeMatrix<T>(problem.reflectors, length);
  const Matrix<T> vectors = workspace.TakeMatrix<T>(count, length);
  const Householder<T> householder(workspace, count, length);
  if (workspace.measuring()) return;

  const auto turned = [&](const View<T>& view) {
    return problem.multiply.left_side ? view.Transposed() : view.Conjugated();
  };
  Blas<T>::Copy(arrays.Input<T>(0, problem.reflector_stride).Transposed(),
                reflectors);
  Blas<T>::Copy(turned(arrays.Input<T>(2, problem.columns)), vectors);
  const T* tau = arrays.Input<T>(1, 0).data;
  if (left_side == adjoint) {
    householder.MultiplyByAdjointOfQ(reflectors, tau, vectors,
                                     workspace.sharer());
  } else {
    householder.MultiplyByQ(reflectors, tau, vectors, workspace.sharer());
  }
  Blas<T>::Copy(turned(vectors.view()),
                arrays.Output<T>(0, problem.rows, problem.columns));
}

}  // namespace

Routine PivotedQrRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return PivotedQr<T>; });
}

Routine MultiplyByQRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return MultiplyByQ<T>; });
}

Routine QrRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return Qr<T>; });
}

Routine HouseholderProductRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return HouseholderProduct<T>; });
}

}  // namespace thunkrt::linalg
