// Shape inference for the operations that combine, order or join elements.

#include "base/operations.h"

#include <limits>

#include "base/operation_checks.h"
#include "base/status.h"

namespace thunkrt::op {
namespace {

std::vector<Shape> WithDims(Inputs arrays, const Dims& dims) {
  std::vector<Shape> shapes;
  shapes.reserve(arrays.size());
  for (const Shape& array : arrays) shapes.push_back({array.type, dims});
  return shapes;
}

// Checks (arrays..., initial scalars...) and returns the arrays.
absl::StatusOr<Inputs> ReducedArrays(Inputs inputs,
                                     const Expression& combiner) {
  if (inputs.empty() || inputs.size() % 2 != 0) {
    return InvalidArgument(
        "expected arrays and an initial value for each, but got ",
        inputs.size(), " inputs");
  }
  const Inputs arrays = inputs.first(inputs.size() / 2);
  RETURN_IF_ERROR(ExpectSameDims("the arrays", arrays));
  for (size_t i = 0; i < arrays.size(); ++i) {
    RETURN_IF_ERROR(ExpectShape(absl::StrCat("initial value ", i),
                                inputs[arrays.size() + i],
                                {arrays[i].type, {}}));
  }
  RETURN_IF_ERROR(ExpectCombiner("the combiner", combiner, TypesOf(arrays)));
  return arrays;
}

// Unlike a convolution's kernel, a pooling window may not be empty.
absl::StatusOr<Dims> PooledDims(const Window& window, DimsView dims) {
  for (const WindowDimension& w : window) {
    if (w.size < 1) {
      return InvalidArgument("the window's size is ", w.size,
                             ", but must be positive");
    }
  }
  return WindowedDims(window, dims);
}

}  // namespace

Inferred InferShapes(const Concatenate& op, Inputs inputs) {
  if (inputs.empty()) return InvalidArgument("there is nothing to concatenate");
  Shape piece = inputs[0];
  RETURN_IF_ERROR(
      ExpectDimensions("concatenate", {op.dimension}, piece.rank()));
  Shape result = piece;
  result.dims[op.dimension] = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].rank() == piece.rank()) {
      piece.dims[op.dimension] = inputs[i].dims[op.dimension];
    }
    RETURN_IF_ERROR(ExpectShape(absl::StrCat("piece ", i), inputs[i], piece));
    result.dims[op.dimension] += piece.dims[op.dimension];
    if (result.dims[op.dimension] > kMaxBytes) break;  // Refused below.
  }
  return Validated({result});
}

Inferred InferShapes(const Reduce& op, Inputs inputs) {
  ASSIGN_OR_RETURN(const Inputs arrays, ReducedArrays(inputs, op.combiner));
  const int rank = arrays[0].rank();
  RETURN_IF_ERROR(ExpectDimensions("reduce", op.dimensions, rank));
  return WithDims(arrays,
                  Pick(arrays[0].dims, OtherDimensions(rank, op.dimensions)));
}

Inferred InferShapes(const ReduceWindow& op, Inputs inputs) {
  ASSIGN_OR_RETURN(const Inputs arrays, ReducedArrays(inputs, op.combiner));
  ASSIGN_OR_RETURN(const Dims dims, PooledDims(op.window, arrays[0].dims));
  return Validated(WithDims(arrays, dims));
}

Inferred InferShapes(const Cumulative& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  const Shape& array = inputs[0];
  RETURN_IF_ERROR(ExpectDimensions("cumulative", {op.dimension}, array.rank()));
  RETURN_IF_ERROR(ExpectCombiner("the combiner", op.combiner, {array.type}));
  return std::vector<Shape>{array};
}

Inferred InferShapes(const SelectAndScatter& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 3));
  const Shape& operand = inputs[0];
  const ElementType type = operand.type;
  ASSIGN_OR_RETURN(const Dims places, PooledDims(op.window, operand.dims));
  for (const WindowDimension& w : op.window) {
    if (w.base_dilation != 1 || w.window_dilation != 1) {
      return InvalidArgument("select-and-scatter takes no dilation");
    }
  }
  RETURN_IF_ERROR(ExpectShape("the source", inputs[1], {type, places}));
  RETURN_IF_ERROR(ExpectShape("the initial value", inputs[2], {type, {}}));
  RETURN_IF_ERROR(ExpectFunction("the select function", op.select, {type, type},
                                 {ElementType::kPred}));
  RETURN_IF_ERROR(ExpectCombiner("the scatter function", op.scatter, {type}));
  return std::vector<Shape>{operand};
}

Inferred InferShapes(const Sort& op, Inputs inputs) {
  if (inputs.empty()) return InvalidArgument("there is nothing to sort");
  RETURN_IF_ERROR(ExpectSameDims("the arrays", inputs));
  RETURN_IF_ERROR(ExpectDimensions("sort", {op.dimension}, inputs[0].rank()));
  std::vector<ElementType> arguments;
  for (const Shape& array : inputs) {
    arguments.insert(arguments.end(), 2, array.type);
  }
  RETURN_IF_ERROR(ExpectFunction("the comparator", op.comparator, arguments,
                                 {ElementType::kPred}));
  return std::vector<Shape>(inputs.begin(), inputs.end());
}

Inferred InferShapes(const TopK& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  const Shape& array = inputs[0];
  RETURN_IF_ERROR(ExpectMinRank("the input", array, 1));
  if (IsComplex(array.type)) {
    return InvalidArgument(array.ToString(), " has no order");
  }
  const int64_t size = array.dims.back();
  if (size > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("the rows of ", array.ToString(),
                           " are too long for s32 indices");
  }
  if (op.k < 0 || op.k > size) {
    return InvalidArgument("k is ", op.k, ", but must be from 0 to ", size);
  }
  Dims dims = array.dims;
  dims.back() = op.k;
  return Validated({{array.type, dims}, {ElementType::kS32, dims}});
}

Inferred InferShapes(const CustomCall& op, Inputs /*inputs*/) {
  if (op.target.empty())
    return InvalidArgument("the custom call has no target");
  return Validated(op.results);
}

}  // namespace thunkrt::op
