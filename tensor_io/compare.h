#ifndef THUNKRT_TENSOR_IO_COMPARE_H_
#define THUNKRT_TENSOR_IO_COMPARE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/tensor.h"

namespace thunkrt {

// A float is close if it is within atol + rtol * |expected|, as in NumPy.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

// How `got` differs from `want`, with the count and the worst element, or
// nothing. Integers must be equal; a NaN is close only to a NaN, and an
// infinity only to itself.
std::optional<std::string> DescribeDifference(const Tensor& got,
                                              const Tensor& want,
                                              Tolerance tolerance);

// The index of element number `position` of a row-major array.
Dims IndexOfElement(DimsView dims, int64_t position);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_COMPARE_H_
