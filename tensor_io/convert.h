#ifndef THUNKRT_TENSOR_IO_CONVERT_H_
#define THUNKRT_TENSOR_IO_CONVERT_H_

#include "absl/status/statusor.h"
#include "base/tensor.h"

namespace thunkrt {

// Whether a file may hold `stored` where `wanted` is meant: NumPy's default
// types stand for any other, and a byte for four bits.
bool StandsFor(ElementType stored, ElementType wanted);

// Floats may round. Any other change of value is an error that names the
// element: overflow, an integer that rounds, a fraction for an integer, a lost
// imaginary part, an 8-bit float that vanishes.
absl::StatusOr<Tensor> ConvertTensor(const Tensor& tensor, ElementType type);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_CONVERT_H_
