#ifndef THUNKRT_COMPILER_ONNX_STAGES_SEQUENCES_H_
#define THUNKRT_COMPILER_ONNX_STAGES_SEQUENCES_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/onnx/stages/stages.h"

// A sequence of tensors is a list of the script.

namespace thunkrt::onnx_import {

// Those that become statements.
bool IsSequenceOperator(std::string_view op);

absl::StatusOr<Variable> EmitSequenceStatement(
    const NodeDef& node, const std::vector<Variable>& inputs, Staging& staging,
    Script& script);

// Spells SplitToSequence and SequenceMap as loops, and a piece of a split as a
// slice, which needs no sequence. Names are still to be resolved.
absl::Status ExpandSequenceOperators(GraphDef& graph);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_STAGES_SEQUENCES_H_
