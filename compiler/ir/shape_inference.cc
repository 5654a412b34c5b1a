#include "compiler/ir/shape_inference.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt {
namespace op {
namespace {

using Shapes = std::vector<Shape>;

std::string ToString(Inputs shapes) {
  return absl::StrCat("(",
                      absl::StrJoin(shapes, ", ",
                                    [](std::string* out, const Shape& shape) {
                                      out->append(shape.ToString());
                                    }),
                      ")");
}

absl::Status ExpectCount(Inputs inputs, int64_t count) {
  if (inputs.size() == count) return absl::OkStatus();
  return InvalidArgument("takes ", count, " operands, not ", inputs.size());
}

absl::Status ExpectOnePerDimension(std::string_view what, DimsView values,
                                   const Shape& shape) {
  if (values.size() == shape.rank()) return absl::OkStatus();
  return InvalidArgument(what, " ", DimsToString(values),
                         " must have one entry for each dimension of ",
                         shape.ToString());
}

absl::Status ExpectDistinctDimensions(DimsView dimensions, int rank) {
  if (OtherDimensions(rank, dimensions).size() + dimensions.size() == rank) {
    return absl::OkStatus();
  }
  return InvalidArgument("dimensions ", DimsToString(dimensions),
                         " must be distinct and below the rank, ", rank);
}

absl::Status ExpectShapes(std::string_view what, Inputs got, Inputs want) {
  if (got == want) return absl::OkStatus();
  return InvalidArgument(what, " are ", ToString(got), " but must be ",
                         ToString(want));
}

// `inputs` are `arrays` arrays, then a start for each dimension of the first.
absl::Status ExpectStarts(Inputs inputs, int arrays) {
  RETURN_IF_ERROR(
      ExpectCount(inputs, arrays + (inputs.empty() ? 0 : inputs[0].rank())));
  for (const Shape& start : inputs.subspan(arrays)) {
    if (start.rank() != 0 || !IsInteger(start.type)) {
      return InvalidArgument("a start must be an integer scalar, not ",
                             start.ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status ExpectWindowFits(DimsView sizes, const Shape& shape) {
  RETURN_IF_ERROR(ExpectOnePerDimension("sizes", sizes, shape));
  for (int d = 0; d < shape.rank(); ++d) {
    if (sizes[d] < 0 || sizes[d] > shape.dims[d]) {
      return InvalidArgument("a window of ", DimsToString(sizes),
                             " does not fit in ", shape.ToString());
    }
  }
  return absl::OkStatus();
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
  RETURN_IF_ERROR(ExpectCount(inputs, 0));
  return Shapes{op.shape};
}

Inferred Infer(const Constant& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 0));
  return Shapes{op.value.shape()};
}

Inferred Infer(const Iota& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 0));
  RETURN_IF_ERROR(ExpectDistinctDimensions({op.dimension}, op.shape.rank()));
  return Shapes{op.shape};
}

Inferred Infer(const Elementwise& op, Inputs inputs) {
  if (op.op <= ScalarOp::kIota || IsRowReduction(op.op)) {
    return InvalidArgument("is not an elementwise operation");
  }
  RETURN_IF_ERROR(ExpectCount(inputs, Arity(op.op)));
  std::vector<ElementType> types;
  for (const Shape& input : inputs) {
    if (input.dims != inputs[0].dims) {
      return InvalidArgument("operands ", ToString(inputs),
                             " must have equal dimensions");
    }
    types.push_back(input.type);
  }
  ASSIGN_OR_RETURN(ElementType type, InferScalarType(op.op, types, op.type));
  if (type != op.type) {
    return InvalidArgument("gives ", ElementTypeName(type), " on ",
                           ToString(inputs), ", not ",
                           ElementTypeName(op.type));
  }
  if (op.op == ScalarOp::kReducePrecision &&
      (op.exponent_bits < 1 || op.mantissa_bits < 0)) {
    return InvalidArgument("cannot keep ", op.exponent_bits, " exponent and ",
                           op.mantissa_bits, " mantissa bits");
  }
  return Shapes{{type, inputs[0].dims}};
}

Inferred Infer(const Broadcast& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 1));
  const Shape& in = inputs[0];
  const Shape out{in.type, op.dims};
  RETURN_IF_ERROR(ValidateShape(out));
  RETURN_IF_ERROR(ExpectOnePerDimension("dimensions", op.dimensions, in));
  RETURN_IF_ERROR(ExpectDistinctDimensions(op.dimensions, out.rank()));
  for (int d = 0; d < in.rank(); ++d) {
    if (in.dims[d] != 1 && in.dims[d] != op.dims[op.dimensions[d]]) {
      return InvalidArgument("dimension ", d, " of ", in.ToString(),
                             " cannot become dimension ", op.dimensions[d],
                             " of ", out.ToString());
    }
  }
  return Shapes{out};
}

Inferred Infer(const Reshape& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 1));
  const Shape out{inputs[0].type, op.dims};
  RETURN_IF_ERROR(ValidateShape(out));
  if (out.num_elements() != inputs[0].num_elements()) {
    return InvalidArgument(inputs[0].ToString(), " and ", out.ToString(),
                           " have different numbers of elements");
  }
  return Shapes{out};
}

Inferred Infer(const Transpose& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 1));
  if (!IsPermutation(op.permutation, inputs[0].rank())) {
    return InvalidArgument(DimsToString(op.permutation),
                           " is not a permutation of the dimensions of ",
                           inputs[0].ToString());
  }
  return Shapes{{inputs[0].type, Pick(inputs[0].dims, op.permutation)}};
}

Inferred Infer(const Slice& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 1));
  Shape shape = inputs[0];
  RETURN_IF_ERROR(ExpectOnePerDimension("starts", op.starts, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("limits", op.limits, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("strides", op.strides, shape));
  for (int d = 0; d < shape.rank(); ++d) {
    const int64_t start = op.starts[d];
    const int64_t limit = op.limits[d];
    if (start < 0 || limit < start || limit > shape.dims[d] ||
        op.strides[d] < 1) {
      return InvalidArgument("[", start, ":", limit, ":", op.strides[d],
                             "] is not a slice of dimension ", d, " of ",
                             inputs[0].ToString());
    }
    shape.dims[d] =
        limit == start ? 0 : (limit - start - 1) / op.strides[d] + 1;
  }
  return Shapes{shape};
}

Inferred Infer(const Reverse& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 1));
  RETURN_IF_ERROR(ExpectDistinctDimensions(op.dimensions, inputs[0].rank()));
  return Shapes{inputs[0]};
}

Inferred Infer(const DynamicSlice& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectStarts(inputs, 1));
  RETURN_IF_ERROR(ExpectWindowFits(op.sizes, inputs[0]));
  return Shapes{{inputs[0].type, op.sizes}};
}

Inferred Infer(const DynamicUpdateSlice&, Inputs inputs) {
  RETURN_IF_ERROR(ExpectStarts(inputs, 2));
  if (inputs[0].type != inputs[1].type) {
    return InvalidArgument("cannot update ", inputs[0].ToString(), " with ",
                           inputs[1].ToString());
  }
  RETURN_IF_ERROR(ExpectWindowFits(inputs[1].dims, inputs[0]));
  return Shapes{inputs[0]};
}

Inferred Infer(const Pad& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 2));
  Shape shape = inputs[0];
  if (inputs[1] != Shape{shape.type, {}}) {
    return InvalidArgument("cannot pad ", shape.ToString(), " with ",
                           inputs[1].ToString());
  }
  RETURN_IF_ERROR(ExpectOnePerDimension("low padding", op.low, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("high padding", op.high, shape));
  RETURN_IF_ERROR(
      ExpectOnePerDimension("interior padding", op.interior, shape));
  const auto is_sane = [](int64_t n) {
    return n >= -kMaxBytes && n <= kMaxBytes;
  };
  for (int d = 0; d < shape.rank(); ++d) {
    const int64_t gaps = std::max<int64_t>(shape.dims[d] - 1, 0);
    if (!is_sane(op.low[d]) || !is_sane(op.high[d]) || op.interior[d] < 0 ||
        op.interior[d] > kMaxBytes / std::max<int64_t>(gaps, 1)) {
      return InvalidArgument("padding ", op.low[d], "_", op.high[d], "_",
                             op.interior[d], " of dimension ", d,
                             " is out of range");
    }
    shape.dims[d] += op.low[d] + op.high[d] + gaps * op.interior[d];
  }
  return Shapes{shape};
}

Inferred Infer(const Reinterpret& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectCount(inputs, 1));
  RETURN_IF_ERROR(ValidateShape(op.shape));
  if (op.shape.num_bytes() != inputs[0].num_bytes()) {
    return InvalidArgument(inputs[0].ToString(), " and ", op.shape.ToString(),
                           " have different numbers of bytes");
  }
  return Shapes{op.shape};
}

Inferred Infer(const While& op, Inputs inputs) {
  Shapes arguments(inputs.begin(), inputs.end());
  if (op.trip_count) {
    if (op.condition != nullptr) {
      return InvalidArgument("has both a trip count and a condition");
    }
    if (*op.trip_count < 0 || *op.trip_count > INT32_MAX) {
      return InvalidArgument("trip count ", *op.trip_count, " is out of range");
    }
    arguments.push_back({ElementType::kS32, {}});
  } else {
    ASSIGN_OR_RETURN(Shapes verdict,
                     InferCall("the condition", op.condition, inputs));
    RETURN_IF_ERROR(ExpectShapes("the results of the condition", verdict,
                                 {Shape{ElementType::kPred, {}}}));
  }
  ASSIGN_OR_RETURN(Shapes state, InferCall("the body", op.body, arguments));
  RETURN_IF_ERROR(ExpectShapes("the results of the body", state, inputs));
  return state;
}

Inferred Infer(const Conditional& op, Inputs inputs) {
  if (inputs.empty() || op.branches.empty()) {
    return InvalidArgument("needs a selector and a branch");
  }
  const bool is_two_way =
      inputs[0] == Shape{ElementType::kPred, {}} && op.branches.size() == 2;
  if (!is_two_way && inputs[0] != Shape{ElementType::kS32, {}}) {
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
    return InvalidArgument(ToString(inputs), " has no result ", op.index);
  }
  return Shapes{inputs[op.index]};
}

// The operations that thunks share with the IR.
template <typename Op>
Inferred Infer(const Op& op, Inputs inputs) {
  return InferShapes(op, inputs);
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

std::vector<Shape> ShapesOf(absl::Span<const Value> values) {
  std::vector<Shape> shapes;
  shapes.reserve(values.size());
  for (Value value : values) shapes.push_back(value->shape());
  return shapes;
}

absl::StatusOr<std::vector<Shape>> InferNodeShapes(
    const Operation& operation, absl::Span<const Value> operands) {
  ASSIGN_OR_RETURN(const std::vector<Shape> inputs,
                   op::InputsOf(operation, operands));
  ASSIGN_OR_RETURN(
      std::vector<Shape> shapes,
      std::visit([&](const auto& op) { return op::Infer(op, inputs); },
                 operation));
  for (const Shape& shape : shapes) RETURN_IF_ERROR(ValidateShape(shape));
  return shapes;
}

}  // namespace thunkrt
