#ifndef THUNKRT_TENSOR_IO_FORMATS_H_
#define THUNKRT_TENSOR_IO_FORMATS_H_

#include <string>
#include <string_view>

#include "tensor_io/tensor_file.h"

namespace thunkrt {

// The formats behind tensor_file.h.

bool IsNpy(std::string_view bytes);

// Reads every version, byte order and element order. NumPy records only the
// width of ml_dtypes' types: two raw bytes are read as bf16, and one as
// f8e4m3fn. Pickled objects, strings and records are refused.
absl::StatusOr<Tensor> ParseNpy(const FileBytes& bytes);

// What comes before the elements of a row-major array.
std::string NpyHeader(const Shape& shape);

absl::Status WriteNpy(const std::string& path, const Tensor& tensor);

bool IsNpz(std::string_view bytes);

// Compressed or not; `limits.max_file_bytes` bounds the decompressed total.
// Members called arr_N lose their names and come last, in the order of N.
absl::StatusOr<TensorFile> ParseNpz(const FileBytes& bytes,
                                    const Limits& limits);

absl::Status WriteNpz(const std::string& path, const TensorFile& file);

bool IsSafetensors(std::string_view bytes);

// The tensors come in the order of their data.
absl::StatusOr<TensorFile> ParseSafetensors(const FileBytes& bytes);

// The format has no s4 or u4, which are widened to a byte, and no c128, which
// is refused.
absl::Status WriteSafetensors(const std::string& path, const TensorFile& file);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_FORMATS_H_
