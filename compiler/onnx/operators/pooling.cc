#include <algorithm>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/operators/window.h"

namespace thunkrt::onnx_import {
namespace {

// The window over every dimension of `x`, with the padding that is stated.
Window StatedWindow(const Call& call, Array x) {
  Window window =
      ReadWindowOver(call, call.Ints("kernel_shape"), x.DimsFrom(2));
  window.insert(window.begin(), 2, WindowDimension());
  return window;
}

// The same, padded further to make room for the last place of ceil_mode.
Window PoolWindow(const Call& call, Array x) {
  Window window = StatedWindow(call, x);
  if (!call.Flag("ceil_mode")) return window;
  for (size_t d = 2; d < window.size(); ++d) {
    WindowDimension& w = window[d];
    const int64_t end = w.padding_low + x.dim(d);
    const int64_t last = RoundUp(end + w.padding_high - Extent(w), w.stride);
    // A window may not start in the padding at the end.
    if (last < end) w.padding_high = last + Extent(w) - end;
  }
  return window;
}

Array Pool(ScalarOp combiner, Array x, const Window& window) {
  return x.emitter().Add(
      op::ReduceWindow{window, Expression::Binary(combiner, x.type())},
      {x, x.emitter().Constant(IdentityOf(combiner, x.type()))});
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
  const Window window = PoolWindow(call, x);
  if (IsComplex(x.type())) return call.Unsupported("a complex input");
  const bool column_major = call.Flag("storage_order");
  if (!call.WantsOutput(1)) return {Pool(kMaximum, x, window)};
  Emitter& emitter = call.emitter();
  const Expression combiner =
      emitter.Trace({x.type(), kS64, x.type(), kS64}, LargerWithIndex);
  Arrays results = emitter.AddMulti(
      op::ReduceWindow{window, combiner},
      {x, emitter.Iota(kS64, x.size()).Reshape(x.dims()),
       emitter.Constant(Scalar::Lowest(x.type())), emitter.Integer(INT64_MAX)});
  if (column_major) results[1] = ToColumnMajor(results[1], x);
  return results;
}

// How many elements each of `places` windows averages along one dimension.
Array CountTaps(const Call& call, const WindowDimension& w, int64_t size,
                int64_t places) {
  const bool with_padding = call.Flag("count_include_pad");
  const int64_t low = with_padding ? 0 : w.padding_low;
  const int64_t high =
      w.padding_low + size + (with_padding ? w.padding_high : 0);
  const Array start = call.emitter().Iota(kS64, places) * w.stride;
  const auto taps_before = [&](int64_t position) {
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
  const Window stated = call.node().op == "AveragePool" ? StatedWindow(call, x)
                                                        : PoolWindow(call, x);
  const Array sums = Pool(kAdd, x.Widened(), PoolWindow(call, x));
  Array counts = sums.Like(1);
  for (size_t d = 2; d < stated.size(); ++d) {
    const Array taps =
        CountTaps(call, stated[d], x.dim(d), sums.dim(d)).As(sums.type());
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
  const Window window = StatedWindow(call, x);
  Dims dims;
  for (size_t d = 0; d < window.size(); ++d) {
    const WindowDimension& w = window[d];
    dims.push_back((std::min(x.dim(d), Call::kMaxCount) - 1) * w.stride +
                   Extent(w) - w.padding_low - w.padding_high);
  }
  const Array zeros = x.Zeros(call.InputInts(2, dims));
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
