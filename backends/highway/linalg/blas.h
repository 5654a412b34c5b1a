#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_BLAS_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_BLAS_H_

#include <cstdint>

#include "backends/highway/linalg/matrix.h"

namespace thunkrt::linalg {

// The matrix operations that the factorisations are made of. They use plain
// loops when tiny, and allocate nothing.
template <typename T>
struct Blas {
  // c += a * b and c -= a * b. b has the columns of c, and c overlaps neither.
  static void AddProduct(const Matrix<T>& c, const View<T>& a,
                         const Matrix<T>& b, const Sharer& sharer = kAlone) {
    Accumulate(c, 1, a, b, sharer);
  }
  static void SubtractProduct(const Matrix<T>& c, const View<T>& a,
                              const Matrix<T>& b,
                              const Sharer& sharer = kAlone) {
    Accumulate(c, -1, a, b, sharer);
  }

  static void Copy(const View<T>& from, const Matrix<T>& to) {
    if (to.rows * to.columns > kMaxPlainWork) return CopyBlocks(from, to);
    CopyPlainly(from, to);
  }

  static void Divide(T* values, int64_t count, T divisor) {
    if (kIsComplex<T> || count > kMaxPlainDivisions) {
      return DivideVectors(values, count, divisor);
    }
    for (int64_t i = 0; i < count; ++i) values[i] /= divisor;
  }

  // Overwrites x with the solution of a * solution = x.
  struct Triangle {
    View<T> a;
    bool lower = true;
    bool unit_diagonal = false;
  };
  static void Solve(const Triangle& triangle, const Matrix<T>& x,
                    const Sharer& sharer = kAlone);

  // Scales by a power of two, which it returns, so that the largest element is
  // near 1 and squares stay in range. Returns NaN if any is not finite.
  static double Normalize(const Matrix<T>& matrix);

 private:
  // Up to these sizes, a vector kernel takes longer to call than to do without.
  static constexpr int64_t kMaxPlainWork = 24;
  static constexpr int64_t kMaxPlainDivisions = 7;

  static void Accumulate(const Matrix<T>& c, Real<T> sign, const View<T>& a,
                         const Matrix<T>& b, const Sharer& sharer) {
    if (b.rows == 0) return;
    if (c.rows * c.columns * b.rows > kMaxPlainWork) {
      return AccumulateVectors(c, sign, a, b, sharer);
    }
    AccumulatePlainly(c, sign, a, b);
  }

  static void AccumulatePlainly(const Matrix<T>& c, Real<T> sign,
                                const View<T>& a, const Matrix<T>& b) {
    for (int64_t i = 0; i < c.rows; ++i) {
      for (int64_t j = 0; j < c.columns; ++j) {
        T sum = 0;
        for (int64_t p = 0; p < b.rows; ++p) sum += a(i, p) * b[p][j];
        c[i][j] += sign * sum;
      }
    }
  }

  static void CopyPlainly(const View<T>& from, const Matrix<T>& to) {
    for (int64_t i = 0; i < to.rows; ++i) {
      for (int64_t j = 0; j < to.columns; ++j) to[i][j] = from(i, j);
    }
  }

  static void AccumulateVectors(const Matrix<T>& c, Real<T> sign,
                                const View<T>& a, const Matrix<T>& b,
                                const Sharer& sharer);
  static void CopyBlocks(const View<T>& from, const Matrix<T>& to);
  static void DivideVectors(T* values, int64_t count, T divisor);
};

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_BLAS_H_
