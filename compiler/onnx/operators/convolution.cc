// ONNX has channels first, and the IR's convolution has them last. The
// transposes between the two cancel out later.

#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/operators/window.h"

namespace thunkrt::onnx_import {
namespace {

// [O, C / groups, spatial...] to [spatial..., C / groups, O].
Array KernelLast(Array w) {
  return w.Transpose(JoinDims({w.AxesFrom(2), {1, 0}}));
}

op::Convolution ReadConvolution(const Call& call, Array x, Array w,
                                ElementType type) {
  return {type, ReadWindowOver(call, w.DimsFrom(2), x.DimsFrom(2)),
          call.Count("group", 1)};
}

// Makes the window's padding part of `x`, which has channels last.
Array PadExplicitly(Array x, Array fill, Window& window) {
  Dims low = {0};
  Dims high = {0};
  for (WindowDimension& w : window) {
    low.push_back(std::exchange(w.padding_low, 0));
    high.push_back(std::exchange(w.padding_high, 0));
  }
  return x.Pad(JoinDims({low, {0}}), JoinDims({high, {0}}), fill);
}

// The exact convolution of both less their zero points, with channels last. `w`
// may have a zero point for each output channel.
Array IntegerConvolution(const Call& call, const Quantized& x, Quantized w) {
  Emitter& emitter = call.emitter();
  if (x.scale.rank() != 0 || !VariesOnlyAlong(w, 0)) {
    call.Invalid("only weights may have several scales, one for each output");
  }
  w = AsSignedWeights(w);
  op::Convolution op = ReadConvolution(call, x.integers, w.integers, kS32);
  Array input = x.integers.MoveAxis(1, -1);
  if (HasZeroPoint(x)) input = PadExplicitly(input, x.zero_point, op.window);
  const Array kernel = KernelLast(w.integers);
  Array y = emitter.Add(op, {input, kernel});
  const Array w_zero = w.zero_point.As(kS32).Reshape({-1});
  if (HasZeroPoint(w)) {
    const Array ones =
        kernel.Like(1).BroadcastTo(kernel.DimsWith(-1, op.groups));
    const Array window_sums = emitter.Add(op, {input, ones}).Unsqueeze(-1);
    const Dims by_group = y.Unflatten(-1, {op.groups, -1}).dims();
    y = y - window_sums.BroadcastTo(by_group).Reshape(y.dims()) * w_zero;
  }
  if (HasZeroPoint(x)) {
    const Array sums =
        w.integers.As(kS32).Sum(w.integers.AxesFrom(1)).Reshape({-1});
    const double depth = Product(w.integers.DimsFrom(1));
    y = y - x.zero_point.As(kS32) * emitter.Folded(sums - w_zero * depth);
  }
  return y;
}

Array OutputScales(const Quantized& x, const Quantized& w) {
  return x.scale.As(kF32) * w.scale.As(kF32).Reshape({-1});
}

// Adds any bias to `y`, which has channels last, and puts them first.
Array Finish(const Call& call, Array y) {
  if (const OptionalArray bias = call.Optional(2)) {
    y = y + bias->Widened().Reshape({y.dim(-1)});
  }
  return y.As(call.Input(0).type()).MoveAxis(-1, 1);
}

Arrays Conv(const Call& call) {
  const Array w = call.Input(1);
  const std::optional<Quantized> qx = FindQuantizedBytes(call.Input(0));
  const std::optional<Quantized> qw = FindQuantizedBytes(w);
  if (qx && qw && qx->scale.rank() == 0 && VariesOnlyAlong(*qw, 0) &&
      Product(w.DimsFrom(1)) <= kMaxExactDepth) {
    return {Finish(call, IntegerConvolution(call, *qx, *qw).As(kF32) *
                             OutputScales(*qx, *qw))};
  }
  const Array x = call.Input(0).Widened();
  return {Finish(call, call.emitter().Add(ReadConvolution(call, x, w, x.type()),
                                          {x.MoveAxis(1, -1), KernelLast(w)}))};
}

Arrays FusedConv(const Call& call) {
  Array y = Conv(call)[0];
  if (const OptionalArray addend = call.Optional(3)) y = y + *addend;
  if (!call.Has("activation")) return {y};
  std::vector<double> given = call.Floats("activation_params");
  return {FindActivation(call, call.String("activation"), given, given)(y)};
}

Arrays ConvInteger(const Call& call) {
  const Quantized x = MakeQuantized(call.Input(0), {}, call.Optional(2));
  const Quantized w =
      PerAxis(MakeQuantized(call.Input(1), {}, call.Optional(3)), 0);
  return {IntegerConvolution(call, x, w).MoveAxis(-1, 1)};
}

Arrays QLinearConv(const Call& call) {
  const Quantized x = QuantizedInput(call, 0);
  const Quantized w = PerAxis(QuantizedInput(call, 3), 0);
  const Array y = call.PlusInput(IntegerConvolution(call, x, w), 8);
  return {Requantize(call, y.As(kF32) * OutputScales(x, w), 6).MoveAxis(-1, 1)};
}

// The window of the plain convolution, over the dilated input, that a
// transposed one is.
Window TransposedWindow(const Call& call, const Dims& sizes, const Dims& dims) {
  Window window = ReadWindow(call, sizes);
  const Dims extra = ReadSizes(call, "output_padding", dims.size(), 0);
  const std::string mode = ReadAutoPad(call);
  Dims wanted = call.Ints("output_shape", Dims());
  if (wanted.size() == dims.size() + 2)
    wanted.erase(wanted.begin(), wanted.begin() + 2);
  const bool has_shape = !wanted.empty();
  if (sizes.size() != dims.size() ||
      (has_shape && wanted.size() != dims.size()) ||
      !ValidateShape(Shape{kU8, wanted}).ok()) {
    call.Invalid("its input, weights and output_shape do not match");
    return {};
  }
  for (size_t d = 0; d < dims.size(); ++d) {
    WindowDimension& w = window[d];
    const int64_t size = std::min(dims[d], Call::kMaxCount);
    const int64_t full = (size - 1) * w.stride + Extent(w) + extra[d];
    int64_t growth = extra[d];
    if (has_shape || mode.starts_with("SAME")) {
      const int64_t excess = full - (has_shape ? wanted[d] : size * w.stride);
      SplitPadding(std::max<int64_t>(excess, 0), mode == "SAME_UPPER", w);
      growth -= std::min<int64_t>(excess, 0);
    }
    w.padding_low = Extent(w) - 1 - w.padding_low;
    w.padding_high = Extent(w) - 1 - w.padding_high + growth;
    w.base_dilation = std::exchange(w.stride, 1);
  }
  return window;
}

Arrays ConvTranspose(const Call& call) {
  const Array x = call.Input(0).Widened();
  const Array w = call.Input(1);
  const int64_t groups = call.Count("group", 1);
  const op::Convolution op{
      x.type(), TransposedWindow(call, w.DimsFrom(2), x.DimsFrom(2)), groups};
  // From [C, O / groups, spatial...] to the [O, C / groups, spatial...] of
  // Conv.
  const Array mirrored = w.Reverse(w.AxesFrom(2))
                             .Unflatten(0, {groups, -1})
                             .MoveAxis(2, 1)
                             .Flatten(0, 2);
  return {Finish(
      call, call.emitter().Add(op, {x.MoveAxis(1, -1), KernelLast(mirrored)}))};
}

// Sums the taps of the block, each spread to where it lies in the image.
Arrays Col2Im(const Call& call) {
  const Dims image = call.InputInts(1);
  const Dims block = call.InputInts(2);
  call.Fail(ValidateShape(Shape{kU8, JoinDims({image, block})}));
  if (!call.ok()) return {};
  const Window window = ReadWindowOver(call, block, image);
  if (!call.ok()) return {};
  // Each tap takes instructions of its own.
  call.Fail(CheckLimit("max_instructions", Product(block),
                       call.emitter().limits().max_instructions));
  Dims places;
  for (size_t d = 0; d < image.size(); ++d) {
    const WindowDimension& w = window[d];
    places.push_back(
        (image[d] + w.padding_low + w.padding_high - Extent(w)) / w.stride + 1);
  }
  const Array x = call.Input(0).Widened().Unflatten(2, places).Unflatten(
      1, {-1, Product(block)});
  OptionalArray sum;
  Dims tap(block.size(), 0);
  int64_t number = 0;
  do {
    op::Pad pad{{0, 0}, {0, 0}, {0, 0}};
    for (size_t d = 0; d < image.size(); ++d) {
      const WindowDimension& w = window[d];
      pad.low.push_back(tap[d] * w.window_dilation - w.padding_low);
      pad.high.push_back(image[d] - pad.low.back() -
                         (places[d] - 1) * w.stride - 1);
      pad.interior.push_back(w.stride - 1);
    }
    const Array spread =
        call.emitter().Add(pad, {x.At(2, number++), x.Like(0)});
    sum = sum ? *sum + spread : spread;
  } while (call.ok() && NextIndex(block, absl::MakeSpan(tap)));
  return call.Result(*sum);
}

}  // namespace

Operators ConvolutionOperators() {
  return {
      {"Col2Im", Col2Im},           {"Conv", Conv},
      {"ConvInteger", ConvInteger}, {"ConvTranspose", ConvTranspose},
      {"QLinearConv", QLinearConv}, {"com.microsoft.FusedConv", FusedConv},
  };
}

}  // namespace thunkrt::onnx_import
