#ifndef THUNKRT_COMPILER_ONNX_LABELS_H_
#define THUNKRT_COMPILER_ONNX_LABELS_H_

#include "compiler/onnx/model.h"

namespace thunkrt::onnx_import {

// A classifier's text comes from a list that is known when compiling. This
// rewrites `graph` to pass indices into such lists instead, and gives its
// outputs their `labels`, as it does those of a ZipMap. A node that would do
// anything else with them than pass them on becomes unsupported.
void ReplaceTextByLabels(GraphDef& graph);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_LABELS_H_
