#ifndef THUNKRT_COMPILER_ONNX_IMPORTER_H_
#define THUNKRT_COMPILER_ONNX_IMPORTER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/import_options.h"
#include "compiler/onnx/source.h"

namespace thunkrt {

// Reads an ONNX model, and any external data in its folder. Gives a
// module for each set of dimensions in `options`, or one if there is none. They
// share their weights. One alone is named after the file, and several after
// their dimensions: "batch=1,sequence=128". `metadata` gains the model's keys
// that it lacks.
absl::StatusOr<std::vector<Module>> ImportOnnx(
    const ModelSource& source, const ImportOptions& options,
    const GraphCut& cut = {},
    std::map<std::string, std::string>* metadata = nullptr);

// Reads a serialised TensorProto, as in the test_data_set folders of ONNX.
absl::StatusOr<NamedTensor> ReadOnnxTensor(const std::string& path);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_ONNX_IMPORTER_H_
