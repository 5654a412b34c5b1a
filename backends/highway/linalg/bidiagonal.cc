// Demmel and Kahan's implicit QR iteration, which finds even tiny singular
// values to high relative accuracy. Chasing upwards is chasing downwards with a
// `step` of -1 and the left and right vectors exchanged.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "backends/highway/linalg/rotations.h"

namespace thunkrt::linalg {
namespace {

constexpr int64_t kMaxSweepsPerValue = 6;

double Sign(double x) { return std::copysign(1.0, x); }

// The decomposition of [[f, g], [0, h]], where g is not 0.
struct PairSvd {
  double large = 0;
  double small = 0;
  Givens left;
  Givens right;
};

// The sizes of the values, and the vectors, if f is at least as large as h.
PairSvd DecomposeOrderedPair(double f, double g, double h) {
  const double fa = std::abs(f);
  const double ha = std::abs(h);
  if (fa / std::abs(g) < kRoundingError<double>) {
    return {std::abs(g), fa / std::abs(g) * ha, {1, h / g}, {f / g, 1}};
  }
  const double l = (fa - ha) / fa;
  const double m = g / f;
  const double s = std::sqrt((2 - l) * (2 - l) + m * m);
  const double r = l == 0 ? std::abs(m) : std::sqrt(l * l + m * m);
  const double a = (s + r) / 2;
  const double t = (m / (s + 2 - l) + m / (r + l)) * (1 + a);
  const double length = std::sqrt(t * t + 4);
  const Givens right{2 / length, t / length};
  return {fa * a,
          ha / a,
          {(right.cosine + right.sine * m) / a, h / f * right.sine / a},
          right};
}

PairSvd DecomposePair(double f, double g, double h) {
  const bool swapped = std::abs(h) > std::abs(f);
  PairSvd svd =
      swapped ? DecomposeOrderedPair(h, g, f) : DecomposeOrderedPair(f, g, h);
  if (swapped) {
    std::swap(svd.left, svd.right);
    std::swap(svd.left.cosine, svd.left.sine);
    std::swap(svd.right.cosine, svd.right.sine);
  }
  // The largest element fixes the sign of the larger value.
  double sign = Sign(svd.right.cosine) * Sign(svd.left.cosine) * Sign(f);
  if (std::abs(g) > std::max(std::abs(f), std::abs(h))) {
    sign = Sign(svd.right.sine) * Sign(svd.left.cosine) * Sign(g);
  } else if (swapped) {
    sign = Sign(svd.right.sine) * Sign(svd.left.sine) * Sign(h);
  }
  svd.large *= sign;
  svd.small *= sign * Sign(f) * Sign(h);
  return svd;
}

// An unreduced block, in the direction of the chase.
template <typename R>
struct Chase {
  const Band& band;
  int64_t first;
  int64_t last;
  int64_t step;
  Basis<R>& left;
  Basis<R>& right;

  double& d(int64_t i) const { return band.diagonal[i]; }
  double& e(int64_t i) const { return band.Between(i, step); }

  // A lower bound on the smallest value, unless the block is found to split.
  std::optional<double> BoundOrSplit(double tolerance) const {
    if (std::abs(e(last - step)) <= tolerance * std::abs(d(last))) {
      e(last - step) = 0;
      return std::nullopt;
    }
    double mu = std::abs(d(first));
    double bound = mu;
    for (int64_t i = first; i != last; i += step) {
      if (std::abs(e(i)) <= tolerance * mu) {
        e(i) = 0;
        return std::nullopt;
      }
      mu = std::abs(d(i + step)) * (mu / (mu + std::abs(e(i))));
      bound = std::min(bound, mu);
    }
    return bound;
  }

  void SweepWithoutShift() const {
    Givens column;
    Givens row;
    for (int64_t i = first; i != last; i += step) {
      column = Givens::Of(d(i) * column.cosine, e(i));
      if (i != first) e(i - step) = row.sine * column.length;
      row = Givens::Of(row.cosine * column.length, d(i + step) * column.sine);
      d(i) = row.length;
      right.Rotate(i, i + step, column);
      left.Rotate(i, i + step, row);
    }
    const double h = d(last) * column.cosine;
    d(last) = h * row.cosine;
    e(last - step) = h * row.sine;
  }

  void Sweep(double shift) const {
    double f =
        (std::abs(d(first)) - shift) * (Sign(d(first)) + shift / d(first));
    double g = e(first);
    for (int64_t i = first; i != last; i += step) {
      const int64_t next = i + step;
      const Givens column = Givens::Of(f, g);
      if (i != first) e(i - step) = column.length;
      const double above = column.cosine * e(i) - column.sine * d(i);
      const double below = column.cosine * d(next);
      const Givens row = Givens::Of(column.cosine * d(i) + column.sine * e(i),
                                    column.sine * d(next));
      d(i) = row.length;
      f = row.cosine * above + row.sine * below;
      d(next) = row.cosine * below - row.sine * above;
      if (next != last) {
        g = row.sine * e(next);
        e(next) *= row.cosine;
      }
      right.Rotate(i, next, column);
      left.Rotate(i, next, row);
    }
    e(last - step) = f;
  }

  // Returns false if the block split instead.
  bool Iterate(double tolerance, double largest) const {
    const std::optional<double> smallest = BoundOrSplit(tolerance);
    if (!smallest) return false;
    // A shift is left out where it would spoil the smallest value.
    double shift = 0;
    if (band.size * tolerance * (*smallest / largest) >
        std::max(kRoundingError<R>, tolerance / 100)) {
      shift = std::abs(
          DecomposePair(d(last - step), e(last - step), d(last)).small);
    }
    const double ratio = shift / d(first);
    if (shift == 0 || ratio * ratio < kRoundingError<R>) {
      SweepWithoutShift();
    } else {
      Sweep(shift);
    }
    return true;
  }
};

// The size under which an off-diagonal element changes no value noticeably.
double Negligible(const Band& band, double tolerance) {
  double mu = std::abs(band.diagonal[0]);
  double smallest = mu;
  for (int64_t i = 1; i < band.size && smallest > 0; ++i) {
    mu = std::abs(band.diagonal[i]) *
         (mu / (mu + std::abs(band.off_diagonal[i - 1])));
    smallest = std::min(smallest, mu);
  }
  const double n = band.size;
  return std::max(
      tolerance * smallest / std::sqrt(n),
      kMaxSweepsPerValue * n * n * std::numeric_limits<double>::min());
}

}  // namespace

template <typename R>
bool DiagonalizeBidiagonal(const Band& band, Basis<R>& left, Basis<R>& right) {
  if (band.size == 0) return true;
  double* d = band.diagonal;
  double* e = band.off_diagonal;
  const double tolerance =
      kRoundingError<R> *
      std::clamp(std::pow(kRoundingError<R>, -0.125), 10.0, 100.0);
  const double negligible = Negligible(band, tolerance);
  int64_t rotations_left = kMaxSweepsPerValue * band.size * band.size;
  int64_t last_top = -1;
  int64_t last_bottom = -1;
  bool downwards = true;
  for (int64_t bottom = band.size - 1; bottom > 0;) {
    int64_t top = bottom;
    double largest = std::abs(d[bottom]);
    for (; top > 0 && std::abs(e[top - 1]) > negligible; --top) {
      largest = std::max({largest, std::abs(d[top - 1]), std::abs(e[top - 1])});
    }
    if (top > 0) e[top - 1] = 0;
    if (top == bottom - 1) {
      const PairSvd svd = DecomposePair(d[top], e[top], d[bottom]);
      d[top] = svd.large;
      d[bottom] = svd.small;
      left.Rotate(top, bottom, svd.left);
      right.Rotate(top, bottom, svd.right);
    }
    if (top >= bottom - 1) {
      bottom = top - 1;
      continue;
    }
    if (top > last_bottom || bottom < last_top) {  // A new block.
      downwards = std::abs(d[top]) >= std::abs(d[bottom]);
    }
    const Chase<R> chase = downwards
                               ? Chase<R>{band, top, bottom, 1, left, right}
                               : Chase<R>{band, bottom, top, -1, right, left};
    if (!chase.Iterate(tolerance, largest)) continue;
    last_top = top;
    last_bottom = bottom;
    rotations_left -= bottom - top;
    if (rotations_left < 0) return false;
  }
  return std::all_of(d, d + band.size,
                     [](double value) { return std::isfinite(value); });
}

template bool DiagonalizeBidiagonal(const Band&, Basis<float>&, Basis<float>&);
template bool DiagonalizeBidiagonal(const Band&, Basis<double>&,
                                    Basis<double>&);

}  // namespace thunkrt::linalg
