#include "program/operations/reductions.h"

#include <algorithm>
#include <optional>

#include "base/status.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"
#include "program/operations/wide.h"

namespace thunkrt::op {
namespace {

std::vector<SymbolicShape> WithDims(Inputs arrays, const Sizes& dims) {
  std::vector<SymbolicShape> shapes;
  shapes.reserve(arrays.size());
  for (const SymbolicShape& array : arrays)
    shapes.emplace_back(array.type, dims);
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
absl::StatusOr<Sizes> PooledDims(const Window& window, SizesView dims) {
  for (const WindowDimension& w : window) {
    if (w.size < 1) {
      return InvalidArgument("the window's size is ", w.size,
                             ", but must be positive");
    }
  }
  return WindowedDims(window, dims);
}

}  // namespace

Inferred Reduce::InferShapes(Inputs inputs) const {
  ASSIGN_OR_RETURN(const Inputs arrays, ReducedArrays(inputs, combiner));
  const int rank = arrays[0].rank();
  RETURN_IF_ERROR(ExpectDimensions("reduce", dimensions, rank));
  return WithDims(arrays,
                  Pick(arrays[0].dims, OtherDimensions(rank, dimensions)));
}

double Reduce::Work(Inputs inputs, Inputs results) const {
  return Elements(inputs.first(results.size()));
}

void Reduce::Evaluate(In in, Out out) const {
  const In arrays = in.first(out.size());
  const In initial = in.subspan(out.size());
  const Shape& shape = arrays[0].shape();
  const int64_t count = out[0].shape().num_elements();
  // The strides that take an element's index to its result's offset.
  Dims strides(shape.rank(), 0);
  const Dims kept = OtherDimensions(shape.rank(), dimensions);
  const Dims kept_strides = DenseView(out[0]).strides;
  for (size_t i = 0; i < kept.size(); ++i) strides[kept[i]] = kept_strides[i];

  if (combiner.AsBinaryOp() == ScalarOp::kAdd &&
      shape.type != ElementType::kPred) {
    return WithWideType(shape.type, [&]<typename Wide>(Wide) {
      const std::vector<Wide> terms = Widen<Wide>(arrays[0]);
      std::vector<Wide> sums(count, Widen<Wide>(initial[0])[0]);
      ForEachIndex(shape.dims, [&](const Dims& index, int64_t number) {
        sums[OffsetOf(index, strides)] += terms[number];
      });
      Narrow(sums, out[0]);
    });
  }
  for (int64_t i = 0; i < count; ++i) SetAll(out, i, GetAll(initial, 0));
  ForEachIndex(shape.dims, [&](const Dims& index, int64_t number) {
    const int64_t offset = OffsetOf(index, strides);
    SetAll(out, offset,
           Combine(combiner, GetAll(out, offset), GetAll(arrays, number)));
  });
}

Inferred ReduceWindow::InferShapes(Inputs inputs) const {
  ASSIGN_OR_RETURN(const Inputs arrays, ReducedArrays(inputs, combiner));
  ASSIGN_OR_RETURN(const Sizes dims, PooledDims(window, arrays[0].dims));
  return Validated(WithDims(arrays, dims));
}

double ReduceWindow::Work(Inputs, Inputs results) const {
  return Elements(results) * Taps(window);
}

void ReduceWindow::Evaluate(In in, Out out) const {
  const In arrays = in.first(out.size());
  const Scalars initial = GetAll(in.subspan(out.size()), 0);
  const Dims taps = WindowSizes(window);
  const Dims strides = DenseView(in[0]).strides;
  ForEachIndex(out[0].shape().dims, [&](const Dims& index, int64_t number) {
    Scalars accumulators = initial;
    ForEachIndex(taps, [&](const Dims& tap, int64_t) {
      const std::optional<int64_t> offset =
          OffsetUnderWindow(window, index, tap, in[0].shape().dims, strides);
      if (!offset) return;  // As in XLA, padding and holes are skipped.
      accumulators =
          Combine(combiner, std::move(accumulators), GetAll(arrays, *offset));
    });
    SetAll(out, number, accumulators);
  });
}

Inferred Cumulative::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 1));
  const SymbolicShape& array = inputs[0];
  RETURN_IF_ERROR(ExpectDimensions("cumulative", {dimension}, array.rank()));
  RETURN_IF_ERROR(ExpectCombiner("the combiner", combiner, {array.type}));
  return std::vector<SymbolicShape>{array};
}

void Cumulative::Evaluate(In in, Out out) const {
  ForEachLine(in[0].shape().dims, dimension, [&](Dims offsets) {
    if (reverse) std::ranges::reverse(offsets);
    Scalars running;
    for (int64_t offset : offsets) {
      const Scalars element = GetAll(in, offset);
      running = running.empty() ? element : Combine(combiner, running, element);
      SetAll(out, offset, running);
    }
  });
}

Inferred SelectAndScatter::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 3));
  const SymbolicShape& operand = inputs[0];
  const ElementType type = operand.type;
  ASSIGN_OR_RETURN(const Sizes places, PooledDims(window, operand.dims));
  for (const WindowDimension& w : window) {
    if (w.base_dilation != 1 || w.window_dilation != 1) {
      return InvalidArgument("select-and-scatter takes no dilation");
    }
  }
  RETURN_IF_ERROR(ExpectShape("the source", inputs[1], {type, places}));
  RETURN_IF_ERROR(ExpectShape("the initial value", inputs[2], {type, {}}));
  RETURN_IF_ERROR(ExpectFunction("the select function", select, {type, type},
                                 {ElementType::kPred}));
  RETURN_IF_ERROR(ExpectCombiner("the scatter function", scatter, {type}));
  return std::vector<SymbolicShape>{operand};
}

double SelectAndScatter::Work(Inputs inputs, Inputs) const {
  return Elements(inputs.subspan(1, 1)) * Taps(window);
}

void SelectAndScatter::Evaluate(In in, Out out) const {
  const Tensor& operand = in[0];
  const Dims& dims = operand.shape().dims;
  const View dense = DenseView(operand);
  const Dims taps = WindowSizes(window);
  CopyElements(dims, in[2], {0, Dims(dims.size(), 0)}, out[0], dense);
  ForEachIndex(in[1].shape().dims, [&](const Dims& index, int64_t number) {
    std::optional<int64_t> chosen;
    ForEachIndex(taps, [&](const Dims& tap, int64_t) {
      const std::optional<int64_t> offset =
          OffsetUnderWindow(window, index, tap, dims, dense.strides);
      if (!offset) return;
      if (!chosen ||
          !Holds(select, {operand.Get(*chosen), operand.Get(*offset)})) {
        chosen = offset;
      }
    });
    if (!chosen) return;
    SetAll(out, *chosen,
           scatter.Evaluate({out[0].Get(*chosen), in[1].Get(number)}));
  });
}

}  // namespace thunkrt::op
