#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_HESSENBERG_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_HESSENBERG_H_

#include <cstdint>

#include "backends/highway/linalg/householder.h"
#include "backends/highway/linalg/matrix.h"

namespace thunkrt::linalg {

// Finds Q such that adjoint(Q) * a * Q is zero below its first subdiagonal.
template <typename T>
class Hessenberg {
 public:
  Hessenberg(Workspace& workspace, int64_t size);

  void Reduce(const View<T>& a, const Sharer& sharer) const;

  // The result, with Q's reflectors in the place of its zeros.
  View<T> packed() const { return columns_.view().Transposed(); }
  const T* tau() const { return tau_; }
  // Sets the rows of `vectors` to the columns of Q.
  void FormQ(const Matrix<T>& vectors, const Sharer& sharer) const;

 private:
  Matrix<T> columns_;
  Matrix<T> pair_;
  T* tau_;
  Householder<T> householder_;
};

// Takes the Hessenberg matrix `h` to Schur form by the QR iteration, as
// LAPACK's lahqr, and turns the rows of `vectors`, the columns of Q, with it. A
// real matrix keeps a 2 by 2 block, with equal diagonal elements, for each pair
// of complex eigenvalues. Without vectors only the diagonal blocks are right.
//
// W is double or complex<double>, and `epsilon` that of the results' type. The
// elements must be finite. Returns false if it does not converge.
template <typename W>
bool IterateToSchurForm(const Matrix<W>& h, const Matrix<W>& vectors,
                        double epsilon);

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_HESSENBERG_H_
