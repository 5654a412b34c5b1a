#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_VECTOR_KERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_VECTOR_KERNELS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "backends/highway/linalg/matrix.h"

// The inner loops of all the linear algebra, on float or double.

namespace thunkrt::linalg {

// c += sign * a * b, where b is row-major and as wide as c.
template <typename R>
struct Update {
  Matrix<R> c;
  View<R> a;
  Matrix<R> b;
  R sign = 1;
  // Treats the columns as pairs, and multiplies the product by i.
  bool times_i = false;
};

// (from, to) becomes (cosine * from + sine * to, cosine * to - sine * from).
template <typename R>
struct Rotation {
  int32_t from = 0;
  int32_t to = 0;
  R cosine = 1;
  R sine = 0;
};

template <typename R>
struct VectorKernels {
  void (*update)(const Update<R>& update);
  void (*divide)(R* values, int64_t count, R divisor);
  // Rotates rows, which are aligned and a whole number of cache lines long.
  void (*rotate)(const Matrix<R>& matrix,
                 absl::Span<const Rotation<R>> rotations);
  bool has_times_i;
};

template <typename R>
const VectorKernels<R>& GetVectorKernels();

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_VECTOR_KERNELS_H_
