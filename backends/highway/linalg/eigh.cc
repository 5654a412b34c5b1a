#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/divide_and_conquer.h"
#include "backends/highway/linalg/householder.h"
#include "backends/highway/linalg/rotations.h"
#include "backends/highway/linalg/routines.h"
#include "backends/highway/linalg/symmetric_reduction.h"

namespace thunkrt::linalg {
namespace {

// Sets the rows of `columns` to the columns of the Hermitian matrix whose lower
// triangle is that of `a`.
template <typename T>
void LoadHermitian(const View<T>& a, const Matrix<T>& columns) {
  for (int64_t i = 0; i < columns.rows; ++i) {
    for (int64_t j = 0; j < i; ++j) {
      columns[j][i] = a(i, j);
      columns[i][j] = Conjugate(a(i, j));
    }
    columns[i][i] = std::real(a(i, i));
  }
}

// Leaves reflector i in row i, from column i + 1 on. Updating both triangles
// doubles the arithmetic, but makes it two rectangular products.
template <typename T>
void Tridiagonalize(const Matrix<T>& a, const Matrix<T>& pair, T* tau,
                    const Band& band, const Sharer& sharer) {
  for (int64_t i = 0; i < a.rows; ++i) {
    band.diagonal[i] = std::real(a[i][i]);
    const Matrix<T> rest = a.From(i + 1, i + 1);
    const int64_t length = rest.rows;
    if (length == 0) break;
    tau[i] = Householder<T>::Make(a[i] + i + 1, length);
    band.off_diagonal[i] = std::real(a[i][i + 1]);
    if (tau[i] == T{0}) continue;
    // rest -= v * adjoint(w) + w * adjoint(v).
    T* v = pair[0];
    T* w = pair[1];
    std::copy_n(a[i] + i + 1, length, v);
    v[0] = 1;
    std::fill_n(w, length, T{0});
    Blas<T>::AddProduct(Matrix<T>::Row(w, length), {v}, rest, sharer);
    T overlap = 0;
    Blas<T>::AddProduct(Matrix<T>::Row(&overlap, 1), View<T>{w}.Conjugated(),
                        Matrix<T>::Column(v, length));
    const T along_v = -std::norm(tau[i]) / 2 * overlap;
    for (int64_t j = 0; j < length; ++j) w[j] = tau[i] * w[j] + along_v * v[j];
    Blas<T>::SubtractProduct(rest, View<T>{w, 1, -pair.stride}.Conjugated(),
                             pair.Block(0, 0, 2, length), sharer);
  }
}

// The faster way to do that for a matrix of some size.
template <typename T>
class Reduction {
 public:
  Reduction(Workspace& workspace, int64_t size)
      : pair_(workspace.TakeMatrix<T>(2, size)) {
    if (!kIsComplex<T> && size >= kMinSymmetricSize)
      symmetric_.emplace(workspace, size);
  }

  void Run(const Matrix<T>& a, T* tau, const Band& band,
           const Sharer& sharer) const {
    if constexpr (!kIsComplex<T>) {
      if (symmetric_) return symmetric_->Run(a, tau, band, sharer);
    }
    Tridiagonalize(a, pair_, tau, band, sharer);
  }

 private:
  // Below this, whole cache lines are most of the matrix.
  static constexpr int64_t kMinSymmetricSize = 24;

  Matrix<T> pair_;
  std::optional<SymmetricReduction<Real<T>>> symmetric_;
};

template <typename T>
void ReverseRows(const Matrix<T>& matrix) {
  for (int64_t i = 0; i < matrix.rows; ++i) {
    std::reverse(matrix[i], matrix[i] + matrix.columns);
  }
}

// The upper triangle is the lower one of the matrix with its indices reversed.
template <typename T>
void Eigh(const Problem& problem, const Arrays& arrays, Workspace& workspace) {
  using R = Real<T>;
  const int64_t n = problem.rows;
  const Matrix<T> a = workspace.TakeMatrix<T>(n, n);
  const Matrix<T> vectors = workspace.TakeMatrix<T>(n, n);
  const Reduction<T> reduction(workspace, n);
  T* tau = workspace.Take<T>(n);
  const Householder<T> householder(workspace, n, n);
  const Band band(workspace, n);
  DivideAndConquer<R> solver(workspace, n);
  if (workspace.measuring()) return;

  R* values = arrays.Output<R>(1);
  int32_t& info = *arrays.Output<int32_t>(2);
  info = 0;
  if (n == 0) return;
  const bool lower = problem.decomposition.lower;
  const View<T> input = arrays.Input<T>(0, n);
  LoadHermitian(lower ? input : View<T>{input.data + n * n - 1, -n, -1}, a);
  const double scale = Blas<T>::Normalize(a);
  if (!std::isnan(scale)) {
    reduction.Run(a, tau, band, workspace.sharer());
    if (!lower) {
      std::reverse(band.diagonal, band.diagonal + n);
      std::reverse(band.off_diagonal, band.off_diagonal + n - 1);
    }
  }
  if (std::isnan(scale) || !solver.Run(band, workspace.sharer())) {
    Fill(arrays.Output<T>(0, n, n), std::numeric_limits<R>::quiet_NaN());
    std::fill_n(values, n, std::numeric_limits<R>::quiet_NaN());
    info = 1;
    return;
  }
  band.Sort(/*ascending=*/true);
  for (int64_t i = 0; i < n; ++i) {
    values[i] = band.diagonal[band.order[i]] / scale;
    std::copy_n(solver.vectors()[band.order[i]], n, vectors[i]);
  }
  if (!lower) ReverseRows(vectors);
  householder.MultiplyByQ(a.Block(0, 1, n - 1, n - 1), tau, vectors.From(0, 1),
                          workspace.sharer());
  if (!lower) ReverseRows(vectors);
  Blas<T>::Copy(vectors.view().Transposed(), arrays.Output<T>(0, n, n));
}

template <typename T>
void Tridiagonal(const Problem& problem, const Arrays& arrays,
                 Workspace& workspace) {
  using R = Real<T>;
  const int64_t n = problem.rows;
  const Matrix<T> a = workspace.TakeMatrix<T>(n, n);
  const Reduction<T> reduction(workspace, n);
  const Band band(workspace, n);
  if (workspace.measuring()) return;

  const bool lower = problem.decomposition.lower;
  const View<T> input = arrays.Input<T>(0, n);
  LoadHermitian(lower ? input : View<T>{input.data + n * n - 1, -n, -1}, a);
  T* tau = arrays.Output<T>(3);
  reduction.Run(a, tau, band, workspace.sharer());
  if (!lower) std::reverse(tau, tau + n - 1);
  const auto place = [&](int64_t i, int64_t size) {
    return lower ? i : size - 1 - i;
  };
  const Matrix<T> packed = arrays.Output<T>(0, n, n);
  Blas<T>::Copy(input, packed);
  for (int64_t j = 0; j < n; ++j) {
    arrays.Output<R>(1)[place(j, n)] = band.diagonal[j];
    if (j + 1 < n) arrays.Output<R>(2)[place(j, n - 1)] = band.off_diagonal[j];
    a[j][j] = std::real(a[j][j]);
    for (int64_t i = j; i < n; ++i) packed[place(i, n)][place(j, n)] = a[j][i];
  }
}

}  // namespace

Routine TridiagonalRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return Tridiagonal<T>; });
}

Routine EighRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return Eigh<T>; });
}

}  // namespace thunkrt::linalg
