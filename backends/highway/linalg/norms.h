#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_NORMS_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_NORMS_H_

#include <cmath>
#include <complex>
#include <cstdint>

#include "backends/highway/linalg/matrix.h"

namespace thunkrt::linalg {

// The size by which LAPACK compares complex numbers. It needs no square root.
template <typename T>
Real<T> Magnitude(T x) {
  if constexpr (kIsComplex<T>) return std::abs(x.real()) + std::abs(x.imag());
  return std::abs(x);
}

// The Euclidean length, even if squares would leave the range.
template <typename T>
double Length(const T* x, int64_t count, int64_t stride = 1) {
  constexpr double kMayUnderflow = 0x1p-900;
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double real = std::real(x[i * stride]);
    const double imaginary = std::imag(x[i * stride]);
    sum += real * real + imaginary * imaginary;
  }
  if (sum > kMayUnderflow && std::isfinite(sum)) return std::sqrt(sum);
  double length = 0;
  for (int64_t i = 0; i < count; ++i)
    length = std::hypot(length, std::abs(x[i * stride]));
  return length;
}

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_NORMS_H_
