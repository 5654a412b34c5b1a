#include "tensor_io/compare.h"

#include <cmath>
#include <complex>
#include <limits>

#include "absl/strings/str_cat.h"

namespace thunkrt {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// How far beyond the tolerance an element is: 0 or less if it is close.
double Excess(const Scalar& got, const Scalar& want, Tolerance tolerance) {
  if (got == want) return 0;
  if (!IsFloat(RealType(want.type()))) {
    if (got.AsInt() == want.AsInt()) return 0;
    return std::max(1.0, std::abs(got.AsDouble() - want.AsDouble()));
  }
  const std::complex<double> a = got.AsComplex(), b = want.AsComplex();
  const auto is_nan = [](std::complex<double> z) {
    return std::isnan(z.real()) || std::isnan(z.imag());
  };
  if (a == b || (is_nan(a) && is_nan(b))) return 0;
  const double error = std::abs(a - b);
  if (!std::isfinite(error)) return kInfinity;
  return error - (tolerance.atol + tolerance.rtol * std::abs(b));
}

}  // namespace

Dims IndexOfElement(DimsView dims, int64_t position) {
  Dims index(dims.size());
  for (int d = static_cast<int>(dims.size()) - 1; d >= 0; --d) {
    index[d] = position % dims[d];
    position /= dims[d];
  }
  return index;
}

std::optional<std::string> DescribeDifference(const Tensor& got,
                                              const Tensor& want,
                                              Tolerance tolerance) {
  if (got.shape() != want.shape()) {
    return absl::StrCat("it is ", got.shape().ToString(), ", expected ",
                        want.shape().ToString());
  }
  if (got == want) return std::nullopt;
  const int64_t count = want.shape().num_elements();
  int64_t differing = 0, worst = 0;
  double worst_excess = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double excess = Excess(got.Get(i), want.Get(i), tolerance);
    differing += excess > 0;
    if (excess > worst_excess) {
      worst_excess = excess;
      worst = i;
    }
  }
  if (differing == 0) return std::nullopt;
  return absl::StrCat(
      differing, " of ", count, " elements differ; the worst, at ",
      DimsToString(IndexOfElement(want.shape().dims, worst)), ", is ",
      got.Get(worst).ToString(), ", expected ", want.Get(worst).ToString());
}

}  // namespace thunkrt
