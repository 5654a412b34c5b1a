#include "backends/highway/linalg/hessenberg.h"

#include <algorithm>

#include "backends/highway/linalg/blas.h"
#include "backends/highway/linalg/routines.h"

namespace thunkrt::linalg {

template <typename T>
Hessenberg<T>::Hessenberg(Workspace& workspace, int64_t size)
    : columns_(workspace.TakeMatrix<T>(size, size)),
      pair_(workspace.TakeMatrix<T>(2, size)),
      tau_(workspace.Take<T>(size)),
      householder_(workspace, size, size) {}

template <typename T>
void Hessenberg<T>::Reduce(const View<T>& a, const Sharer& sharer) const {
  const int64_t n = columns_.rows;
  Blas<T>::Copy(a.Transposed(), columns_);
  for (int64_t i = 0; i + 1 < n; ++i) {
    const int64_t length = n - i - 1;
    tau_[i] = Householder<T>::Make(columns_[i] + i + 1, length);
    if (tau_[i] == T{0}) continue;
    T* v = pair_[0];
    std::copy_n(columns_[i] + i + 1, length, v);
    v[0] = 1;
    // From the right: rest -= tau * (rest * v) * adjoint(v).
    const Matrix<T> rest = columns_.From(i + 1, 0);
    const Matrix<T> image = Matrix<T>::Row(pair_[1], n);
    Fill(image, 0);
    Blas<T>::AddProduct(image, {v}, rest, sharer);
    for (int64_t j = 0; j < n; ++j) image.data[j] *= tau_[i];
    Blas<T>::SubtractProduct(rest, View<T>{v, 1}.Conjugated(), image, sharer);
    householder_.Reflect(v, Conjugate(tau_[i]), rest.From(0, i + 1), sharer);
  }
}

template <typename T>
void Hessenberg<T>::FormQ(const Matrix<T>& vectors,
                          const Sharer& sharer) const {
  const int64_t count = columns_.rows - 1;
  SetIdentity(vectors);
  householder_.MultiplyByQ(columns_.Block(0, 1, count, count), tau_,
                           vectors.From(1, 1), sharer, /*from_identity=*/true);
}

template class Hessenberg<double>;
template class Hessenberg<std::complex<double>>;

namespace {

template <typename T>
void ReduceToHessenberg(const Problem& problem, const Arrays& arrays,
                        Workspace& workspace) {
  const int64_t n = problem.rows;
  const Hessenberg<T> hessenberg(workspace, n);
  if (workspace.measuring()) return;

  hessenberg.Reduce(arrays.Input<T>(0, n), workspace.sharer());
  Blas<T>::Copy(hessenberg.packed(), arrays.Output<T>(0, n, n));
  std::copy_n(hessenberg.tau(), n - 1, arrays.Output<T>(1));
}

}  // namespace

Routine HessenbergRoutine(ElementType type) {
  return ForType(type, []<typename T>(T) { return ReduceToHessenberg<T>; });
}

}  // namespace thunkrt::linalg
