#include "backends/highway/linalg/secular.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/linalg/secular.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using D = hn::ScalableTag<double>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

// Calls `body(i, load)` for each vector of [begin, end). `load(array, filler)`
// gives it an array's lanes, with `filler` beyond the end.
template <class Body>
HWY_INLINE void ForEachVector(int64_t begin, int64_t end, const Body& body) {
  int64_t i = begin;
  for (; i + kLanes <= end; i += kLanes) {
    body(i, [i](const double* array, double)
                HWY_ATTR { return hn::LoadU(D(), array + i); });
  }
  if (i == end) return;
  body(i, [i, end](const double* array, double filler) HWY_ATTR {
    return hn::LoadNOr(hn::Set(D(), filler), D(), array + i, end - i);
  });
}

// No root is near this.
constexpr double kFarPole = -0x1p40;

// weight / (pole - root k).
template <class Load>
HWY_INLINE V Quotients(const Secular& s, int64_t k, const Load& load) {
  const V distances =
      hn::Sub(hn::Sub(load(s.poles, kFarPole), hn::Set(D(), s.origins[k])),
              hn::Set(D(), s.offsets[k]));
  return hn::Div(load(s.weights, 0), distances);
}

// Writes the sum of the terms [begin, end) at root `k` so far, and its slope.
void SumTerms(const Secular& s, int64_t k, int64_t begin, int64_t end,
              double* sum, double* slope) {
  V sums = hn::Zero(D()), slopes = sums;
  ForEachVector(begin, end, [&](int64_t, const auto& load) HWY_ATTR {
    const V quotients = Quotients(s, k, load);
    sums = hn::MulAdd(quotients, load(s.weights, 0), sums);
    slopes = hn::MulAdd(quotients, quotients, slopes);
  });
  *sum = hn::ReduceSum(D(), sums);
  *slope = hn::ReduceSum(D(), slopes);
}

// The product of (root k - pole i) / (pole k - pole i) for k in [begin, end).
double MultiplyRatios(const Secular& s, int64_t i, int64_t begin, int64_t end) {
  const V pole = hn::Set(D(), s.poles[i]);
  V products = hn::Set(D(), 1);
  ForEachVector(begin, end, [&](int64_t, const auto& load) HWY_ATTR {
    const V to_roots =
        hn::Add(hn::Sub(load(s.origins, kFarPole), pole), load(s.offsets, 0));
    products = hn::Mul(
        products, hn::Div(to_roots, hn::Sub(load(s.poles, kFarPole), pole)));
  });
  double lanes[kLanes];
  hn::StoreU(products, D(), lanes);
  double product = 1;
  for (const double lane : lanes) product *= lane;
  return product;
}

// Elements [begin, end) of vector `k`, times `scale`, and up to a vector more.
void ScaleQuotients(const Secular& s, int64_t k, int64_t begin, int64_t end,
                    double scale, double* out) {
  ForEachVector(begin, end, [&](int64_t i, const auto& load) HWY_ATTR {
    hn::StoreU(hn::Mul(Quotients(s, k, load), hn::Set(D(), scale)), D(),
               out + (i - begin));
  });
}

}  // namespace
}  // namespace thunkrt::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::linalg {

HWY_EXPORT(SumTerms);
HWY_EXPORT(MultiplyRatios);
HWY_EXPORT(ScaleQuotients);

// Each step takes the terms of the poles on either side for a constant and one
// pole, the nearest, with the same value and slope, and solves that. It bisects
// where that would leave the interval that is known to hold the root.
void Secular::FindRoot(int64_t k, double tolerance) const {
  // About four are usual, and bisection alone would be done within these.
  constexpr int kMaxSteps = 300;
  constexpr double kLastPlace = std::numeric_limits<double>::epsilon();
  const bool is_last = k + 1 == size;
  double low = 0, high = 0;
  if (is_last) {
    for (int64_t i = 0; i < size; ++i) high += weights[i] * weights[i];
  } else {
    high = (poles[k + 1] - poles[k]) / 2;
  }
  double& origin = origins[k] = poles[k];
  double& offset = offsets[k] = high;
  if (size == 1) return;
  const int64_t upper = is_last ? k : k + 1;  // The pole that begins that side.
  const auto sum_terms = HWY_DYNAMIC_POINTER(SumTerms);
  for (int steps = 0; steps < kMaxSteps; ++steps) {
    double below = 0, below_slope = 0, above = 0, above_slope = 0;
    sum_terms(*this, k, 0, upper, &below, &below_slope);
    sum_terms(*this, k, upper, size, &above, &above_slope);
    const double value = 1 + below + above;
    if (std::abs(value) <= tolerance * (1 - below + std::abs(above))) return;
    if (steps == 0 && value < 0 && !is_last) {
      origin = poles[k + 1];
      offset = -high;
      high = 0;
    }
    (value < 0 ? low : high) = offset;

    // The model is constant + left / (a - x) + right / (b - x), for an offset
    // x.
    const double a = poles[upper - 1] - origin, b = poles[upper] - origin;
    const double to_a = a - offset, to_b = b - offset;
    const double constant = value - to_a * below_slope - to_b * above_slope;
    const double left = to_a * to_a * below_slope;
    const double right = to_b * to_b * above_slope;
    // One of a and b is 0.
    const double linear = constant * (a + b) + left + right;
    const double fixed = left * b + right * a;
    const double root = std::copysign(
        std::sqrt(std::abs(linear * linear - 4 * constant * fixed)), linear);
    const double solutions[] = {2 * fixed / (linear + root),
                                (linear + root) / (2 * constant)};
    double next = low + (high - low) / 2;
    for (const double solution : solutions) {
      if (std::abs(solution - offset) <= kLastPlace * std::abs(offset)) return;
      if (solution > low && solution < high) next = solution;
    }
    if (next == low || next == high) return;
    offset = next;
  }
}

void Secular::RefitWeight(int64_t i) const {
  const auto multiply = HWY_DYNAMIC_POINTER(MultiplyRatios);
  const double square = (origins[i] - poles[i] + offsets[i]) *
                        multiply(*this, i, 0, i) *
                        multiply(*this, i, i + 1, size);
  weights[i] = std::copysign(std::sqrt(square), weights[i]);
}

template <typename R>
void Secular::WriteVector(int64_t k, const int32_t* places, R* vector) const {
  double sum = 0, squared_length = 0;
  HWY_DYNAMIC_DISPATCH(SumTerms)(*this, k, 0, size, &sum, &squared_length);
  const double scale = 1 / std::sqrt(squared_length);
  constexpr int64_t kPiece = 128;  // A whole number of vectors.
  double piece[kPiece];
  for (int64_t begin = 0; begin < size; begin += kPiece) {
    const int64_t end = std::min(size, begin + kPiece);
    HWY_DYNAMIC_DISPATCH(ScaleQuotients)(*this, k, begin, end, scale, piece);
    for (int64_t i = begin; i < end; ++i)
      vector[places[i]] = static_cast<R>(piece[i - begin]);
  }
}

template void Secular::WriteVector(int64_t, const int32_t*, float*) const;
template void Secular::WriteVector(int64_t, const int32_t*, double*) const;

}  // namespace thunkrt::linalg
#endif  // HWY_ONCE
