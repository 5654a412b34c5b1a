#ifndef THUNKRT_TESTS_TESTING_TENSORS_H_
#define THUNKRT_TESTS_TESTING_TENSORS_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "base/tensor.h"

namespace thunkrt::testing {

// `values` are converted to the shape's type.
Tensor MakeTensor(const Shape& shape, const std::vector<double>& values);

// Seeded: floats are normal, integers cover their whole range.
Tensor RandomTensor(const Shape& shape, uint64_t seed);

// Integers must be equal; floats within atol + rtol * |want|, or both NaN.
::testing::AssertionResult TensorsNear(const Tensor& got, const Tensor& want,
                                       double rtol = 0, double atol = 0);

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_TESTING_TENSORS_H_
