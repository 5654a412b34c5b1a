#include "tests/testing/tensors.h"

#include <cmath>
#include <complex>
#include <random>

namespace thunkrt::testing {
namespace {

bool Near(double got, double want, double slack) {
  return got == want || (std::isnan(got) && std::isnan(want)) ||
         (std::isfinite(want) && std::abs(got - want) <= slack);
}

bool Near(const Scalar& got, const Scalar& want, double rtol, double atol) {
  if (got == want) return true;
  if (!IsFloat(want.type()) && !IsComplex(want.type()))
    return got.AsInt() == want.AsInt();
  const std::complex<double> a = got.AsComplex();
  const std::complex<double> b = want.AsComplex();
  const double slack = atol + rtol * std::abs(b);
  return Near(a.real(), b.real(), slack) && Near(a.imag(), b.imag(), slack);
}

}  // namespace

Tensor MakeTensor(const Shape& shape, const std::vector<double>& values) {
  Tensor tensor = Tensor::Zeros(shape).value();
  for (int64_t i = 0; i < shape.num_elements(); ++i) {
    tensor.Set(i, Scalar::FromDouble(shape.type, values.at(i)));
  }
  return tensor;
}

Tensor RandomTensor(const Shape& shape, uint64_t seed) {
  Tensor tensor = Tensor::Zeros(shape).value();
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  const int64_t count = shape.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    if (IsComplex(shape.type)) {
      tensor.Set(
          i, Scalar::FromComplex(shape.type, {normal(random), normal(random)}));
    } else if (IsFloat(shape.type)) {
      tensor.Set(i, Scalar::FromDouble(shape.type, normal(random)));
    } else {
      const uint64_t bits =
          shape.type == ElementType::kPred ? random() % 2 : random();
      tensor.Set(i, Scalar::FromInt(shape.type, static_cast<int64_t>(bits)));
    }
  }
  return tensor;
}

::testing::AssertionResult TensorsNear(const Tensor& got, const Tensor& want,
                                       double rtol, double atol) {
  if (got.shape() != want.shape()) {
    return ::testing::AssertionFailure() << "got " << got.shape().ToString()
                                         << ", not " << want.shape().ToString();
  }
  const int64_t count = want.shape().num_elements();
  for (int64_t i = 0; i < count; ++i) {
    if (!Near(got.Get(i), want.Get(i), rtol, atol)) {
      return ::testing::AssertionFailure()
             << "element " << i << " of " << want.shape().ToString() << " is "
             << got.Get(i).ToString() << ", not " << want.Get(i).ToString();
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace thunkrt::testing
