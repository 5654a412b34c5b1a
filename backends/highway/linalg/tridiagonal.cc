// The implicit QL iteration with Wilkinson's shift. QR is the same, run from
// the other end, so everything takes a `step` of 1 or -1.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/highway/linalg/rotations.h"

namespace thunkrt::linalg {
namespace {

constexpr int64_t kMaxSweepsPerValue = 30;

// Diagonalises the 2 by 2 block at i, with the value of larger size first.
Givens DiagonalizePair(const Band& band, int64_t i) {
  const double a = band.diagonal[i];
  const double b = std::exchange(band.off_diagonal[i], 0);
  const double c = band.diagonal[i + 1];
  const double sum = a + c;
  const double root = std::hypot(a - c, 2 * b);
  const double first = (sum < 0 ? sum - root : sum + root) / 2;
  const auto [small, large] =
      std::abs(a) > std::abs(c) ? std::pair(c, a) : std::pair(a, c);
  band.diagonal[i] = first;
  band.diagonal[i + 1] =
      sum == 0 ? -first : large / first * small - b / first * b;

  const double gap = a >= c ? a - c + root : a - c - root;
  Givens rotation;
  if (std::abs(gap) > std::abs(2 * b)) {
    const double cotangent = -2 * b / gap;
    rotation.sine = 1 / std::sqrt(1 + cotangent * cotangent);
    rotation.cosine = cotangent * rotation.sine;
  } else {
    const double tangent = -gap / (2 * b);
    rotation.cosine = 1 / std::sqrt(1 + tangent * tangent);
    rotation.sine = tangent * rotation.cosine;
  }
  if ((sum >= 0) == (a >= c)) return {-rotation.sine, rotation.cosine};
  return rotation;
}

// Chases a bulge from `last` back to `first`, which converges.
template <typename R>
void Sweep(const Band& band, int64_t first, int64_t last, int64_t step,
           Basis<R>& vectors) {
  double* d = band.diagonal;
  const double coupling = band.Between(first, step);
  const double ratio = (d[first + step] - d[first]) / (2 * coupling);
  double g = d[last] - d[first] +
             coupling / (ratio + std::copysign(std::hypot(ratio, 1), ratio));
  double p = 0;
  Givens rotation{1, 1};
  for (int64_t i = last - step; i != first - step; i -= step) {
    const double b = rotation.cosine * band.Between(i, step);
    rotation = Givens::Of(g, rotation.sine * band.Between(i, step));
    if (i != last - step) band.Between(i + step, step) = rotation.length;
    g = d[i + step] - p;
    const double r = (d[i] - g) * rotation.sine + 2 * rotation.cosine * b;
    p = rotation.sine * r;
    d[i + step] = g + p;
    g = rotation.cosine * r - b;
    vectors.Rotate(i + step, i, rotation);
  }
  d[first] -= p;
  band.Between(first, step) = g;
}

// Where the block that starts at `first` ends, at `limit` at the latest.
template <typename R>
int64_t SplitBlock(const Band& band, int64_t first, int64_t limit,
                   int64_t step) {
  constexpr double kTolerance = kRoundingError<R> * kRoundingError<R>;
  for (int64_t i = first; i != limit; i += step) {
    double& e = band.Between(i, step);
    if (e * e <=
        kTolerance * std::abs(band.diagonal[i] * band.diagonal[i + step]) +
            std::numeric_limits<double>::min()) {
      e = 0;
      return i;
    }
  }
  return limit;
}

}  // namespace

template <typename R>
bool DiagonalizeTridiagonal(const Band& band, Basis<R>& vectors) {
  int64_t sweeps_left = kMaxSweepsPerValue * band.size;
  for (int64_t next = 0; next < band.size;) {
    int64_t first = next;
    int64_t limit = SplitBlock<R>(band, first, band.size - 1, 1);
    next = limit + 1;
    if (std::abs(band.diagonal[limit]) < std::abs(band.diagonal[first])) {
      std::swap(first, limit);
    }
    const int64_t step = limit > first ? 1 : -1;
    while (first != limit + step) {
      const int64_t last = SplitBlock<R>(band, first, limit, step);
      if (last == first + step) {
        const int64_t low = std::min(first, last);
        vectors.Rotate(low, low + 1, DiagonalizePair(band, low));
      }
      if (std::abs(last - first) <= 1) {
        first = last + step;
      } else if (--sweeps_left < 0) {
        return false;
      } else {
        Sweep(band, first, last, step, vectors);
      }
    }
  }
  return std::all_of(band.diagonal, band.diagonal + band.size,
                     [](double value) { return std::isfinite(value); });
}

template bool DiagonalizeTridiagonal(const Band&, Basis<float>&);
template bool DiagonalizeTridiagonal(const Band&, Basis<double>&);

}  // namespace thunkrt::linalg
