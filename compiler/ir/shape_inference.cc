#include "compiler/ir/shape_inference.h"

#include <algorithm>

#include "base/status.h"
#include "program/operations/shape_checks.h"

namespace thunkrt {
namespace op {
namespace {

using Shapes = std::vector<SymbolicShape>;

absl::Status ExpectShapes(std::string_view what, Inputs got, Inputs want) {
  if (got == want) return absl::OkStatus();
  Claim equal = got.size() == want.size();
  for (size_t i = 0; i < got.size() && !Never(equal); ++i)
    equal = equal & Equal(got[i], want[i]);
  return Require(equal, what, " are ", ShapesToString(got), " but must be ",
                 ShapesToString(want));
}

// The shapes that `graph` returns when it is called with `arguments`.
Inferred InferCall(std::string_view role, const GraphPtr& graph,
                   Inputs arguments) {
  if (graph == nullptr) return InvalidArgument(role, " is missing");
  RETURN_IF_ERROR(ExpectShapes(absl::StrCat("the parameters of ", role),
                               ShapesOf(graph->parameters()), arguments));
  return ShapesOf(graph->results());
}

Inferred Infer(const Parameter& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 0));
  return Shapes{op.shape};
}

Inferred Infer(const Constant& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 0));
  return Shapes{op.value.shape()};
}

Inferred Infer(const While& op, Inputs inputs) {
  Shapes arguments(inputs.begin(), inputs.end());
  if (op.trip_count) {
    if (op.condition != nullptr) {
      return InvalidArgument("has both a trip count and a condition");
    }
    RETURN_IF_ERROR(
        Require((*op.trip_count >= 0) & (*op.trip_count <= INT32_MAX),
                "trip count ", *op.trip_count, " is out of range"));
    arguments.push_back({ElementType::kS32, {}});
  } else {
    ASSIGN_OR_RETURN(Shapes verdict,
                     InferCall("the condition", op.condition, inputs));
    RETURN_IF_ERROR(ExpectShapes("the results of the condition", verdict,
                                 {SymbolicShape{ElementType::kPred, {}}}));
  }
  ASSIGN_OR_RETURN(Shapes state, InferCall("the body", op.body, arguments));
  RETURN_IF_ERROR(ExpectShapes("the results of the body", state, inputs));
  return Shapes(inputs.begin(), inputs.end());
}

Inferred Infer(const Conditional& op, Inputs inputs) {
  if (inputs.empty() || op.branches.empty()) {
    return InvalidArgument("needs a selector and a branch");
  }
  const bool is_two_way = inputs[0] == SymbolicShape{ElementType::kPred, {}} &&
                          op.branches.size() == 2;
  if (!is_two_way && inputs[0] != SymbolicShape{ElementType::kS32, {}}) {
    return InvalidArgument(inputs[0].ToString(), " cannot select among ",
                           op.branches.size(), " branches");
  }
  Shapes first;
  for (size_t i = 0; i < op.branches.size(); ++i) {
    const std::string role = absl::StrCat("branch ", i);
    ASSIGN_OR_RETURN(Shapes results,
                     InferCall(role, op.branches[i], inputs.subspan(1)));
    if (i == 0) first = results;
    RETURN_IF_ERROR(ExpectShapes("the results of " + role, results, first));
  }
  return first;
}

Inferred Infer(const Call& op, Inputs inputs) {
  return InferCall("the body", op.body, inputs);
}

// Here `inputs` are the results of the only operand.
Inferred Infer(const Result& op, Inputs inputs) {
  if (op.index < 0 || op.index >= inputs.size()) {
    return InvalidArgument(ShapesToString(inputs), " has no result ", op.index);
  }
  return Shapes{inputs[op.index]};
}

template <Defined Op>
Inferred Infer(const Op& op, Inputs inputs) {
  return op.InferShapes(inputs);
}

Inferred InputsOf(const Operation& operation,
                  absl::Span<const Value> operands) {
  if (std::holds_alternative<Result>(operation)) {
    if (operands.size() != 1 || operands[0]->shapes.size() == 1) {
      return InvalidArgument("takes one node that has several results");
    }
    return operands[0]->shapes;
  }
  for (Value operand : operands) {
    if (operand->shapes.size() != 1) {
      return InvalidArgument("operand ", operand->kind(), " has ",
                             operand->shapes.size(), " results, not one");
    }
  }
  return ShapesOf(operands);
}

}  // namespace
}  // namespace op

std::vector<SymbolicShape> ShapesOf(absl::Span<const Value> values) {
  std::vector<SymbolicShape> shapes;
  shapes.reserve(values.size());
  for (Value value : values) shapes.push_back(value->shape());
  return shapes;
}

absl::StatusOr<std::vector<SymbolicShape>> InferNodeShapes(
    const Operation& operation, absl::Span<const Value> operands) {
  ASSIGN_OR_RETURN(const std::vector<SymbolicShape> inputs,
                   op::InputsOf(operation, operands));
  ASSIGN_OR_RETURN(
      std::vector<SymbolicShape> shapes,
      std::visit([&](const auto& op) { return op::Infer(op, inputs); },
                 operation));
  for (const SymbolicShape& shape : shapes)
    RETURN_IF_ERROR(ValidateShape(shape));
  return shapes;
}

}  // namespace thunkrt
