// Shape inference for matmul, convolution and attention.

#include "base/broadcast.h"
#include "base/operation_checks.h"
#include "base/operations.h"
#include "base/status.h"

namespace thunkrt::op {
namespace {

absl::Status CheckProductType(ElementType type, const Shape& lhs,
                              const Shape& rhs) {
  if (static_cast<int>(type) >= kNumElementTypes) {
    return InvalidArgument("unknown element type ", static_cast<int>(type));
  }
  if ((IsComplex(lhs.type) || IsComplex(rhs.type)) && !IsComplex(type)) {
    return InvalidArgument("the product of ", lhs.ToString(), " and ",
                           rhs.ToString(), " is complex, not ",
                           ElementTypeName(type));
  }
  return absl::OkStatus();
}

absl::Status CheckBlockQuantization(const Matmul& op, Inputs inputs) {
  const Shape& weights = inputs[1];
  if (op.block_size < 0 || op.block_size > kMaxBytes) {
    return InvalidArgument("the block size ", op.block_size,
                           " is out of range");
  }
  if (weights.rank() != 2 || !IsInteger(weights.type)) {
    return InvalidArgument("quantized weights must be a matrix of integers, ",
                           "not ", weights.ToString());
  }
  const Shape blocks{
      ElementType::kF32,
      {CeilDiv(weights.dims[0], op.block_size), weights.dims[1]}};
  RETURN_IF_ERROR(ExpectShape("the array of scales", inputs[2], blocks));
  return ExpectShape("the array of zero points", inputs[3], blocks);
}

absl::Status CheckGroups(int64_t groups, const Shape& input,
                         const Shape& kernel) {
  if (groups < 1) {
    return InvalidArgument("groups is ", groups, ", but must be positive");
  }
  const int64_t channels = input.dims.back();
  if (channels % groups != 0 || kernel.dims.back() % groups != 0 ||
      kernel.dims[kernel.rank() - 2] != channels / groups) {
    return InvalidArgument("the channels of the input ", input.ToString(),
                           " and the kernel ", kernel.ToString(),
                           " do not match in ", groups, " groups");
  }
  return absl::OkStatus();
}

// `batch`, then a matrix's two dimensions.
Dims MatrixDims(DimsView batch, int64_t rows, int64_t columns) {
  Dims dims(batch.begin(), batch.end());
  dims.insert(dims.end(), {rows, columns});
  return dims;
}

DimsView BatchOf(const Shape& shape) {
  return DimsView(shape.dims).first(shape.rank() - 2);
}
int64_t RowsOf(const Shape& shape) { return shape.dims[shape.rank() - 2]; }
int64_t ColumnsOf(const Shape& shape) { return shape.dims.back(); }

}  // namespace

Inferred InferShapes(const Matmul& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, op.block_size == 0 ? 2 : 4));
  const Shape& lhs = inputs[0];
  const Shape& rhs = inputs[1];
  RETURN_IF_ERROR(ExpectMinRank("the left operand", lhs, 2));
  RETURN_IF_ERROR(ExpectMinRank("the right operand", rhs, 2));
  RETURN_IF_ERROR(CheckProductType(op.type, lhs, rhs));
  if (ColumnsOf(lhs) != RowsOf(rhs)) {
    return InvalidArgument("cannot multiply ", lhs.ToString(), " by ",
                           rhs.ToString(), ": the contracted sizes ",
                           ColumnsOf(lhs), " and ", RowsOf(rhs), " differ");
  }
  if (op.block_size != 0) RETURN_IF_ERROR(CheckBlockQuantization(op, inputs));
  const absl::StatusOr<Dims> batch = BroadcastDims(BatchOf(lhs), BatchOf(rhs));
  RETURN_IF_ERROR(
      Annotate(batch.status(), absl::StrCat("the batches of ", lhs.ToString(),
                                            " and ", rhs.ToString())));
  return Validated(
      {{op.type, MatrixDims(*batch, RowsOf(lhs), ColumnsOf(rhs))}});
}

Inferred InferShapes(const Convolution& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 2));
  const Shape& input = inputs[0];
  const Shape& kernel = inputs[1];
  const size_t spatial = op.window.size();
  if (input.rank() != spatial + 2 || kernel.rank() != spatial + 2) {
    return InvalidArgument("a window of ", spatial, " dimensions needs rank ",
                           spatial + 2, ", but the input is ", input.ToString(),
                           " and the kernel ", kernel.ToString());
  }
  RETURN_IF_ERROR(CheckProductType(op.type, input, kernel));
  RETURN_IF_ERROR(CheckGroups(op.groups, input, kernel));
  for (size_t d = 0; d < spatial; ++d) {
    if (op.window[d].size != kernel.dims[d]) {
      return InvalidArgument("the window has size ", op.window[d].size,
                             " in dimension ", d, ", but the kernel is ",
                             kernel.ToString());
    }
  }
  ASSIGN_OR_RETURN(
      Dims dims,
      WindowedDims(op.window, DimsView(input.dims).subspan(1, spatial)));
  dims.insert(dims.begin(), input.dims[0]);
  dims.push_back(kernel.dims.back());
  return Validated({{op.type, dims}});
}

Inferred InferShapes(const Attention& op, Inputs inputs) {
  constexpr ElementType kF32 = ElementType::kF32;
  if (inputs.size() < 3) {
    return InvalidArgument("expected q, k and v, but got ", inputs.size(),
                           " inputs");
  }
  const Shape& q = inputs[0];
  const Shape& k = inputs[1];
  const Shape& v = inputs[2];
  RETURN_IF_ERROR(ExpectMinRank("q", q, 2));
  RETURN_IF_ERROR(ExpectMinRank("k", k, 2));
  RETURN_IF_ERROR(ExpectMinRank("v", v, 2));
  const DimsView batch = BatchOf(q);
  RETURN_IF_ERROR(ExpectShape("q", q, {kF32, q.dims}));
  RETURN_IF_ERROR(
      ExpectShape("k", k, {kF32, MatrixDims(batch, RowsOf(k), ColumnsOf(q))}));
  RETURN_IF_ERROR(
      ExpectShape("v", v, {kF32, MatrixDims(batch, RowsOf(k), ColumnsOf(v))}));
  const Shape scores{kF32, MatrixDims(batch, RowsOf(q), RowsOf(k))};
  RETURN_IF_ERROR(Annotate(ValidateShape(scores), "the scores"));
  std::vector<ElementType> arguments = {kF32};
  for (const Shape& extra : inputs.subspan(3)) {
    RETURN_IF_ERROR(
        BroadcastStrides(extra.dims, RowMajorStrides(extra.dims), scores.dims)
            .status());
    arguments.push_back(extra.type);
  }
  if (!op.scores.empty()) {
    RETURN_IF_ERROR(
        ExpectFunction("the scores function", op.scores, arguments, {kF32}));
  }
  return Validated({{kF32, MatrixDims(batch, RowsOf(q), ColumnsOf(v))}});
}

}  // namespace thunkrt::op
