#include "compiler/sequence/inference.h"

#include <algorithm>

#include "base/broadcast.h"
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
  const int64_t row_rank =
      std::clamp<int64_t>(fusion.row_rank, 0, fusion.dims.size());
  std::vector<Shape> shapes;
  for (int32_t result : fusion.expression.results) {
    Shape shape{fusion.expression.terms[result].type, fusion.dims};
    if (!varies[result]) std::fill_n(shape.dims.rbegin(), row_rank, 1);
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

Inferred Infer(const spec::Eltwise& eltwise, op::Inputs inputs) {
  if (inputs.empty() || inputs.size() != Arity(eltwise.op)) {
    return InvalidArgument(ScalarOpName(eltwise.op), " cannot take ",
                           inputs.size(), " inputs");
  }
  std::vector<ElementType> types;
  for (const Shape& input : inputs) types.push_back(input.type);
  Shape shape;
  ASSIGN_OR_RETURN(shape.type, InferScalarType(eltwise.op, types, types[0]));
  ASSIGN_OR_RETURN(shape.dims, DefaultFusionDims(inputs));
  return std::vector<Shape>{shape};
}

template <typename Op>
Inferred Infer(const spec::WithEpilogue<Op>& spec, op::Inputs inputs) {
  ASSIGN_OR_RETURN(const Shape product, spec.ProductShape(inputs));
  if (spec.epilogue.empty()) return std::vector{product};
  std::vector<Shape> shapes;
  for (ElementType type : spec.epilogue.ResultTypes()) {
    shapes.push_back({type, product.dims});
  }
  return shapes;
}

template <typename Spec>
Inferred Infer(const Spec& spec, op::Inputs inputs) {
  if constexpr (op::Defined<Spec>) {
    return spec.InferShapes(inputs);
  } else {
    return std::vector<Shape>(inputs.begin(), inputs.end());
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

absl::StatusOr<Dims> DefaultFusionDims(absl::Span<const Shape> shapes) {
  Dims dims;
  for (const Shape& shape : shapes) {
    ASSIGN_OR_RETURN(dims, BroadcastDims(dims, shape.dims));
  }
  return dims;
}

int32_t DefaultRowRank(const Expression& expression) {
  return std::ranges::any_of(expression.terms, IsRowReduction, &Term::op);
}

Inferred InferOutputs(const ThunkSpec& spec, absl::Span<const Shape> inputs) {
  ASSIGN_OR_RETURN(
      std::vector<Shape> shapes,
      std::visit([&](const auto& kind) { return Infer(kind, inputs); }, spec));
  for (const Shape& shape : shapes) RETURN_IF_ERROR(ValidateShape(shape));
  return shapes;
}

}  // namespace thunkrt::sequence
