#include "program/operations/assembly.h"

#include <algorithm>

#include "base/status.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {
namespace {

// `inputs` are `arrays` arrays, then a start for each dimension of the first.
absl::Status ExpectStarts(Inputs inputs, int arrays) {
  RETURN_IF_ERROR(ExpectInputCount(
      inputs, arrays + (inputs.empty() ? 0 : inputs[0].rank())));
  for (const SymbolicShape& start : inputs.subspan(arrays)) {
    if (start.rank() != 0 || !IsInteger(start.type)) {
      return InvalidArgument("a start must be an integer scalar, not ",
                             start.ToString());
    }
  }
  return absl::OkStatus();
}

Dims ReadStarts(In scalars) {
  Dims start;
  for (const Tensor& scalar : scalars) start.push_back(AsIndex(scalar.Get(0)));
  return start;
}

}  // namespace

Inferred DynamicSlice::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectStarts(inputs, 1));
  RETURN_IF_ERROR(ExpectWindowFits("sizes", sizes, inputs[0].dims));
  return std::vector<SymbolicShape>{{inputs[0].type, sizes}};
}

void DynamicSlice::Evaluate(In in, Out out) const {
  Fill(out[0], in[0],
       ClampedWindow(in[0], ReadStarts(in.subspan(1)), Fixed(sizes)));
}

Inferred DynamicUpdateSlice::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectStarts(inputs, 2));
  if (inputs[0].type != inputs[1].type) {
    return InvalidArgument("cannot update ", inputs[0].ToString(), " with ",
                           inputs[1].ToString());
  }
  RETURN_IF_ERROR(
      ExpectWindowFits("the update's sizes", inputs[1].dims, inputs[0].dims));
  return std::vector<SymbolicShape>{inputs[0]};
}

void DynamicUpdateSlice::Evaluate(In in, Out out) const {
  const Dims& sizes = in[1].shape().dims;
  Fill(out[0], in[0], DenseView(in[0]));
  CopyElements(sizes, in[1], DenseView(in[1]), out[0],
               ClampedWindow(out[0], ReadStarts(in.subspan(2)), sizes));
}

Inferred Pad::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 2));
  SymbolicShape shape = inputs[0];
  if (inputs[1] != SymbolicShape{shape.type, {}}) {
    return InvalidArgument("cannot pad ", shape.ToString(), " with ",
                           inputs[1].ToString());
  }
  RETURN_IF_ERROR(ExpectOnePerDimension("low padding", low, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("high padding", high, shape));
  RETURN_IF_ERROR(ExpectOnePerDimension("interior padding", interior, shape));
  // Formulas are evaluated without overflow.
  const auto is_sane = [](Size n) {
    return !n.is_fixed() || Always(Abs(n) <= kMaxBytes);
  };
  for (int d = 0; d < shape.rank(); ++d) {
    const Size gaps = Max(shape.dims[d] - 1, 0) * interior[d];
    if (!is_sane(low[d]) || !is_sane(high[d]) || interior[d] < 0 ||
        !is_sane(interior[d]) || !is_sane(gaps)) {
      return InvalidArgument("padding ", low[d], "_", high[d], "_", interior[d],
                             " of dimension ", d, " is out of range");
    }
    shape.dims[d] += low[d] + high[d] + gaps;
  }
  return std::vector<SymbolicShape>{shape};
}

void Pad::Evaluate(In in, Out out) const {
  const Dims& padded = out[0].shape().dims;
  const Dims before = Fixed(low);
  Fill(out[0], in[1], {0, Dims(padded.size(), 0)});
  View from = DenseView(in[0]);
  View to = DenseView(out[0]);
  Dims kept = in[0].shape().dims;
  for (size_t d = 0; d < kept.size(); ++d) {
    // Element i lands at low + i * step, which may be outside the result.
    const int64_t step = interior[d] + 1;
    const int64_t first = CeilDiv(std::max<int64_t>(-before[d], 0), step);
    const int64_t end =
        CeilDiv(std::max<int64_t>(padded[d] - before[d], 0), step);
    kept[d] = std::min(kept[d], end) - first;
    if (kept[d] <= 0) return;
    from.offset += first * from.strides[d];
    to.offset += (before[d] + first * step) * to.strides[d];
    if (kept[d] > 1) to.strides[d] *= step;
  }
  CopyElements(kept, in[0], from, out[0], to);
}

Inferred Concatenate::InferShapes(Inputs inputs) const {
  if (inputs.empty()) return InvalidArgument("there is nothing to concatenate");
  SymbolicShape piece = inputs[0];
  RETURN_IF_ERROR(ExpectDimensions("concatenate", {dimension}, piece.rank()));
  SymbolicShape result = piece;
  result.dims[dimension] = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].rank() == piece.rank()) {
      piece.dims[dimension] = inputs[i].dims[dimension];
    }
    RETURN_IF_ERROR(ExpectShape(absl::StrCat("piece ", i), inputs[i], piece));
    result.dims[dimension] += piece.dims[dimension];
  }
  return Validated({result});
}

void Concatenate::Evaluate(In in, Out out) const {
  View to = DenseView(out[0]);
  for (const Tensor& piece : in) {
    CopyElements(piece.shape().dims, piece, DenseView(piece), out[0], to);
    to.offset += piece.shape().dims[dimension] * to.strides[dimension];
  }
}

}  // namespace thunkrt::op
