#ifndef THUNKRT_TENSOR_IO_NPY_H_
#define THUNKRT_TENSOR_IO_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/tensor.h"

namespace thunkrt {

bool IsNpy(std::string_view bytes);

// Reads every version, byte order and element order. NumPy records only the
// width of ml_dtypes' types: two raw bytes are read as bf16, and one as
// f8e4m3fn. Pickled objects, strings and records are refused.
absl::StatusOr<Tensor> ParseNpy(const FileBytes& bytes);

// What comes before the elements of a row-major array.
std::string NpyHeader(const Shape& shape);

absl::Status WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_NPY_H_
