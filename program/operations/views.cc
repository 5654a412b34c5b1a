#include "program/operations/views.h"

#include <algorithm>

#include "base/status.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {

Inferred Broadcast::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  const SymbolicShape& in = inputs[0];
  const SymbolicShape out{in.type, dims};
  RETURN_IF_ERROR(ValidateShape(out));
  RETURN_IF_ERROR(ExpectOnePerDimension("dimensions", dimensions, in));
  RETURN_IF_ERROR(ExpectDimensions("dimensions", dimensions, out.rank()));
  for (int d = 0; d < in.rank(); ++d) {
    RETURN_IF_ERROR(Require(
        Stretches(in.dims[d], dims[dimensions[d]]), "dimension ", d, " of ", in,
        " cannot become dimension ", dimensions[d], " of ", out));
  }
  return std::vector<SymbolicShape>{out};
}

void Broadcast::Evaluate(In in, Out out) const {
  const Dims& sizes = in[0].shape().dims;
  const Dims strides = RowMajorStrides(sizes);
  View from{0, Dims(dims.size(), 0)};
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] != 1) from.strides[dimensions[d]] = strides[d];
  }
  Fill(out[0], in[0], from);
}

Inferred Reshape::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  const SymbolicShape out{inputs[0].type, dims};
  RETURN_IF_ERROR(ValidateShape(out));
  RETURN_IF_ERROR(Require(Equal(out.num_elements(), inputs[0].num_elements()),
                          inputs[0], " and ", out,
                          " have different numbers of elements"));
  return std::vector<SymbolicShape>{out};
}

void Reshape::Evaluate(In in, Out out) const {
  out[0] = in[0].Reshaped(Fixed(dims));
}

Inferred Transpose::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  if (!IsPermutation(permutation, inputs[0].rank())) {
    return InvalidArgument(DimsToString(permutation),
                           " is not a permutation of the dimensions of ",
                           inputs[0].ToString());
  }
  return std::vector<SymbolicShape>{
      {inputs[0].type, Pick(inputs[0].dims, permutation)}};
}

void Transpose::Evaluate(In in, Out out) const {
  Fill(out[0], in[0], {0, Pick(DenseView(in[0]).strides, permutation)});
}

Inferred Slice::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  SymbolicShape shape = inputs[0];
  RETURN_IF_ERROR(ExpectOnePerDimension("starts", starts, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("limits", limits, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("strides", strides, shape));
  for (int d = 0; d < shape.rank(); ++d) {
    const Size start = starts[d];
    const Size limit = limits[d];
    RETURN_IF_ERROR(Require((start >= 0) & (limit >= start) &
                                (limit <= shape.dims[d]) & (strides[d] >= 1),
                            "[", start, ":", limit, ":", strides[d],
                            "] is not a slice of dimension ", d, " of ",
                            inputs[0]));
    shape.dims[d] = CeilDiv(limit - start, strides[d]);
  }
  return std::vector<SymbolicShape>{shape};
}

void Slice::Evaluate(In in, Out out) const {
  View from = DenseView(in[0]);
  from.offset = OffsetOf(Fixed(starts), from.strides);
  for (size_t d = 0; d < from.strides.size(); ++d) {
    if (out[0].shape().dims[d] > 1) from.strides[d] *= strides[d].fixed();
  }
  Fill(out[0], in[0], from);
}

Inferred Reverse::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  RETURN_IF_ERROR(ExpectDimensions("dimensions", dimensions, inputs[0].rank()));
  return std::vector<SymbolicShape>{inputs[0]};
}

void Reverse::Evaluate(In in, Out out) const {
  View from = DenseView(in[0]);
  for (int64_t d : dimensions) {
    from.offset += (in[0].shape().dims[d] - 1) * from.strides[d];
    from.strides[d] = -from.strides[d];
  }
  Fill(out[0], in[0], from);
}

Inferred Reinterpret::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  RETURN_IF_ERROR(ValidateShape(shape));
  RETURN_IF_ERROR(Require(Equal(shape.num_bytes(), inputs[0].num_bytes()),
                          inputs[0], " and ", shape,
                          " have different numbers of bytes"));
  return std::vector<SymbolicShape>{shape};
}

void Reinterpret::Evaluate(In in, Out out) const {
  std::copy_n(in[0].data(), in[0].shape().num_bytes(), out[0].mutable_data());
}

}  // namespace thunkrt::op
