#include <algorithm>
#include <cmath>

#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/routines.h"

namespace thunkrt::linalg {
namespace {

// Rows are factored in blocks, and those in smaller blocks. Taller ones reuse
// the rows above them more, and waste more work below the diagonal.
constexpr int64_t kOuterBlock = 48;
constexpr int64_t kInnerBlock = 6;

// Factors rows whose diagonal starts at their corner as adjoint(u) * u, and
// returns LAPACK's info. What is below the diagonal has no effect.
template <typename T>
int32_t FactorRows(const Matrix<T>& u, const Sharer& sharer) {
  const int64_t block = u.rows > kOuterBlock   ? kOuterBlock
                        : u.rows > kInnerBlock ? kInnerBlock
                                               : 1;
  for (int64_t i = 0; i < u.rows; i += block) {
    const Matrix<T> above = u.Block(0, i, i, u.columns - i);
    const Matrix<T> rows =
        u.Block(i, i, std::min(block, u.rows - i), above.columns);
    Blas<T>::SubtractProduct(rows, above.view().Adjoint(), above, sharer);
    if (block > 1) {
      if (const int32_t info = FactorRows(rows, kAlone)) return i + info;
      continue;
    }
    const Real<T> square = std::real(u[i][i]);
    if (!(square > 0)) return i + 1;
    u[i][i] = std::sqrt(square);
    Blas<T>::Divide(rows.data + 1, rows.columns - 1, u[i][i]);
  }
  return 0;
}

template <typename T>
void Cholesky(const Problem& problem, const Arrays& arrays,
              Workspace& workspace) {
  const int64_t n = problem.rows;
  const Matrix<T> u = workspace.TakeMatrix<T>(n, n);
  if (workspace.measuring()) return;

  const bool lower = problem.decomposition.lower;
  const View<T> a = arrays.Input<T>(0, n);
  Blas<T>::Copy(lower ? a.Adjoint() : a, u);
  *arrays.Output<int32_t>(1) = FactorRows(u, workspace.sharer());
  for (int64_t i = 1; i < n; ++i) std::fill_n(u[i], i, T{0});
  Blas<T>::Copy(lower ? u.view().Adjoint() : u.view(),
                arrays.Output<T>(0, n, n));
}

}  // namespace

Routine CholeskyRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return Cholesky<T>; });
}

}  // namespace thunkrt::linalg
