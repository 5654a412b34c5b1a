#include "backends/highway/linalg/householder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/highway/linalg/blas.h"

namespace thunkrt::linalg {
namespace {

// Reflectors that are applied together. More make better products, but add work
// that grows as their square.
constexpr int64_t kBlock = 16;
// Forming a block pays only if it has this many vectors to act on.
constexpr int64_t kMinBlockVectors = 24;

template <typename T>
Real<T> SquaredNorm(T* x, int64_t length) {
  using R = Real<T>;
  R* parts = reinterpret_cast<R*>(x);
  R sum = 0;
  Blas<R>::AddProduct(
      Matrix<R>::Row(&sum, 1), {parts},
      Matrix<R>::Column(parts, length * (kIsComplex<T> ? 2 : 1)));
  return sum;
}

}  // namespace

template <typename T>
Householder<T>::Householder(Workspace& workspace, int64_t count,
                            int64_t length) {
  const bool blocks = count >= kMinBlockVectors;
  rows_ = workspace.TakeMatrix<T>(blocks ? kBlock : 2, length);
  projections_ =
      workspace.TakeMatrix<T>(blocks ? count : 1, blocks ? kBlock : count);
  if (!blocks) return;
  columns_ = workspace.TakeMatrix<T>(length, kBlock);
  gram_ = workspace.TakeMatrix<T>(kBlock, kBlock);
  coupling_ = workspace.TakeMatrix<T>(kBlock, kBlock);
  weights_ = workspace.TakeMatrix<T>(count, kBlock);
}

template <typename T>
T Householder<T>::Make(T* x, int64_t length) {
  using R = Real<T>;
  using Limits = std::numeric_limits<R>;
  R tail = SquaredNorm(x + 1, length - 1);
  double scale = 1;
  if (!(tail > Limits::min() / Limits::epsilon() &&
        tail + std::norm(x[0]) <= Limits::max())) {
    const auto is_zero = [](T value) { return value == T{0}; };
    if (std::imag(x[0]) == 0 && std::all_of(x + 1, x + length, is_zero))
      return 0;
    scale = Blas<T>::Normalize(Matrix<T>::Row(x, length));
    tail = SquaredNorm(x + 1, length - 1);
  }
  const T alpha = x[0];
  const R beta =
      -std::copysign(std::sqrt(std::norm(alpha) + tail), std::real(alpha));
  Blas<T>::Divide(x + 1, length - 1, alpha - beta);
  x[0] = static_cast<R>(beta / scale);
  return (beta - alpha) / beta;
}

template <typename T>
void Householder<T>::Reflect(const T* v, T tau, const Matrix<T>& vectors,
                             const Sharer& sharer) const {
  if (tau == T{0} || vectors.rows == 0) return;
  const int64_t length = vectors.columns;
  const Matrix<T> row = Matrix<T>::Row(rows_[0], length);
  const Matrix<T> column =
      Matrix<T>::Column(rows_[kIsComplex<T> ? 1 : 0], length);
  std::copy_n(v, length, row.data);
  row.data[0] = 1;
  if (kIsComplex<T>)
    std::transform(row.data, row.data + length, column.data, Conjugate<T>);
  T* weights = projections_.data;
  std::fill_n(weights, vectors.rows, T{0});
  Blas<T>::AddProduct(Matrix<T>::Column(weights, vectors.rows), vectors.view(),
                      column, sharer);
  for (int64_t i = 0; i < vectors.rows; ++i) weights[i] *= tau;
  Blas<T>::SubtractProduct(vectors, {weights, 1}, row, sharer);
}

template <typename T>
Matrix<T> Householder<T>::CouplingOf(const Matrix<T>& rows,
                                     const Matrix<T>& columns, const T* tau,
                                     bool adjoint) const {
  const int64_t count = rows.rows;
  const Matrix<T> gram = gram_.Block(0, 0, count, count);
  const Matrix<T> coupling = coupling_.Block(0, 0, count, count);
  Fill(gram, 0);
  Fill(coupling, 0);
  Blas<T>::AddProduct(gram, rows.view(), columns);
  for (int64_t i = 0; i < count; ++i) {
    Blas<T>::SubtractProduct(coupling.Block(i, 0, 1, count),
                             gram.view().From(i, 0),
                             coupling.Block(0, 0, i, count));
    coupling[i][i] = 1;
    for (int64_t j = 0; j <= i; ++j) coupling[i][j] *= tau[i];
  }
  if (!adjoint) return coupling;
  Blas<T>::Copy(coupling.view().Adjoint(), gram);
  return gram;
}

template <typename T>
void Householder<T>::ReflectByBlock(const Matrix<T>& reflectors, const T* tau,
                                    bool adjoint, const Matrix<T>& vectors,
                                    const Sharer& sharer) const {
  const int64_t count = reflectors.rows;
  if (vectors.rows < kMinBlockVectors) {
    for (int64_t done = 0; done < count; ++done) {
      const int64_t i = adjoint ? done : count - 1 - done;
      Reflect(reflectors[i] + i, adjoint ? Conjugate(tau[i]) : tau[i],
              vectors.From(0, i), sharer);
    }
    return;
  }
  const Matrix<T> rows = rows_.Block(0, 0, count, vectors.columns);
  const Matrix<T> columns = columns_.Block(0, 0, vectors.columns, count);
  Blas<T>::Copy(reflectors.view(), rows);
  for (int64_t i = 0; i < count; ++i) *std::fill_n(rows[i], i, T{0}) = 1;
  Blas<T>::Copy(rows.view().Adjoint(), columns);
  const Matrix<T> coupling = CouplingOf(rows, columns, tau, adjoint);
  const Matrix<T> projections = projections_.Block(0, 0, vectors.rows, count);
  const Matrix<T> weights = weights_.Block(0, 0, vectors.rows, count);
  Fill(projections, 0);
  Fill(weights, 0);
  Blas<T>::AddProduct(projections, vectors.view(), columns, sharer);
  Blas<T>::AddProduct(weights, projections.view(), coupling);
  Blas<T>::SubtractProduct(vectors, weights.view(), rows, sharer);
}

template <typename T>
void Householder<T>::Factor(const Matrix<T>& vectors, T* tau,
                            const Sharer& sharer) const {
  const int64_t count = std::min(vectors.rows, vectors.columns);
  for (int64_t first = 0; first < count; first += kBlock) {
    const int64_t size = std::min(kBlock, count - first);
    const Matrix<T> block =
        vectors.Block(first, first, size, vectors.columns - first);
    for (int64_t i = 0; i < size; ++i) {
      tau[first + i] = Make(block[i] + i, block.columns - i);
      Reflect(block[i] + i, Conjugate(tau[first + i]), block.From(i + 1, i),
              sharer);
    }
    ReflectByBlock(block, tau + first, /*adjoint=*/true,
                   vectors.From(first + size, first), sharer);
  }
}

template <typename T>
void Householder<T>::MultiplyByQ(const Matrix<T>& reflectors, const T* tau,
                                 const Matrix<T>& vectors, const Sharer& sharer,
                                 bool from_identity) const {
  for (int64_t first = RoundUp(reflectors.rows, kBlock) - kBlock; first >= 0;
       first -= kBlock) {
    const Matrix<T> block = reflectors.Block(
        first, first, std::min(kBlock, reflectors.rows - first),
        reflectors.columns - first);
    ReflectByBlock(block, tau + first, /*adjoint=*/false,
                   vectors.From(from_identity ? first : 0, first), sharer);
  }
}

template <typename T>
void Householder<T>::MultiplyByAdjointOfQ(const Matrix<T>& reflectors,
                                          const T* tau,
                                          const Matrix<T>& vectors,
                                          const Sharer& sharer) const {
  for (int64_t first = 0; first < reflectors.rows; first += kBlock) {
    const Matrix<T> block = reflectors.Block(
        first, first, std::min(kBlock, reflectors.rows - first),
        reflectors.columns - first);
    ReflectByBlock(block, tau + first, /*adjoint=*/true, vectors.From(0, first),
                   sharer);
  }
}

template class Householder<float>;
template class Householder<double>;
template class Householder<std::complex<float>>;
template class Householder<std::complex<double>>;

}  // namespace thunkrt::linalg
