// Operators that cut arrays, join them and pad them.

#include <algorithm>

#include "compiler/onnx/operators/axis_list.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/runs.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// A free dimension is presumed to have the few elements that a slice such as
// [1:] or [-3:] counts on. A larger bound is as likely to be a cap.
constexpr int64_t kMaxPresumedBound = 4;

// Where `bound` lies along `size` elements, if it is kept from `low` to
// `size + high_offset`. It may count from the end.
Size Located(Size bound, Size size, int64_t low, int64_t high_offset) {
  const Size high = size + high_offset;
  // No array is that long, and exporters spell "to the end" so.
  if (Always(bound >= kMaxBytes)) return high;
  if (Always(bound <= -kMaxBytes)) return Min(low, high);
  const Size position = Select(bound < 0, bound + size, bound);
  if ((!bound.is_fixed() || Always(Abs(bound) <= kMaxPresumedBound)) &&
      PresumeIfUsual((position >= low) & (position <= high))) {
    return position;
  }
  return Min(Max(position, low), high);
}

// Python's x[start:end:step] along `axis`.
Array SliceAxis(Array x, int64_t axis, Size start, Size end, Size step) {
  const Size size = x.dim(axis);
  if (size == 0) return x;
  // No longer step takes more, and this one cannot overflow an offset.
  const bool is_short =
      !size.is_fixed() && Always(Abs(step) <= Call::kMaxCount);
  const Size stride = is_short ? Abs(step) : Clamp(Abs(step), 1, Max(size, 1));
  if (step.is_fixed() ? Always(step > 0) : Presume(step > 0)) {
    start = Located(start, size, 0, 0);
    return x.Slice(axis, start, Max(Located(end, size, 0, 0), start), stride);
  }
  const Size first = Located(start, size, 0, -1);
  const Size before = Min(Located(end, size, -1, -1), first);
  if (Always(step < 0)) {
    return x.Slice(axis, before + 1, first + 1)
        .Reverse({axis})
        .Slice(axis, 0, first - before, stride);
  }
  const Claim rises = step > 0;
  start = Located(start, size, 0, 0);
  const Size span =
      Select(rises, Max(Located(end, size, 0, 0) - start, 0), first - before);
  const Array steps = x.emitter().Iota(kS64, CeilDiv(span, stride));
  return GatherAxis(
      x, steps * Select(rises, stride, -stride) + Select(rises, start, first),
      axis);
}

// x[start:start + n] for a start that differs from trip to trip of a loop. The
// run fails if an end of the array cuts it short, which would change its shape.
OptionalArray SlideWindow(const Call& call) {
  Emitter& emitter = call.emitter();
  if (!call.HasInput(1) || !call.HasInput(2) || !emitter.is_in_rolled_loop())
    return std::nullopt;
  const Array x = call.Input(0);
  const std::optional<Size> length = DistanceTo(call.Input(2), call.Input(1));
  if (!length || emitter.Demand(call.Input(1)).ok() ||
      call.InputSizes(4, Sizes{1}) != Sizes{1}) {
    return std::nullopt;
  }
  const int64_t axis = call.HasInput(3) ? call.InputAxis(3, x) : x.Axis(0);
  if (!call.ok()) return x;
  const Array start = call.Input(1).Reshape({});
  CheckRange(start, 0, x.dim(axis) - *length, "the start");
  Arrays operands(x.rank() + 1, start.Like(0));
  operands[0] = x;
  operands[1 + axis] = start;
  return emitter.Add(op::DynamicSlice{x.DimsWith(axis, *length)}, operands);
}

Arrays Slice(const Call& call) {
  if (const OptionalArray window = SlideWindow(call)) return {*window};
  Array x = call.Input(0);
  Sizes starts = call.IntsOrInput("starts", 1);
  Sizes ends = call.IntsOrInput("ends", 2);
  const size_t count = starts.size();
  const AxisList axes(x, call.IntsOrInput("axes", 3, Sequence(count)));
  Sizes steps = call.InputSizes(4, Sizes(count, 1));
  Claim fit =
      ends.size() == count && axes.size() == count && steps.size() == count;
  for (const Size step : steps) fit = fit & !Equal(step, 0);
  if (!call.Expect(fit,
                   "it needs as many starts, ends, axes and nonzero steps"))
    return {};
  starts = axes.Spread(starts, Sizes(x.rank(), 0));
  ends = axes.Spread(ends, x.dims());
  steps = axes.Spread(steps, Sizes(x.rank(), 1));
  for (int d = 0; d < x.rank(); ++d)
    x = SliceAxis(x, d, starts[d], ends[d], steps[d]);
  return {x};
}

Arrays Split(const Call& call) {
  const Array x = call.Input(0);
  const int64_t axis = call.Int("axis", 0);
  const Size total = x.dim(axis);
  const int64_t count = call.num_outputs();
  if (call.Int("num_outputs", count) != count) {
    return call.Invalid("num_outputs is not the ", count, " that it has");
  }
  const Sizes given = call.IntsOrInput("split", 1, Sizes());
  if (!given.empty() && given.size() != count) {
    return call.Invalid("it has ", count, " outputs, but sizes ",
                        DimsToString(given));
  }
  Sizes bounds = {0};
  Claim fit = true;
  for (int64_t i = 0; i < count; ++i) {
    bounds.push_back(given.empty() ? Min(CeilDiv(total, count) * (i + 1), total)
                                   : bounds[i] + given[i]);
    if (!given.empty()) fit = fit & (given[i] >= 0);
  }
  if (!call.Expect(fit & Equal(bounds.back(), total), "the sizes ", given,
                   " do not add up to ", total)) {
    return {};
  }
  Arrays pieces;
  for (int64_t i = 0; i < count; ++i)
    pieces.push_back(x.Slice(axis, bounds[i], bounds[i + 1]));
  return pieces;
}

Arrays Concat(const Call& call) {
  Arrays pieces = call.InputsFrom(0);
  // Exporters give an empty cache any shape that has no elements.
  const int64_t axis = call.Int("axis", 1);
  std::erase_if(pieces, [&](Array piece) {
    return piece.dims() == Sizes{0} || piece.dim(axis) == 0;
  });
  return {pieces.empty() ? call.Input(0) : Concatenate(pieces, axis)};
}

// The elements of a row of `size` that padding in `mode` shows at `positions`.
Array SourcesOf(std::string_view mode, Array positions, Size size) {
  if (mode == "edge") return Clamp(positions, 0, size - 1);
  const Size period = Max(mode == "wrap" ? size : 2 * (size - 1), 1);
  const Array rest = Apply(kRemainder, positions, period);
  const Array phase = Where(rest < 0, rest + period, rest);
  return Where(phase < size, phase, period - phase);
}

// The `width` elements that `mode` puts at one end of `x`, which has enough.
Array Border(Array x, std::string_view mode, int64_t axis, Size width,
             bool is_low) {
  const Size size = x.dim(axis);
  if (mode == "edge") {
    return x.Slice(axis, is_low ? 0 : size - 1, is_low ? 1 : size)
        .BroadcastTo(x.DimsWith(axis, width));
  }
  const Size start = mode == "wrap" ? (is_low ? size - width : 0)
                                    : (is_low ? 1 : size - 1 - width);
  const Array border = x.Slice(axis, start, start + width);
  return mode == "wrap" ? border : border.Reverse({axis});
}

Array PadFromEdges(Array x, std::string_view mode, int64_t axis, Size low,
                   Size high) {
  Emitter& emitter = x.emitter();
  x = x.Slice(axis, Max(-low, 0), x.dim(axis) + Min(high, 0));
  low = Max(low, 0);
  high = Max(high, 0);
  const Size size = x.dim(axis);
  const Size widest = Max(low, high);
  if (widest == 0 || !emitter.Expect((size > 0) | Equal(widest, 0),
                                     "there is no edge to pad from")) {
    return x;
  }
  const Size needed = mode == "edge" ? 1 : mode == "wrap" ? widest : widest + 1;
  if (PresumeIfUsual(size >= needed)) {
    Arrays pieces = {x};
    if (low != 0) pieces = {Border(x, mode, axis, low, /*is_low=*/true), x};
    if (high != 0)
      pieces.push_back(Border(x, mode, axis, high, /*is_low=*/false));
    return Concatenate(pieces, axis);
  }
  const Array positions = emitter.Iota(kS64, low + size + high) - low;
  return TakeInRange(x, SourcesOf(mode, positions, size), axis);
}

Arrays Pad(const Call& call) {
  Array x = call.Input(0);
  const Sizes pads = call.IntsOrInput("pads", 1);
  const AxisList axes(x, call.InputSizes(3, x.AxesFrom(0)));
  if (pads.size() != 2 * axes.size() || !call.ok()) {
    return call.Invalid("the pads ", pads, " do not fit ", axes.size(),
                        " axes");
  }
  const Sizes none(x.rank(), 0);
  const Sizes low = axes.Spread(SizesView(pads).first(axes.size()), none);
  const Sizes high = axes.Spread(SizesView(pads).last(axes.size()), none);
  const std::string mode =
      call.Choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Array fill = call.Input(2, x.Like(call.Float("value", 0)));
  if (mode == "constant") return {x.Pad(low, high, fill)};
  for (size_t d = 0; d < low.size() && call.ok(); ++d)
    x = PadFromEdges(x, mode, d, low[d], high[d]);
  return {x};
}

Arrays CenterCropPad(const Call& call) {
  Array x = call.Input(0);
  const Dims axes = x.Axes(call.Ints("axes", x.AxesFrom(0)));
  const Sizes sizes = call.InputSizes(1);
  if (sizes.size() != axes.size() || !ValidateShape({x.type(), sizes}).ok())
    return call.Invalid("it cannot have the sizes ", sizes);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = sizes[i] - x.dim(axes[i]);
    const Size low =
        Select(growth >= 0, FloorDiv(growth, 2), CeilDiv(growth, 2));
    x = x.PadAxis(axes[i], low, growth - low, x.Like(0));
  }
  return {x};
}

}  // namespace

Operators SlicingOperators() {
  return {
      {"CenterCropPad", CenterCropPad},
      {"Concat", Concat},
      {"Pad", Pad},
      {"Slice", Slice, kOnlySelects},
      {"Split", Split, kOnlySelects},
  };
}

}  // namespace thunkrt::onnx_import
