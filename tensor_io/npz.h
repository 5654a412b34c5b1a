#ifndef THUNKRT_TENSOR_IO_NPZ_H_
#define THUNKRT_TENSOR_IO_NPZ_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/limits.h"
#include "tensor_io/tensor_file.h"

namespace thunkrt {

bool IsNpz(std::string_view bytes);

// Compressed or not; `limits.max_file_bytes` bounds the decompressed total.
// Members called arr_N lose their names and come last, in the order of N.
absl::StatusOr<TensorFile> ParseNpz(const FileBytes& bytes,
                                    const Limits& limits);

absl::Status WriteNpz(const std::string& path, const TensorFile& file);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_NPZ_H_
