#ifndef THUNKRT_BACKENDS_HIGHWAY_LINALG_SECULAR_H_
#define THUNKRT_BACKENDS_HIGHWAY_LINALG_SECULAR_H_

#include <cstdint>

// The eigenvalues and vectors of diag(poles) + weights * transpose(weights).
// The values are the roots of 1 + the sum of weight^2 / (pole - x), one above
// each pole.

namespace thunkrt::linalg {

struct Secular {
  int64_t size = 0;
  double* poles = nullptr;    // Strictly ascending, and of about unit size.
  double* weights = nullptr;  // None is negligible.
  // Each root is its origin, which is the nearer pole, plus its offset. Its
  // distances from the poles are then known to full precision.
  double* origins = nullptr;
  double* offsets = nullptr;

  // Sets root `k`, to a relative `tolerance` in the terms of the sum.
  void FindRoot(int64_t k, double tolerance) const;
  // Once all are found: replaces weight `i` by the one for which they are
  // exact, which makes the vectors orthogonal (Gu and Eisenstat).
  void RefitWeight(int64_t i) const;
  // Once all are refitted: writes vector `k`, of unit length. Its element i
  // goes to `places[i]`.
  template <typename R>
  void WriteVector(int64_t k, const int32_t* places, R* vector) const;
};

}  // namespace thunkrt::linalg

#endif  // THUNKRT_BACKENDS_HIGHWAY_LINALG_SECULAR_H_
