#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_SCHUR_FORM_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_SCHUR_FORM_H_

#include <algorithm>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "backends/highway/linalg/hessenberg.h"
#include "backends/highway/linalg/matrix.h"

namespace thunkrt::linalg {

// Eigenvalues are found in double for every type.
template <typename T>
using Wide = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;

// scale * a = P D Q form inverse(P D Q), for a permutation P, a diagonal D of
// powers of two, and a unitary Q. W is double or complex<double>.
template <typename W>
class SchurForm {
 public:
  SchurForm(Workspace& workspace, int64_t size, bool with_vectors);

  // Returns false if `a` is not finite, or the iteration does not converge.
  // With `balance`, D evens out rows and columns, which makes the eigenvalues
  // of a badly scaled matrix accurate. Otherwise it is the identity.
  template <typename T>
  bool Find(const T* a, bool balance, const Sharer& sharer) {
    for (int64_t i = 0; i < form_.rows; ++i)
      std::copy_n(a + i * form_.rows, form_.rows, form_[i]);
    return FindInPlace(balance, std::numeric_limits<Real<T>>::epsilon(),
                       sharer);
  }

  double scale() const { return scale_; }
  const Matrix<W>& form() const { return form_; }
  const Matrix<W>& vectors() const {
    return vectors_;
  }  // Q's columns, as rows.
  // The row of `a` that P took to row i, and D's element there.
  int64_t origin(int64_t i) const { return origins_[i]; }
  double weight(int64_t i) const { return weights_[i]; }
  // Of the form. The first of a conjugate pair is above the real axis.
  std::complex<double> Eigenvalue(int64_t i) const;

 private:
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
  };

  bool FindInPlace(bool balance, double epsilon, const Sharer& sharer);
  void Exchange(int64_t i, int64_t j) const;
  // Moves aside the eigenvalues that zeros expose, and returns the other rows.
  Range Isolate() const;
  // Evens out row and column i within `rest`. Returns whether that helped.
  bool Balance(int64_t i, Range rest) const;

  Matrix<W> form_;
  Matrix<W> vectors_;
  int64_t* origins_;
  double* weights_;
  Hessenberg<W> hessenberg_;
  double scale_ = 1;
};

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_SCHUR_FORM_H_
