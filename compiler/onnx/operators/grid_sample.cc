#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// One of the elements that each point reads.
struct Tap {
  Array index;
  Array weight;
};

Array CubicWeight(Array distance, bool near) {
  constexpr double kA = -0.75;
  if (near) return (distance * (kA + 2) - (kA + 3)) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * kA;
}

// Along one axis, with indices that are floats and may lie outside.
std::vector<Tap> TapsAround(const Call& call, Array position) {
  const std::string mode = call.Choice(
      "mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  if (mode == "nearest")
    return {{position.Map(kRoundToEven), position.Like(1)}};
  const Array low = position.Map(kFloor);
  const Array t = position - low;
  if (mode.ends_with("linear")) return {{low, 1 - t}, {low + 1, t}};
  return {{low - 1, CubicWeight(t + 1, false)},
          {low, CubicWeight(t, true)},
          {low + 1, CubicWeight(1 - t, true)},
          {low + 2, CubicWeight(2 - t, false)}};
}

// Brings a tap inside an axis of `size`, by the call's padding mode.
Tap Padded(const Call& call, Tap tap, Size size) {
  const std::string mode =
      call.Choice("padding_mode", {"zeros", "border", "reflection"});
  if (mode == "zeros") {
    tap.weight = Where((tap.index >= 0) & (tap.index < size), tap.weight, 0);
  } else if (mode == "reflection") {
    const bool aligns = call.Flag("align_corners");
    const double margin = aligns ? 0 : 0.5;
    const Size span = Max(aligns ? size - 1 : size, 1);
    const Array phase =
        Apply(kRemainder, (tap.index + margin).Map(kAbs), 2 * span);
    tap.index = Min(phase, 2 * span - phase) - margin;
  }
  return {Clamp(tap.index, 0, size - 1).As(kS64), tap.weight};
}

Arrays GridSample(const Call& call) {
  const Array image = call.Input(0);
  const Array grid = call.Input(1).Widened();
  const int spatial = image.rank() - 2;
  if (!call.Expect(
          spatial >= 1 && grid.rank() == image.rank()
              ? Equal(grid.dim(-1), spatial) & (Product(image.DimsFrom(2)) > 0)
              : Claim(false),
          "the grid ", grid.shape(), " does not fit ", image.shape())) {
    return {};
  }
  // Every combination of the axes' taps, with offsets into a flat image.
  std::vector<Tap> taps = {{grid.Like(0).As(kS64), grid.Like(1)}};
  for (int d = 0; d < spatial; ++d) {
    const Size size = image.dim(2 + d);
    const Array unit = grid.At(-1, spatial - 1 - d) + 1;
    const Array position = call.Flag("align_corners") ? unit / 2 * (size - 1)
                                                      : (unit * size - 1) / 2;
    std::vector<Tap> combined;
    for (const Tap& around : TapsAround(call, position)) {
      const Tap inner = Padded(call, around, size);
      for (const Tap& outer : taps) {
        if (!call.ok()) return {};
        combined.push_back(
            {outer.index * size + inner.index, outer.weight * inner.weight});
      }
    }
    taps = std::move(combined);
  }
  const Array pixels = image.Flatten(2, spatial).MoveAxis(1, 2);
  const ElementType type = image.type() == kF64 ? image.type() : grid.type();
  Array sum = grid.Like(0).As(type);
  for (const Tap& tap : taps) {
    const Array weight = tap.weight.As(type).Unsqueeze(-1);
    const Array value = GatherAxis(pixels, tap.index, 1, /*batch=*/1).As(type);
    sum = sum + Where(Equal(weight, 0), 0, value * weight);
  }
  return {sum.MoveAxis(-1, 1).As(image.type())};
}

Arrays AffineGrid(const Call& call) {
  const Array theta = call.Input(0).Widened();
  const Sizes size = call.InputSizes(1);
  const int64_t spatial = std::ssize(size) - 2;
  if (!call.Expect(spatial >= 1
                       ? AllEqual(theta.dims(), {size[0], spatial, spatial + 1})
                       : Claim(false),
                   theta.shape(), " does not fit the size ", size)) {
    return {};
  }
  const Dims ones(spatial, 1);
  const Array columns = theta.Unflatten(0, JoinSizes({{theta.dim(0)}, ones}));
  Array grid = columns.At(-1, spatial);
  for (int64_t d = 0; d < spatial; ++d) {
    const Size count = size[2 + d];
    const Size span = call.Flag("align_corners") ? count - 1 : count;
    const Array position =
        (call.emitter().Iota(theta.type(), size[2 + d]) * 2 - (count - 1)) /
        Max(span, 1);
    grid = grid + columns.At(-1, spatial - 1 - d) * position.Along(grid, 1 + d);
  }
  return call.Result(grid);
}

}  // namespace

Operators GridSampleOperators() {
  return {{"AffineGrid", AffineGrid}, {"GridSample", GridSample}};
}

}  // namespace thunkrt::onnx_import
