// ONNX has channels first, and the IR's convolution has them last. The
// transposes between the two cancel out later.

#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/operators/window.h"

namespace thunkrt::onnx_import {
namespace {

// [O, C / groups, spatial...] to [spatial..., C / groups, O].
Array KernelLast(Array w) {
  return w.Transpose(JoinDims({w.AxesFrom(2), {1, 0}}));
}

// A convolution, and its input with channels last.
struct Convolving {
  op::Convolution op;
  Array input;
};

// Padding that depends on a free size is made of `fill`.
Convolving ReadConvolution(const Call& call, Array x, Array w, Array fill,
                           ElementType type) {
  const PaddedWindow padded =
      ReadWindowOver(call, w.DimsFrom(2), x.DimsFrom(2));
  PresumeItFits(padded, x.DimsFrom(2));
  return {{type, padded.window, call.Count("group", 1)},
          padded.Pad(x.MoveAxis(1, -1), 1, fill)};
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
  call.Expect(Equal(x.scale.size(), 1) & VariesOnlyAlong(w, 0),
              "only weights may have several scales, one for each output");
  w = AsSignedWeights(w);
  auto [op, input] =
      ReadConvolution(call, x.integers, w.integers, x.zero_point, kS32);
  if (HasZeroPoint(x)) input = PadExplicitly(input, x.zero_point, op.window);
  const Array kernel = KernelLast(w.integers);
  Array y = emitter.Add(op, {input, kernel});
  const Array w_zero = w.zero_point.As(kS32).Reshape({-1});
  if (HasZeroPoint(w)) {
    const Array ones =
        kernel.Like(1).BroadcastTo(kernel.DimsWith(-1, op.groups));
    const Array window_sums = emitter.Add(op, {input, ones}).Unsqueeze(-1);
    const Sizes by_group = y.Unflatten(-1, {op.groups, -1}).dims();
    y = y - window_sums.BroadcastTo(by_group).Reshape(y.dims()) * w_zero;
  }
  if (HasZeroPoint(x)) {
    const Array sums =
        w.integers.As(kS32).Sum(w.integers.AxesFrom(1)).Reshape({-1});
    const Size depth = Product(w.integers.DimsFrom(1));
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
      Always(Product(w.DimsFrom(1)) <= kMaxExactDepth)) {
    return {Finish(call, IntegerConvolution(call, *qx, *qw).As(kF32) *
                             OutputScales(*qx, *qw))};
  }
  const Array x = call.Input(0).Widened();
  const auto [op, input] = ReadConvolution(call, x, w, x.Like(0), x.type());
  return {Finish(call, call.emitter().Add(op, {input, KernelLast(w)}))};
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
// transposed one is. Its further padding is for the result.
PaddedWindow TransposedWindow(const Call& call, const Sizes& sizes,
                              const Sizes& dims) {
  PaddedWindow padded(ReadWindow(call, sizes));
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
    return padded;
  }
  for (size_t d = 0; d < dims.size(); ++d) {
    WindowDimension& w = padded.window[d];
    if (w.stride > 1) Presume(dims[d] > 0);  // Then it has one gap fewer.
    const Size full = (dims[d] - 1) * w.stride + Extent(w) + extra[d];
    Size growth = extra[d];
    if (has_shape || mode.starts_with("SAME")) {
      const Size excess = full - (has_shape ? wanted[d] : dims[d] * w.stride);
      padded.Split(d, Max(excess, 0), mode == "SAME_UPPER");
      growth -= Min(excess, 0);
    }
    const int64_t own_growth = growth.known().value_or(extra[d]);
    w.padding_low = Extent(w) - 1 - w.padding_low;
    w.padding_high =
        (Size(Extent(w) - 1) - w.padding_high + own_growth).fixed();
    w.base_dilation = std::exchange(w.stride, 1);
    padded.low[d] = -padded.low[d];
    padded.high[d] = growth - own_growth - padded.high[d];
  }
  return padded;
}

Arrays ConvTranspose(const Call& call) {
  const Array x = call.Input(0).Widened();
  const Array w = call.Input(1);
  const int64_t groups = call.Count("group", 1);
  const PaddedWindow padded =
      TransposedWindow(call, w.DimsFrom(2), x.DimsFrom(2));
  const op::Convolution op{x.type(), padded.window, groups};
  // From [C, O / groups, spatial...] to the [O, C / groups, spatial...] of
  // Conv.
  const Array mirrored = w.Reverse(w.AxesFrom(2))
                             .Unflatten(0, {groups, -1})
                             .MoveAxis(2, 1)
                             .Flatten(0, 2);
  const Array y =
      call.emitter().Add(op, {x.MoveAxis(1, -1), KernelLast(mirrored)});
  return {Finish(call, padded.Pad(y, 1, y.Like(0)))};
}

// Sums the taps of the block, each spread to where it lies in the image. `x` is
// [batch, channels, taps, places...].
Array SpreadTaps(const Call& call, Array x, const Window& window,
                 const Dims& block, const Sizes& image) {
  // Each tap takes instructions of its own.
  call.Fail(CheckLimit("max_instructions", Product(block),
                       call.emitter().limits().max_instructions));
  OptionalArray sum;
  Dims tap(block.size(), 0);
  int64_t number = 0;
  do {
    op::Pad pad{{0, 0}, {0, 0}, {0, 0}};
    for (size_t d = 0; d < image.size(); ++d) {
      const WindowDimension& w = window[d];
      pad.low.push_back(tap[d] * w.window_dilation - w.padding_low);
      pad.high.push_back(image[d] - pad.low.back() -
                         Max((x.dim(3 + d) - 1) * w.stride + 1, 0));
      pad.interior.push_back(w.stride - 1);
    }
    const Array spread =
        call.emitter().Add(pad, {x.At(2, number++), x.Like(0)});
    sum = sum ? *sum + spread : spread;
  } while (call.ok() && NextIndex(block, absl::MakeSpan(tap)));
  return *sum;
}

// The same for a block whose size is free.
Array ScatterTaps(Array x, const Window& window, const Sizes& block,
                  const Sizes& image) {
  Emitter& emitter = x.emitter();
  const Array taps =
      emitter.Integer(0).BroadcastTo(JoinSizes({block, x.DimsFrom(3)}));
  Array offsets = taps;
  Array inside = emitter.Flag(true);
  for (size_t d = 0; d < image.size(); ++d) {
    const WindowDimension& w = window[d];
    const Array position = taps.Positions(d, kS64) * w.window_dilation +
                           taps.Positions(image.size() + d, kS64) * w.stride -
                           w.padding_low;
    inside = inside & (position >= 0) & (position < image[d]);
    offsets = offsets * image[d] + position;
  }
  // What falls in the padding goes to one more element.
  const Size size = Product(image);
  const Array updates = x.Flatten(2, x.rank() - 2);
  const Array indices = Where(inside, offsets, size).Along(updates, 2);
  return ScatterAlong(x.Zeros(updates.DimsWith(2, size + 1)),
                      indices.BroadcastTo(updates.dims()), updates, 2, kAdd)
      .Slice(2, 0, size)
      .Unflatten(2, image);
}

Arrays Col2Im(const Call& call) {
  const Sizes image = call.InputSizes(1);
  const Sizes block = call.InputSizes(2);
  call.Fail(ValidateShape({kU8, JoinSizes({image, block})}));
  if (!call.Expect(block.size() == image.size() && !image.empty(),
                   "a block of ", block, " does not fit an image of ", image)) {
    return {};
  }
  const bool is_fixed = AreFixed(block);
  const Window window =
      ReadWindow(call, is_fixed ? block : Sizes(block.size(), 1));
  Sizes places;
  for (size_t d = 0; d < image.size(); ++d) {
    const WindowDimension& w = window[d];
    call.Expect(block[d] > 0, "its block is empty");
    places.push_back(
        Places(w, image[d] - (block[d] - w.size) * w.window_dilation));
  }
  if (!call.ok()) return {};
  const Array x = call.Input(0).Widened().Unflatten(2, places).Unflatten(
      1, {-1, Product(block)});
  return call.Result(is_fixed ? SpreadTaps(call, x, window, Fixed(block), image)
                              : ScatterTaps(x, window, block, image));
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
