#ifndef THUNKRT_COMPILER_ONNX_INPUTS_H_
#define THUNKRT_COMPILER_ONNX_INPUTS_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/ir/import_options.h"
#include "compiler/onnx/graph_importer.h"

namespace thunkrt::onnx_import {

// Gives each input of the main graph a weight from the options, or else a
// parameter, which is added to `signature`. Its dimensions are declared in
// `space`, and those that shapes and weights fix join the entry's ranges. An
// input with an initializer is among them only if a weight or a shape is given
// for it.
absl::StatusOr<std::map<std::string, Array>> BindInputs(
    EntryPoint& entry, const ImportOptions& options, SizeSpace& space,
    Emitter& emitter, SymbolicSignature& signature);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_INPUTS_H_
