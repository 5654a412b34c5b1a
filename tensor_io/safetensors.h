#ifndef THUNKRT_TENSOR_IO_SAFETENSORS_H_
#define THUNKRT_TENSOR_IO_SAFETENSORS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "tensor_io/tensor_file.h"

namespace thunkrt {

bool IsSafetensors(std::string_view bytes);

// The tensors come in the order of their data.
absl::StatusOr<TensorFile> ParseSafetensors(const FileBytes& bytes);

// The format has no s4 or u4, which are widened to a byte, and no c128, which
// is refused.
absl::Status WriteSafetensors(const std::string& path, const TensorFile& file);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_SAFETENSORS_H_
