#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_HOUSEHOLDER_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_HOUSEHOLDER_H_

#include <cstdint>

#include "backends/highway/linalg/matrix.h"

namespace thunkrt::linalg {

// Reflectors I - tau * v * adjoint(v), in LAPACK's form: v starts with a 1 that
// is not stored. The vectors that they act on are the *rows* of a Matrix, which
// therefore holds the transpose of the matrix that LAPACK would speak of.
template <typename T>
class Householder {
 public:
  // For at most `count` vectors or reflectors at a time, of `length` at most.
  Householder(Workspace& workspace, int64_t count, int64_t length);

  // Returns the tau of the reflector whose adjoint takes x to a real multiple
  // of the first axis. That multiple replaces x[0], and v the rest.
  static T Make(T* x, int64_t length);

  // Reflects every row of `vectors`. v[0] is ignored.
  void Reflect(const T* v, T tau, const Matrix<T>& vectors,
               const Sharer& sharer) const;

  // QR. Reflector i is left in row i, from column i on.
  void Factor(const Matrix<T>& vectors, T* tau, const Sharer& sharer) const;

  // Multiplies every row of `vectors` by Q, the product of `reflectors`. If
  // they start as the identity, saying so skips the zeros.
  void MultiplyByQ(const Matrix<T>& reflectors, const T* tau,
                   const Matrix<T>& vectors, const Sharer& sharer,
                   bool from_identity = false) const;
  void MultiplyByAdjointOfQ(const Matrix<T>& reflectors, const T* tau,
                            const Matrix<T>& vectors,
                            const Sharer& sharer) const;

 private:
  // Applies the product of a few reflectors, or its adjoint.
  void ReflectByBlock(const Matrix<T>& reflectors, const T* tau, bool adjoint,
                      const Matrix<T>& vectors, const Sharer& sharer) const;
  // Returns the triangle t for which rows * conjugate(v) * t * transpose(v) is
  // what the block takes from the rows.
  Matrix<T> CouplingOf(const Matrix<T>& rows, const Matrix<T>& columns,
                       const T* tau, bool adjoint) const;

  Matrix<T> rows_;     // A block's reflectors, with their ones and zeros.
  Matrix<T> columns_;  // Their adjoint.
  Matrix<T> gram_;
  Matrix<T> coupling_;
  Matrix<T> projections_;
  Matrix<T> weights_;
};

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_HOUSEHOLDER_H_
