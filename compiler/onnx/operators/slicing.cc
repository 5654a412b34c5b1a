// Operators that cut arrays, join them and pad them.

#include <algorithm>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// Python's x[start:end:step] along `axis`.
Array SliceAxis(Array x, int64_t axis, int64_t start, int64_t end,
                int64_t step) {
  const int64_t size = x.dim(axis);
  if (size == 0) return x;
  if (start < 0) start += size;
  if (end < 0) end += size;
  if (step > 0) {
    start = std::clamp<int64_t>(start, 0, size);
    return x.Slice(axis, start, std::clamp(end, start, size),
                   std::min(step, size));
  }
  start = std::clamp<int64_t>(start, 0, size - 1);
  end = std::clamp<int64_t>(end, -1, start);
  return x.Slice(axis, end + 1, start + 1)
      .Reverse({axis})
      .Slice(axis, 0, start - end, -std::max(step, -size));
}

Arrays Slice(const Call& call) {
  Array x = call.Input(0);
  const Dims starts = call.IntsOrInput("starts", 1);
  const Dims ends = call.IntsOrInput("ends", 2);
  const size_t count = starts.size();
  const Dims axes = x.Axes(call.IntsOrInput("axes", 3, Sequence(count)));
  const Dims steps = call.InputInts(4, Dims(count, 1));
  if (ends.size() != count || axes.size() != count || steps.size() != count ||
      std::ranges::count(steps, 0) > 0) {
    return call.Invalid(
        "it needs as many starts, ends, axes and nonzero steps");
  }
  for (size_t i = 0; i < count; ++i)
    x = SliceAxis(x, axes[i], starts[i], ends[i], steps[i]);
  return {x};
}

Arrays Split(const Call& call) {
  const Array x = call.Input(0);
  const int64_t axis = call.Int("axis", 0);
  const int64_t total = x.dim(axis);
  const int64_t count = call.num_outputs();
  if (call.Int("num_outputs", count) != count) {
    return call.Invalid("num_outputs is not the ", count, " that it has");
  }
  const Dims given = call.IntsOrInput("split", 1, Dims());
  if (!given.empty() && given.size() != count) {
    return call.Invalid("it has ", count, " outputs, but sizes ",
                        DimsToString(given));
  }
  Arrays pieces;
  int64_t start = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t size = given.empty()
                             ? std::min(CeilDiv(total, count), total - start)
                             : given[i];
    if (size < 0 || size > total - start) break;
    pieces.push_back(x.Slice(axis, start, start + size));
    start += size;
  }
  if (pieces.size() == count && start == total) return pieces;
  return call.Invalid("the sizes ", DimsToString(given), " do not add up to ",
                      total);
}

Arrays Concat(const Call& call) {
  Arrays pieces = call.InputsFrom(0);
  // Exporters give an empty cache any shape that has no elements.
  const int64_t axis = call.Int("axis", 1);
  std::erase_if(pieces, [&](Array piece) {
    return piece.dims() == Dims{0} || piece.dim(axis) == 0;
  });
  return {pieces.empty() ? call.Input(0) : Concatenate(pieces, axis)};
}

// The element of a row of `size` that padding in `mode` shows at `position`.
int64_t SourceOf(std::string_view mode, int64_t position, int64_t size) {
  if (mode == "edge" || size == 1)
    return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

Array PadFromEdges(Array x, std::string_view mode, int64_t axis, int64_t low,
                   int64_t high) {
  Emitter& emitter = x.emitter();
  const int64_t padded = x.PadAxis(axis, low, high, x.Like(0)).dim(axis);
  emitter.CheckWork(padded);
  if (!emitter.ok()) return x;
  x = x.Slice(axis, std::max<int64_t>(-low, 0),
              x.dim(axis) + std::min<int64_t>(high, 0));
  if (low <= 0 && high <= 0) return x;
  if (x.dim(axis) == 0) return emitter.Invalid("there is no edge to pad from");
  Dims sources = Sequence(padded);
  for (int64_t& source : sources) {
    source = SourceOf(mode, source - std::max<int64_t>(low, 0), x.dim(axis));
  }
  return TakeKnown(x, sources, axis);
}

Arrays Pad(const Call& call) {
  Array x = call.Input(0);
  const Dims pads = call.IntsOrInput("pads", 1);
  const Dims axes = x.Axes(call.InputInts(3, x.AxesFrom(0)));
  if (pads.size() != 2 * axes.size() || !call.ok()) {
    return call.Invalid("the pads ", DimsToString(pads), " do not fit ",
                        axes.size(), " axes");
  }
  Dims low(x.rank(), 0);
  Dims high(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    low[axes[i]] = pads[i];
    high[axes[i]] = pads[axes.size() + i];
  }
  const std::string mode =
      call.Choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Array fill = call.Input(2, x.Like(call.Float("value", 0)));
  if (mode == "constant") return {x.Pad(low, high, fill)};
  for (int64_t axis : axes)
    x = PadFromEdges(x, mode, axis, low[axis], high[axis]);
  return {x};
}

Arrays CenterCropPad(const Call& call) {
  Array x = call.Input(0);
  const Dims axes = x.Axes(call.Ints("axes", x.AxesFrom(0)));
  const Dims sizes = call.InputInts(1);
  if (sizes.size() != axes.size() ||
      !ValidateShape(Shape{x.type(), sizes}).ok())
    return call.Invalid("it cannot have the sizes ", DimsToString(sizes));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = sizes[i] - x.dim(axes[i]);
    x = x.PadAxis(axes[i], growth / 2, growth - growth / 2, x.Like(0));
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
