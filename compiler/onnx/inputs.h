#ifndef THUNKRT_COMPILER_ONNX_INPUTS_H_
#define THUNKRT_COMPILER_ONNX_INPUTS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/import_options.h"
#include "compiler/onnx/dimensions.h"
#include "compiler/onnx/model.h"

namespace thunkrt::onnx_import {

// An input of the main graph, with its shape settled.
struct Input {
  Port port;
  const Tensor* weight = nullptr;  // In the options, if one binds the input.
};

// Settles the inputs of `graph` from `sizes` and the options' shapes and
// weights. The dimensions that these two fix are added to `sizes`. An input
// with an initializer is among them only if a weight or a shape is given for
// it.
absl::StatusOr<std::vector<Input>> BindInputs(const GraphDef& graph,
                                              const ImportOptions& options,
                                              Sizes& sizes);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_INPUTS_H_
