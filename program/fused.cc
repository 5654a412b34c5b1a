#include "program/fused.h"

#include <algorithm>
#include <vector>

#include "base/status.h"
#include "program/operand_checks.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::spec {
namespace {

// Each of `inputs` from number `first` on broadcasts to `dims`.
absl::Status RequireBroadcastInputs(op::Inputs inputs, size_t first,
                                    SizesView dims) {
  for (size_t i = first; i < inputs.size(); ++i) {
    const absl::Status status = RequireBroadcasts(inputs[i].dims, dims);
    if (!status.ok()) return Annotate(status, absl::StrCat("input ", i));
  }
  return absl::OkStatus();
}

// For each term, whether it can change along the row.
std::vector<bool> VaryingTerms(const Fusion& fusion, const ThunkInfo& info) {
  std::vector<bool> inputs;
  for (const Operand& input : info.inputs) {
    const int rank = input.shape.rank();
    bool varies = input.shape.num_elements() == 0;
    for (int d = std::max(rank - fusion.row_rank, 0); d < rank; ++d) {
      varies = varies || (input.shape.dims[d] != 1 && input.strides[d] != 0);
    }
    inputs.push_back(varies);
  }
  return VariesAlongRow(fusion.expression, inputs,
                        fusion.first_row_dimension());
}

}  // namespace

Sizes Fusion::ReducedDims() const {
  Sizes reduced = dims;
  std::fill(reduced.begin() + first_row_dimension(), reduced.end(), 1);
  return reduced;
}

absl::Status Fusion::VerifyShapes(op::Inputs inputs, op::Inputs outputs) const {
  RETURN_IF_ERROR(ValidateShape(SymbolicShape(ElementType::kPred, dims)));
  const int rank = static_cast<int>(dims.size());
  if (row_rank < 0 || row_rank > rank) {
    return InvalidArgument("a row of ", row_rank, " dimensions does not fit ",
                           dims);
  }
  RETURN_IF_ERROR(expression.Validate(op::TypesOf(inputs), rank));
  RETURN_IF_ERROR(
      ExpectCounts(inputs, outputs, inputs.size(), expression.results.size()));
  RETURN_IF_ERROR(RequireBroadcastInputs(inputs, 0, dims));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const SymbolicShape full{expression.terms[expression.results[i]].type,
                             dims};
    if (outputs[i] == full) continue;
    RETURN_IF_ERROR(Require(
        Equal(outputs[i], full) | Equal(outputs[i], {full.type, ReducedDims()}),
        "output ", i, " is ", outputs[i], ", but its result is ", full));
  }
  return absl::OkStatus();
}

absl::Status Fusion::VerifyMemory(const ThunkInfo& info) const {
  for (size_t i = 0; row_rank > 0 && i < info.outputs.size(); ++i) {
    const Shape& output = info.outputs[i].shape;
    if (dims != output.dims && output.num_elements() > 0 &&
        VaryingTerms(*this, info)[expression.results[i]]) {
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

Fusion Eltwise::AsFusion(op::Inputs inputs, const SymbolicShape& output) const {
  Fusion fusion{.dims = output.dims};
  std::vector<int32_t> arguments;
  for (const SymbolicShape& input : inputs) {
    arguments.push_back(fusion.expression.AddInput(
        static_cast<int32_t>(arguments.size()), input.type));
  }
  fusion.expression.results = {
      fusion.expression.AddOp(op, output.type, arguments)};
  return fusion;
}

absl::Status Eltwise::VerifyShapes(op::Inputs inputs,
                                   op::Inputs outputs) const {
  if (static_cast<int>(op) >= kNumScalarOps) {
    return InvalidArgument("unknown operation ", static_cast<int>(op));
  }
  if (!Takes(op))
    return InvalidArgument(ScalarOpName(op), " needs a fusion thunk");
  RETURN_IF_ERROR(ExpectCounts(inputs, outputs, Arity(op), 1));
  return AsFusion(inputs, outputs[0]).VerifyShapes(inputs, outputs);
}

absl::Status Eltwise::VerifyMemory(const ThunkInfo& info) {
  return ExpectNoOverlap(info, /*first_in_place=*/0);
}

absl::Status Reorder::VerifyShapes(op::Inputs inputs, op::Inputs outputs) {
  RETURN_IF_ERROR(ExpectCounts(inputs, outputs, 1, 1));
  return ExpectOutputShapes(outputs, {{outputs[0].type, inputs[0].dims}});
}

absl::Status Reorder::VerifyMemory(const ThunkInfo& info) {
  return ExpectNoOverlap(info);
}

absl::Status Copy::VerifyShapes(op::Inputs inputs, op::Inputs outputs) {
  RETURN_IF_ERROR(ExpectCounts(inputs, outputs, 1, 1));
  const Sizes& dims = outputs[0].dims;
  RETURN_IF_ERROR(ExpectOutputShapes(outputs, {{inputs[0].type, dims}}));
  return RequireBroadcastInputs(inputs, 0, dims);
}

absl::Status Copy::VerifyMemory(const ThunkInfo& info) {
  return ExpectNoOverlap(info);
}

template <typename Op>
absl::StatusOr<SymbolicShape> WithEpilogue<Op>::ProductShape(
    op::Inputs inputs) const {
  ASSIGN_OR_RETURN(std::vector<SymbolicShape> shapes,
                   op.InferShapes(inputs.subspan(0, op.num_inputs())));
  return std::move(shapes[0]);
}

template <typename Op>
op::Inferred WithEpilogue<Op>::OutputShapes(op::Inputs inputs) const {
  ASSIGN_OR_RETURN(const SymbolicShape product, ProductShape(inputs));
  RETURN_IF_ERROR(
      RequireBroadcastInputs(inputs, op.num_inputs(), product.dims));
  if (epilogue.empty()) return std::vector{product};
  std::vector<ElementType> types = op::TypesOf(inputs.subspan(op.num_inputs()));
  types.insert(types.begin(), product.type);
  RETURN_IF_ERROR(Annotate(epilogue.Validate(types), "the epilogue"));
  std::vector<SymbolicShape> shapes;
  for (const ElementType type : epilogue.ResultTypes())
    shapes.emplace_back(type, product.dims);
  return shapes;
}

template <typename Op>
absl::Status WithEpilogue<Op>::VerifyShapes(op::Inputs inputs,
                                            op::Inputs outputs) const {
  ASSIGN_OR_RETURN(const std::vector<SymbolicShape> shapes,
                   OutputShapes(inputs));
  return ExpectOutputShapes(outputs, shapes);
}

template <typename Op>
absl::Status WithEpilogue<Op>::VerifyMemory(const ThunkInfo& info) const {
  return ExpectNoOverlap(info, op.num_inputs());
}

template struct WithEpilogue<op::Matmul>;
template struct WithEpilogue<op::Convolution>;

}  // namespace thunkrt::spec
