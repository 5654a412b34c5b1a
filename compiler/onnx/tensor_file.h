#ifndef THUNKRT_COMPILER_ONNX_TENSOR_FILE_H_
#define THUNKRT_COMPILER_ONNX_TENSOR_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "base/tensor.h"

namespace thunkrt {

// Reads a serialised TensorProto, as in the test_data_set folders of ONNX.
absl::StatusOr<NamedTensor> ReadOnnxTensor(const std::string& path);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_ONNX_TENSOR_FILE_H_
