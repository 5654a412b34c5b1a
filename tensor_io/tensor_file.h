#ifndef THUNKRT_TENSOR_IO_TENSOR_FILE_H_
#define THUNKRT_TENSOR_IO_TENSOR_FILE_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/tensor.h"

namespace thunkrt {

// Logical, row-major values. A bare .npy and NumPy's arr_N have no names.
struct TensorFile {
  std::vector<NamedTensor> tensors;
  std::map<std::string, std::string> metadata;  // Only .safetensors has any.
  // Otherwise f8e4m3fn stands for a raw byte: see ParseNpy.
  bool names_every_type = false;
};

// Reads .safetensors, .npy or .npz, told apart by their contents, or a folder
// of .npy files, which name their tensors. Tensors stay in the file's bytes
// where their order and alignment allow.
absl::StatusOr<TensorFile> ReadTensorFile(const std::string& path,
                                          const Limits& limits = {});

absl::StatusOr<TensorFile> ParseTensorFile(const FileBytes& bytes,
                                           const Limits& limits = {});

// The file in a folder that each tensor is written to: NAME.npy, with dots for
// slashes. A name that is then too long, or another's, is cut and gets a hash.
std::vector<std::string> FileNamesInFolder(
    absl::Span<const NamedTensor> tensors);

bool IsFolder(const std::string& path);  // Or will be, as it ends in "/".

// A folder gets a .npy for each tensor, and a path that ends in .npy or .npz
// gets that format. Any other gets .safetensors. Each file is written all or
// nothing.
absl::Status WriteTensorFile(const std::string& path, const TensorFile& file);

}  // namespace thunkrt

#endif  // THUNKRT_TENSOR_IO_TENSOR_FILE_H_
