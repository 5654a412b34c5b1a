#ifndef THUNKRT_PROGRAM_OPERATIONS_WIDE_H_
#define THUNKRT_PROGRAM_OPERATIONS_WIDE_H_

#include <complex>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "base/tensor.h"

// Sums are taken in the widest type of their kind, and rounded or wrapped once:
// `Wide` is uint64_t, double or Complex.

namespace thunkrt::op {

using Complex = std::complex<double>;

template <typename Wide>
std::vector<Wide> Widen(const Tensor& tensor) {
  std::vector<Wide> values(tensor.shape().num_elements());
  for (size_t i = 0; i < values.size(); ++i) {
    if constexpr (std::is_same_v<Wide, Complex>) {
      values[i] = tensor.Get(i).AsComplex();
    } else if constexpr (std::is_same_v<Wide, double>) {
      values[i] = tensor.Get(i).AsDouble();
    } else {
      values[i] = tensor.Get(i).AsInt();
    }
  }
  return values;
}

template <typename Wide>
void Narrow(const std::vector<Wide>& values, Tensor& tensor) {
  const ElementType type = tensor.shape().type;
  for (size_t i = 0; i < values.size(); ++i) {
    if constexpr (std::is_same_v<Wide, Complex>) {
      tensor.Set(i, Scalar::FromComplex(type, values[i]));
    } else if constexpr (std::is_same_v<Wide, double>) {
      tensor.Set(i, Scalar::FromDouble(type, values[i]));
    } else {
      tensor.Set(i, Scalar::FromInt(type, static_cast<int64_t>(values[i])));
    }
  }
}

// Calls `function` with a zero of the wide type for `type`.
template <typename Function>
void WithWideType(ElementType type, Function function) {
  if (IsComplex(type)) return function(Complex());
  if (IsFloat(type)) return function(0.0);
  return function(uint64_t{0});
}

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_WIDE_H_
