#include "program/operations/views.h"

#include <algorithm>

#include "base/status.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {

Inferred Broadcast::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  const Shape& in = inputs[0];
  const Shape out{in.type, dims};
  RETURN_IF_ERROR(ValidateShape(out));
  RETURN_IF_ERROR(ExpectOnePerDimension("dimensions", dimensions, in));
  RETURN_IF_ERROR(ExpectDimensions("dimensions", dimensions, out.rank()));
  for (int d = 0; d < in.rank(); ++d) {
    if (in.dims[d] != 1 && in.dims[d] != dims[dimensions[d]]) {
      return InvalidArgument("dimension ", d, " of ", in.ToString(),
                             " cannot become dimension ", dimensions[d], " of ",
                             out.ToString());
    }
  }
  return std::vector<Shape>{out};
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
  const Shape out{inputs[0].type, dims};
  RETURN_IF_ERROR(ValidateShape(out));
  if (out.num_elements() != inputs[0].num_elements()) {
    return InvalidArgument(inputs[0].ToString(), " and ", out.ToString(),
                           " have different numbers of elements");
  }
  return std::vector<Shape>{out};
}

void Reshape::Evaluate(In in, Out out) const { out[0] = in[0].Reshaped(dims); }

Inferred Transpose::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  if (!IsPermutation(permutation, inputs[0].rank())) {
    return InvalidArgument(DimsToString(permutation),
                           " is not a permutation of the dimensions of ",
                           inputs[0].ToString());
  }
  return std::vector<Shape>{
      {inputs[0].type, Pick(inputs[0].dims, permutation)}};
}

void Transpose::Evaluate(In in, Out out) const {
  Fill(out[0], in[0], {0, Pick(DenseView(in[0]).strides, permutation)});
}

Inferred Slice::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  Shape shape = inputs[0];
  RETURN_IF_ERROR(ExpectOnePerDimension("starts", starts, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("limits", limits, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("strides", strides, shape));
  for (int d = 0; d < shape.rank(); ++d) {
    const int64_t start = starts[d];
    const int64_t limit = limits[d];
    if (start < 0 || limit < start || limit > shape.dims[d] || strides[d] < 1) {
      return InvalidArgument("[", start, ":", limit, ":", strides[d],
                             "] is not a slice of dimension ", d, " of ",
                             inputs[0].ToString());
    }
    shape.dims[d] = limit == start ? 0 : (limit - start - 1) / strides[d] + 1;
  }
  return std::vector<Shape>{shape};
}

void Slice::Evaluate(In in, Out out) const {
  View from = DenseView(in[0]);
  from.offset = OffsetOf(starts, from.strides);
  for (size_t d = 0; d < from.strides.size(); ++d) {
    if (out[0].shape().dims[d] > 1) from.strides[d] *= strides[d];
  }
  Fill(out[0], in[0], from);
}

Inferred Reverse::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  RETURN_IF_ERROR(ExpectDimensions("dimensions", dimensions, inputs[0].rank()));
  return std::vector<Shape>{inputs[0]};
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
  if (shape.num_bytes() != inputs[0].num_bytes()) {
    return InvalidArgument(inputs[0].ToString(), " and ", shape.ToString(),
                           " have different numbers of bytes");
  }
  return std::vector<Shape>{shape};
}

void Reinterpret::Evaluate(In in, Out out) const {
  std::copy_n(in[0].data(), shape.num_bytes(), out[0].mutable_data());
}

}  // namespace thunkrt::op
