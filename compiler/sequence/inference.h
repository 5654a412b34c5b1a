#ifndef THUNKRT_COMPILER_SEQUENCE_INFERENCE_H_
#define THUNKRT_COMPILER_SEQUENCE_INFERENCE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/sequence/expression_text.h"
#include "program/program_def.h"

// What a sequence need not spell out, since it follows from a thunk's inputs.

namespace thunkrt::sequence {

// The inputs of the expressions in `spec`, given the thunk's own.
std::vector<ExpressionInput> ExpressionInputsOf(
    const ThunkSpec& spec, std::vector<ExpressionInput> inputs);

// All of `shapes` broadcast together.
absl::StatusOr<Sizes> DefaultFusionDims(absl::Span<const SymbolicShape> shapes);
// 1 if `expression` reduces rows, else 0.
int32_t DefaultRowRank(const Expression& expression);

absl::StatusOr<std::vector<SymbolicShape>> InferOutputs(
    const ThunkSpec& spec, absl::Span<const SymbolicShape> inputs);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_INFERENCE_H_
