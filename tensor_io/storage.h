#ifndef THUNKRT_TENSOR_IO_STORAGE_H_
#define THUNKRT_TENSOR_IO_STORAGE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/shape.h"
#include "base/tensor.h"

// Between logical tensors and the bytes that a file or a host holds.

namespace thunkrt {

// The array in bytes [begin, end), copied only if it is misaligned there. Fails
// if the shape is invalid or does not fill exactly that range of the file.
absl::StatusOr<Tensor> TensorAt(const FileBytes& bytes, int64_t begin,
                                int64_t end, const Shape& shape);

// A tensor of the same shape whose elements lie in the order of `layout`, and
// the reverse. Neither copies a row-major one.
absl::StatusOr<Tensor> ToLayout(const Tensor& logical, const Layout& layout);
absl::StatusOr<Tensor> FromLayout(const Tensor& stored, const Layout& layout);

// A dense copy of the array that starts at `first`, with strides in elements.
absl::StatusOr<Tensor> GatherStrided(const Shape& shape, const std::byte* first,
                                     DimsView strides);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_STORAGE_H_
