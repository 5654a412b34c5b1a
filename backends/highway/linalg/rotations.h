#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_ROTATIONS_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_ROTATIONS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include "backends/highway/linalg/matrix.h"
#include "backends/highway/linalg/vector_kernels.h"

// The iterations that diagonalise a tridiagonal or bidiagonal matrix. They run
// in double for every type, and rotate vectors of the type's own precision.

namespace thunkrt::linalg {

// The rotation that takes (f, g) to (length, 0), with a cosine of at least 0.
// f and g come from a normalised matrix, so their squares cannot overflow.
struct Givens {
  double cosine = 1;
  double sine = 0;
  double length = 0;

  static Givens Of(double f, double g) {
    if (g == 0) return {1, 0, f};
    if (f == 0) return {0, std::copysign(1.0, g), std::abs(g)};
    constexpr double kMayUnderflow = 0x1p-900;
    const double square = f * f + g * g;
    const double length = std::copysign(
        square > kMayUnderflow ? std::sqrt(square) : std::hypot(f, g), f);
    return {f / length, g / length, length};
  }
};

// The rows of an identity matrix, as rotations turn them. Rotations wait in a
// queue, so that many pass over a strip of columns while it is in cache.
template <typename R>
class Basis {
 public:
  // A basis of size 0 ignores rotations.
  Basis(Workspace& workspace, int64_t size)
      : vectors_(workspace.TakeMatrix<R>(size, size)),
        capacity_(size * kQueuedSweeps),
        queue_(workspace.Take<Rotation<R>>(capacity_)) {}

  void Start(const Sharer& sharer) {
    sharer_ = &sharer;
    SetIdentity(Matrix<R>{vectors_.data, vectors_.rows, vectors_.stride,
                          vectors_.stride});
  }

  void Rotate(int64_t from, int64_t to, const Givens& by) {
    if (capacity_ == 0) return;
    queue_[queued_++] = {static_cast<int32_t>(from), static_cast<int32_t>(to),
                         static_cast<R>(by.cosine), static_cast<R>(by.sine)};
    if (queued_ == capacity_) Flush();
  }

  // Applies the rotations that wait, and returns the vectors.
  const Matrix<R>& Flush() {
    if (queued_ == 0) return vectors_;
    constexpr int64_t kLine = kAlignment / sizeof(R);
    const int64_t columns = RoundUp(vectors_.columns, kLine);
    sharer_->Share(CeilDiv(columns, 2 * kLine),
                   {.moved_bytes = 1.0 * queued_ * columns * sizeof(R)},
                   [&](int64_t begin, int64_t end) {
                     const int64_t first = begin * 2 * kLine;
                     const int64_t width =
                         std::min(end * 2 * kLine, columns) - first;
                     GetVectorKernels<R>().rotate(
                         vectors_.Block(0, first, vectors_.rows, width),
                         {queue_, static_cast<size_t>(queued_)});
                   });
    queued_ = 0;
    return vectors_;
  }

  // Sets `to` to the identity, with the vectors in `order` in its corner.
  template <typename T>
  void Extract(const int32_t* order, const Matrix<T>& to) {
    Flush();
    SetIdentity(to);
    for (int64_t i = 0; i < vectors_.rows; ++i) {
      std::copy_n(vectors_[order[i]], vectors_.columns, to[i]);
    }
  }

 private:
  // More reuse each strip longer, but push it out of L1 themselves.
  static constexpr int64_t kQueuedSweeps = 16;

  Matrix<R> vectors_;
  int64_t capacity_;
  Rotation<R>* queue_;
  int64_t queued_ = 0;
  const Sharer* sharer_ = &kAlone;
};

// Element i of the off-diagonal lies between elements i and i + 1 of the
// diagonal.
struct Band {
  Band(Workspace& workspace, int64_t size)
      : size(size),
        diagonal(workspace.Take<double>(size)),
        off_diagonal(workspace.Take<double>(size)),
        order(workspace.Take<int32_t>(size)) {}

  // The off-diagonal element between i and i + step, where step is 1 or -1.
  double& Between(int64_t i, int64_t step) const {
    return off_diagonal[step > 0 ? i : i - 1];
  }

  // Sets `order` to the positions of the diagonal, ascending or descending.
  void Sort(bool ascending) const {
    std::iota(order, order + size, 0);
    std::sort(order, order + size, [&](int32_t a, int32_t b) {
      if (diagonal[a] == diagonal[b]) return a < b;
      return (diagonal[a] < diagonal[b]) == ascending;
    });
  }

  int64_t size;
  double* diagonal;
  double* off_diagonal;
  int32_t* order;
};

// LAPACK's epsilon: the largest relative error of rounding.
template <typename R>
inline constexpr double kRoundingError = std::numeric_limits<R>::epsilon() / 2;

// Each leaves finite values, in no order, on the diagonal, or returns false if
// it does not converge.

// As LAPACK's steqr, for a symmetric band.
template <typename R>
bool DiagonalizeTridiagonal(const Band& band, Basis<R>& vectors);

// As LAPACK's bdsqr, for an upper band. The values may be negative.
template <typename R>
bool DiagonalizeBidiagonal(const Band& band, Basis<R>& left, Basis<R>& right);

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_ROTATIONS_H_
