#include "program/fused.h"

#include <algorithm>
#include <vector>

#include "base/broadcast.h"
#include "base/status.h"
#include "program/operand_checks.h"

namespace thunkrt::spec {
namespace {

absl::StatusOr<Dims> BroadcastInput(const ThunkInfo& info, size_t i,
                                    DimsView dims) {
  const Operand& input = info.inputs[i];
  absl::StatusOr<Dims> strides =
      BroadcastStrides(input.shape.dims, input.strides, dims);
  if (strides.ok()) return strides;
  return Annotate(strides.status(), absl::StrCat("input ", i));
}

// For each term, whether it can change along the row.
absl::StatusOr<std::vector<bool>> VaryingTerms(const Fusion& fusion,
                                               const ThunkInfo& info) {
  std::vector<bool> inputs;
  for (size_t i = 0; i < info.inputs.size(); ++i) {
    ASSIGN_OR_RETURN(const Dims strides, BroadcastInput(info, i, fusion.dims));
    bool varies = info.inputs[i].shape.num_elements() == 0;
    for (size_t d = fusion.first_row_dimension(); d < strides.size(); ++d) {
      varies = varies || (fusion.dims[d] != 1 && strides[d] != 0);
    }
    inputs.push_back(varies);
  }
  return VariesAlongRow(fusion.expression, inputs,
                        fusion.first_row_dimension());
}

}  // namespace

Dims Fusion::ReducedDims() const {
  Dims reduced = dims;
  std::fill(reduced.begin() + first_row_dimension(), reduced.end(), 1);
  return reduced;
}

absl::Status Fusion::Verify(const ThunkInfo& info) const {
  RETURN_IF_ERROR(ValidateShape({ElementType::kPred, dims}));
  const int rank = static_cast<int>(dims.size());
  if (row_rank < 0 || row_rank > rank) {
    return InvalidArgument("a row of ", row_rank, " dimensions does not fit ",
                           DimsToString(dims));
  }
  std::vector<ElementType> types;
  types.reserve(info.inputs.size());
  for (const Operand& input : info.inputs) types.push_back(input.shape.type);
  RETURN_IF_ERROR(expression.Validate(types, rank));
  RETURN_IF_ERROR(
      ExpectCounts(info, info.inputs.size(), expression.results.size()));
  ASSIGN_OR_RETURN(const std::vector<bool> varies, VaryingTerms(*this, info));
  for (size_t i = 0; i < info.outputs.size(); ++i) {
    const Shape& output = info.outputs[i].shape;
    const int32_t result = expression.results[i];
    const Shape full{expression.terms[result].type, dims};
    if (output == full) continue;
    if (output != Shape{full.type, ReducedDims()}) {
      return InvalidArgument("output ", i, " is ", output.ToString(),
                             ", but its result is ", full.ToString());
    }
    if (varies[result] && output.num_elements() > 0) {
      return InvalidArgument("output ", i,
                             " has one element for each row, but its result "
                             "changes along the row");
    }
  }
  return ExpectNoOverlap(info, /*first_in_place=*/0);
}

bool Eltwise::Takes(ScalarOp op) {
  return Arity(op) > 0 && op != ScalarOp::kSelect &&
         op != ScalarOp::kReducePrecision && !IsRowReduction(op);
}

Fusion Eltwise::AsFusion(const ThunkInfo& info) const {
  const Shape& shape = info.outputs[0].shape;
  Fusion fusion{.dims = shape.dims};
  std::vector<int32_t> arguments;
  for (const Operand& input : info.inputs) {
    arguments.push_back(fusion.expression.AddInput(
        static_cast<int32_t>(arguments.size()), input.shape.type));
  }
  fusion.expression.results = {
      fusion.expression.AddOp(op, shape.type, arguments)};
  return fusion;
}

absl::Status Eltwise::Verify(const ThunkInfo& info) const {
  if (static_cast<int>(op) >= kNumScalarOps) {
    return InvalidArgument("unknown operation ", static_cast<int>(op));
  }
  if (!Takes(op))
    return InvalidArgument(ScalarOpName(op), " needs a fusion thunk");
  RETURN_IF_ERROR(ExpectCounts(info, Arity(op), 1));
  return AsFusion(info).Verify(info);
}

absl::Status Reorder::Verify(const ThunkInfo& info) {
  RETURN_IF_ERROR(ExpectCounts(info, 1, 1));
  RETURN_IF_ERROR(ExpectOutputShapes(
      info, {Shape{info.outputs[0].shape.type, info.inputs[0].shape.dims}}));
  return ExpectNoOverlap(info);
}

absl::Status Copy::Verify(const ThunkInfo& info) {
  RETURN_IF_ERROR(ExpectCounts(info, 1, 1));
  const Dims& dims = info.outputs[0].shape.dims;
  RETURN_IF_ERROR(
      ExpectOutputShapes(info, {Shape{info.inputs[0].shape.type, dims}}));
  RETURN_IF_ERROR(BroadcastInput(info, 0, dims).status());
  return ExpectNoOverlap(info);
}

template <typename Op>
absl::StatusOr<Shape> WithEpilogue<Op>::ProductShape(op::Inputs inputs) const {
  ASSIGN_OR_RETURN(const std::vector<Shape> shapes,
                   op.InferShapes(inputs.subspan(0, op.num_inputs())));
  return shapes[0];
}

template <typename Op>
absl::Status WithEpilogue<Op>::Verify(const ThunkInfo& info) const {
  ASSIGN_OR_RETURN(const Shape product, ProductShape(ShapesOf(info.inputs)));
  std::vector<ElementType> types = {product.type};
  for (size_t i = op.num_inputs(); i < info.inputs.size(); ++i) {
    RETURN_IF_ERROR(BroadcastInput(info, i, product.dims).status());
    types.push_back(info.inputs[i].shape.type);
  }
  std::vector<Shape> shapes = {product};
  if (!epilogue.empty()) {
    RETURN_IF_ERROR(Annotate(epilogue.Validate(types), "the epilogue"));
    shapes.clear();
    for (const ElementType type : epilogue.ResultTypes())
      shapes.push_back({type, product.dims});
  }
  RETURN_IF_ERROR(ExpectOutputShapes(info, shapes));
  return ExpectNoOverlap(info, op.num_inputs());
}

template struct WithEpilogue<op::Matmul>;
template struct WithEpilogue<op::Convolution>;

}  // namespace thunkrt::spec
