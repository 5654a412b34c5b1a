#ifndef THUNKRT_COMPILER_IR_SHAPE_INFERENCE_H_
#define THUNKRT_COMPILER_IR_SHAPE_INFERENCE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"

namespace thunkrt {

// The shape of each of `values`.
std::vector<SymbolicShape> ShapesOf(absl::Span<const Value> values);

// Checks `operation` against its operands, and returns its results' shapes,
// which are valid.
absl::StatusOr<std::vector<SymbolicShape>> InferNodeShapes(
    const Operation& operation, absl::Span<const Value> operands);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_SHAPE_INFERENCE_H_
