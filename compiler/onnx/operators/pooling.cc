#include <algorithm>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/operators/window.h"

namespace thunkrt::onnx_import {
namespace {

// The window over the spatial dimensions of `x`, with the padding that is
// stated.
PaddedWindow StatedWindow(const Call& call, Array x) {
  return ReadWindowOver(call, call.Ints("kernel_shape"), x.DimsFrom(2));
}

// The same, padded further to make room for the last place of ceil_mode.
PaddedWindow PoolWindow(const Call& call, Array x) {
  PaddedWindow padded = StatedWindow(call, x);
  const bool rounds_up = call.Flag("ceil_mode");
  for (size_t d = 0; rounds_up && d < padded.window.size(); ++d) {
    WindowDimension& w = padded.window[d];
    const int64_t stated = w.padding_high;
    // A window may not start in the padding at the end.
    w.padding_high =
        std::max(stated, std::min(stated + w.stride - 1, Extent(w) - 1));
    const Size unused = Mod(
        x.dim(2 + d) + w.padding_low + w.padding_high - Extent(w), w.stride);
    w.padding_high =
        std::max(stated, w.padding_high - unused.known().value_or(0));
  }
  PresumeItFits(padded, x.DimsFrom(2));
  return padded;
}

Window WithBatchAndChannels(Window window) {
  window.insert(window.begin(), 2, WindowDimension());
  return window;
}

Array Pool(ScalarOp combiner, Array x, const Window& window) {
  return x.emitter().Add(
      op::ReduceWindow{window, Expression::Binary(combiner, x.type())},
      {x, x.emitter().Constant(IdentityOf(combiner, x.type()))});
}

Array Pool(ScalarOp combiner, Array x, const PaddedWindow& padded) {
  const Array fill = x.emitter().Constant(IdentityOf(combiner, x.type()));
  return Pool(combiner, padded.Pad(x, 2, fill),
              WithBatchAndChannels(padded.window));
}

// (best, its index, next, its index) -> the larger, or of equals the earlier.
Arrays LargerWithIndex(const Arrays& in) {
  const Array& best = in[0];
  const Array& next = in[2];
  const Array wins = (next > best) |
                     (NotEqual(next, next) & Equal(best, best)) |
                     (Equal(next, best) & (in[3] < in[1]));
  return {Where(wins, next, best), Where(wins, in[3], in[1])};
}

// Offsets into `x`, with its spatial dimensions counted from the other end.
Array ToColumnMajor(Array offsets, Array x) {
  Array rest = offsets;
  Array spatial = offsets.Like(0);
  for (int d = x.rank() - 1; d >= 2; --d) {
    spatial = spatial * x.dim(d) + Apply(kRemainder, rest, x.dim(d));
    rest = rest / x.dim(d);
  }
  return rest * Product(x.DimsFrom(2)) + spatial;
}

Arrays MaxPool(const Call& call) {
  const Array x = call.Input(0);
  const PaddedWindow padded = PoolWindow(call, x);
  if (IsComplex(x.type())) return call.Unsupported("a complex input");
  const bool column_major = call.Flag("storage_order");
  if (!call.WantsOutput(1)) return {Pool(kMaximum, x, padded)};
  Emitter& emitter = call.emitter();
  const Expression combiner =
      emitter.Trace({x.type(), kS64, x.type(), kS64}, LargerWithIndex);
  const Array offsets = emitter.Iota(kS64, x.size()).Reshape(x.dims());
  const Array lowest = emitter.Constant(Scalar::Lowest(x.type()));
  const Array nowhere = emitter.Integer(INT64_MAX);
  Arrays results = emitter.AddMulti(
      op::ReduceWindow{WithBatchAndChannels(padded.window), combiner},
      {padded.Pad(x, 2, lowest), padded.Pad(offsets, 2, nowhere), lowest,
       nowhere});
  if (column_major) results[1] = ToColumnMajor(results[1], x);
  return results;
}

// How many elements each of `places` windows averages along dimension `d`.
Array CountTaps(const Call& call, const PaddedWindow& padded, size_t d,
                Size size, Size places) {
  const WindowDimension& w = padded.window[d];
  const bool with_padding = call.Flag("count_include_pad");
  const Size before = padded.low[d] + w.padding_low;
  const Size low = with_padding ? 0 : before;
  const Size high =
      before + size + (with_padding ? padded.high[d] + w.padding_high : 0);
  if (low == 0 && Always((places - 1) * w.stride + Extent(w) <= high))
    return call.emitter().Integer(w.size);
  const Array start = call.emitter().Iota(kS64, places) * w.stride;
  const auto taps_before = [&](Size position) {
    return Clamp((position + w.window_dilation - 1 - start) / w.window_dilation,
                 0, w.size);
  };
  const Array counts =
      call.emitter().Folded(taps_before(high) - taps_before(low));
  const std::optional<double> same = call.emitter().UniformValue(counts);
  return same ? counts.Like(*same) : counts;
}

Array Average(const Call& call, Array x) {
  // Only in ONNX Runtime's own operator is what ceil_mode adds also padding.
  const PaddedWindow stated = call.node().op == "AveragePool"
                                  ? StatedWindow(call, x)
                                  : PoolWindow(call, x);
  const Array sums = Pool(kAdd, x.Widened(), PoolWindow(call, x));
  Array counts = sums.Like(1);
  for (int d = 2; d < x.rank(); ++d) {
    const Array taps =
        CountTaps(call, stated, d - 2, x.dim(d), sums.dim(d)).As(sums.type());
    counts = counts * (taps.rank() == 0 ? taps : taps.Along(sums, d));
  }
  return (sums / counts).As(x.type());
}

Array GlobalAverage(const Call&, Array x) {
  return x.Widened().Mean(x.AxesFrom(2)).As(x.type());
}

template <Array (*kPool)(const Call&, Array)>
Arrays PlainPool(const Call& call) {
  return {kPool(call, call.Input(0))};
}

template <Array (*kPool)(const Call&, Array)>
Arrays QLinearPool(const Call& call) {
  const Array x = DequantizedInput(call, 0);
  if (!call.Flag("channels_last")) return {Requantize(call, kPool(call, x), 3)};
  return {Requantize(call, kPool(call, x.MoveAxis(-1, 1)).MoveAxis(1, -1), 3)};
}

Arrays GlobalMaxPool(const Call& call) {
  const Array x = call.Input(0);
  return {x.Reduce(kMaximum, x.AxesFrom(2))};
}

Arrays LpPool(const Call& call) {
  const Array x = call.Input(0);
  const double p = call.Count("p", 2);
  const Array powers = Apply(kPower, x.Widened().Map(kAbs), p);
  const Array sums = call.node().op == "GlobalLpPool"
                         ? powers.Sum(x.AxesFrom(2))
                         : Pool(kAdd, powers, PoolWindow(call, x));
  return {Apply(kPower, sums, 1 / p).As(x.type())};
}

Arrays MaxUnpool(const Call& call) {
  const Array x = call.Input(0);
  const PaddedWindow padded = StatedWindow(call, x);
  Sizes dims = x.dims();
  for (int d = 2; d < x.rank(); ++d) {
    const WindowDimension& w = padded.window[d - 2];
    dims[d] = (dims[d] - 1) * w.stride + Extent(w) - w.padding_low -
              w.padding_high - padded.low[d - 2] - padded.high[d - 2];
  }
  const Array zeros = x.Zeros(call.InputSizes(2, dims));
  CheckRange(call.Input(1), 0, zeros.size() - 1, "index");
  return {ScatterAlong(zeros.Reshape({-1}), call.Input(1).Reshape({-1}),
                       x.Reshape({-1}), 0, std::nullopt)
              .Reshape(zeros.dims())};
}

Arrays LocalResponseNormalization(const Call& call) {
  const Array x = call.Input(0).Widened();
  const int64_t size = call.Count("size");
  Window window(std::max(x.rank(), 2));
  window[1] = {size, 1, (size - 1) / 2, size / 2};
  const Array base =
      Pool(kAdd, x * x, window) * (call.Float("alpha", 1e-4) / size) +
      call.Float("bias", 1);
  const double beta = call.Float("beta", 0.75);
  // Roots are far cheaper than a power, and nearly every model has this one.
  const Array root = base.Map(kRsqrt);
  const Array factor =
      beta == 0.75 ? root * root.Map(kSqrt) : Apply(kPower, base, -beta);
  return call.Result(x * factor);
}

}  // namespace

Operators PoolingOperators() {
  return {
      {"AveragePool", PlainPool<Average>},
      {"GlobalAveragePool", PlainPool<GlobalAverage>},
      {"GlobalLpPool", LpPool},
      {"GlobalMaxPool", GlobalMaxPool, kOnlySelects},
      {"LRN", LocalResponseNormalization},
      {"LpPool", LpPool},
      {"MaxPool", MaxPool, kOnlySelects},
      {"MaxUnpool", MaxUnpool},
      {"com.microsoft.QLinearAveragePool", QLinearPool<Average>},
      {"com.microsoft.QLinearGlobalAveragePool", QLinearPool<GlobalAverage>},
  };
}

}  // namespace thunkrt::onnx_import
