#include "compiler/sequence/inference.h"

#include <algorithm>

#include "base/status.h"

namespace thunkrt::sequence {
namespace {

using Inputs = std::vector<ExpressionInput>;
using op::Inferred;

// `first` takes the place of the first `count` inputs.
Inputs Replace(Inputs inputs, size_t count, ExpressionInput first) {
  inputs.erase(inputs.begin(), inputs.begin() + std::min(count, inputs.size()));
  inputs.insert(inputs.begin(), std::move(first));
  return inputs;
}

// Two elements of each of the first `count` inputs: a and b, or a0, b0, a1...
Inputs Pairs(const Inputs& inputs, size_t count, bool interleaved) {
  count = std::min(count, inputs.size());
  Inputs pairs(2 * count);
  for (size_t i = 0; i < count; ++i) {
    const std::string suffix = count == 1 ? "" : absl::StrCat(i);
    pairs[interleaved ? 2 * i : i] = {"a" + suffix, inputs[i].type};
    pairs[interleaved ? 2 * i + 1 : count + i] = {"b" + suffix, inputs[i].type};
  }
  return pairs;
}

Inferred Infer(const spec::Fusion& fusion, op::Inputs inputs) {
  // Every input and iota is taken to vary.
  const std::vector<bool> varies = VariesAlongRow(
      fusion.expression, std::vector<bool>(inputs.size(), true), 0);
  if (fusion.row_rank < 0 || fusion.row_rank > fusion.dims.size()) {
    return InvalidArgument("a row of ", fusion.row_rank,
                           " dimensions does not fit ", fusion.dims);
  }
  std::vector<SymbolicShape> shapes;
  for (int32_t result : fusion.expression.results) {
    shapes.emplace_back(fusion.expression.terms[result].type,
                        varies[result] ? fusion.dims : fusion.ReducedDims());
  }
  return shapes;
}

Inferred Infer(const spec::Eltwise& eltwise, op::Inputs inputs) {
  if (inputs.empty() || inputs.size() != Arity(eltwise.op)) {
    return InvalidArgument(ScalarOpName(eltwise.op), " cannot take ",
                           inputs.size(), " inputs");
  }
  std::vector<ElementType> types;
  for (const SymbolicShape& input : inputs) types.push_back(input.type);
  SymbolicShape shape;
  ASSIGN_OR_RETURN(shape.type, InferScalarType(eltwise.op, types, types[0]));
  ASSIGN_OR_RETURN(shape.dims, DefaultFusionDims(inputs));
  return std::vector<SymbolicShape>{shape};
}

template <typename Op>
Inferred Infer(const spec::WithEpilogue<Op>& spec, op::Inputs inputs) {
  return spec.OutputShapes(inputs);
}

template <typename Spec>
Inferred Infer(const Spec& spec, op::Inputs inputs) {
  if constexpr (op::Defined<Spec>) {
    return spec.InferShapes(inputs);
  } else {
    return std::vector<SymbolicShape>(inputs.begin(), inputs.end());
  }
}

}  // namespace

Inputs ExpressionInputsOf(const ThunkSpec& spec, Inputs inputs) {
  if (std::holds_alternative<spec::Fusion>(spec)) return inputs;
  if (const auto* matmul = std::get_if<spec::Matmul>(&spec)) {
    return Replace(std::move(inputs), matmul->op.num_inputs(),
                   {"product", matmul->op.type});
  }
  if (const auto* convolution = std::get_if<spec::Convolution>(&spec)) {
    return Replace(std::move(inputs), convolution->op.num_inputs(),
                   {"product", convolution->op.type});
  }
  if (std::holds_alternative<op::Attention>(spec)) {
    return Replace(std::move(inputs), 3, {"product", ElementType::kF32});
  }
  if (std::holds_alternative<op::Sort>(spec)) {
    return Pairs(inputs, inputs.size(), /*interleaved=*/true);
  }
  // The arrays are followed by as many initial values or updates, and at most
  // one input more; a cumulative has just its one.
  return Pairs(inputs, std::max<size_t>(inputs.size() / 2, 1),
               /*interleaved=*/false);
}

absl::StatusOr<Sizes> DefaultFusionDims(
    absl::Span<const SymbolicShape> shapes) {
  Sizes dims;
  for (const SymbolicShape& shape : shapes) {
    ASSIGN_OR_RETURN(dims, BroadcastDims(dims, shape.dims));
  }
  return dims;
}

int32_t DefaultRowRank(const Expression& expression) {
  return std::ranges::any_of(expression.terms, IsRowReduction, &Term::op);
}

Inferred InferOutputs(const ThunkSpec& spec,
                      absl::Span<const SymbolicShape> inputs) {
  ASSIGN_OR_RETURN(
      std::vector<SymbolicShape> shapes,
      std::visit([&](const auto& kind) { return Infer(kind, inputs); }, spec));
  for (const SymbolicShape& shape : shapes)
    RETURN_IF_ERROR(ValidateShape(shape));
  return shapes;
}

}  // namespace thunkrt::sequence
