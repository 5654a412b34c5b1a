#ifndef THUNKRT_COMPILER_ONNX_IMPORTER_H_
#define THUNKRT_COMPILER_ONNX_IMPORTER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/import_options.h"

namespace thunkrt {

// Reads the ONNX model at `path`, and any external data in its folder. Gives a
// module for each set of dimensions in `options`, or one if there is none. They
// share their weights. One alone is named after the file, and several after
// their dimensions: "batch=1,sequence=128".
absl::StatusOr<std::vector<Module>> ImportOnnx(const std::string& path,
                                               const ImportOptions& options);

// Reads a serialised TensorProto, as in the test_data_set folders of ONNX.
absl::StatusOr<NamedTensor> ReadOnnxTensor(const std::string& path);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_ONNX_IMPORTER_H_
