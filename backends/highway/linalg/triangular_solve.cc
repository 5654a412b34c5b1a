#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/routines.h"

namespace thunkrt::linalg {
namespace {

// Up to this many rows of the result cannot crowd one another out of L1.
constexpr int64_t kMaxRowsInPlace = 32;

// x * a = b is solved as transpose(a) * transpose(x) = transpose(b).
template <typename T>
void TriangularSolve(const Problem& problem, const Arrays& arrays,
                     Workspace& workspace) {
  using Transpose = op::TriangularSolve::Transpose;
  const op::TriangularSolve& op = problem.solve;
  const int64_t n = op.left_side ? problem.rows : problem.columns;
  const int64_t count = op.left_side ? problem.columns : problem.rows;
  const bool in_place = count == 1 || (op.left_side && n <= kMaxRowsInPlace);
  const Matrix<T> x = in_place ? arrays.Output<T>(0, n, count)
                               : workspace.TakeMatrix<T>(n, count);
  if (workspace.measuring()) return;

  View<T> a = arrays.Input<T>(0, n);
  a.conjugated = op.transpose == Transpose::kAdjoint;
  const bool transposed = (op.transpose != Transpose::kNone) == op.left_side;
  const View<T> b = arrays.Input<T>(1, problem.columns);
  Blas<T>::Copy(op.left_side ? b : b.Transposed(), x);
  Blas<T>::Solve({transposed ? a.Transposed() : a, op.lower != transposed,
                  op.unit_diagonal},
                 x, workspace.sharer());
  if (in_place) return;
  Blas<T>::Copy(op.left_side ? x.view() : x.view().Transposed(),
                arrays.Output<T>(0, problem.rows, problem.columns));
}

}  // namespace

Routine TriangularSolveRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return TriangularSolve<T>; });
}

}  // namespace thunkrt::linalg
