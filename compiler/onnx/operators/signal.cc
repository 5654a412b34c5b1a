// Fourier transforms. ONNX keeps the parts of a complex number in a last axis.

#include <numbers>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

using Kind = op::Fft::Kind;

Array ToComplex(Array x) {
  const Array real = x.Widened().At(-1, 0);
  return Apply(
      kComplex, real,
      Branch(Equal(x.dim(-1), 1)) ? real.Like(0) : x.Widened().At(-1, 1));
}

Array ToParts(Array x) {
  if (!IsComplex(x.type())) return x.Unsqueeze(-1);
  return Concatenate({x.Map(kReal).Unsqueeze(-1), x.Map(kImag).Unsqueeze(-1)},
                     -1);
}

// Along the last axis, which is first cut or padded to what `length` needs.
Array Transform(Array x, Size length, bool inverse, bool one_sided) {
  if (!x.emitter().Expect((length >= 1) & (length <= Call::kMaxCount),
                          "a transform cannot have length ", length)) {
    return x;
  }
  const Size half = FloorDiv(length, 2) + 1;
  const Array fitted = x.PadAxis(
      -1, 0, (inverse && one_sided ? half : length) - x.dim(-1), x.Like(0));
  const Kind backward = one_sided ? Kind::kRealInverse : Kind::kInverse;
  const Array y = x.emitter().Add(
      op::Fft{inverse ? backward : Kind::kForward, {length}}, {fitted});
  return one_sided && !inverse ? y.Slice(-1, 0, half) : y;
}

Arrays Dft(const Call& call) {
  const Array x = call.Input(0);
  const int64_t axis =
      call.Optional(2) ? call.InputAxis(2, x)
                       : x.Axis(call.Int("axis", call.opset() < 20 ? 1 : -2));
  const bool inverse = call.Flag("inverse");
  const bool one_sided = call.Flag("onesided");
  const Size natural =
      inverse && one_sided ? 2 * (x.dim(axis) - 1) : x.dim(axis);
  const Array y = Transform(ToComplex(x).MoveAxis(axis, -1),
                            call.Optional(1) ? call.InputSize(1) : natural,
                            inverse, one_sided);
  return {ToParts(y.MoveAxis(-1, axis)).As(x.type())};
}

// In f64, rounded once. A window leaves bins far below the rounding error of an
// f32 transform, which would give noise or exact zeros, and vocoders divide by
// them to take their phases.
Arrays Stft(const Call& call) {
  const Array signal =
      call.Input(0).rank() == 2 ? call.Input(0).Unsqueeze(2) : call.Input(0);
  const Size step = call.InputSize(1);
  const Size length =
      call.Optional(3) ? call.InputSize(3) : call.Input(2).size();
  if (!call.Expect((step >= 1) & (length >= 1) & (length <= signal.dim(1)),
                   "frames of ", length, " every ", step, " do not fit ",
                   signal.shape())) {
    return {};
  }
  Emitter& emitter = call.emitter();
  const Array starts =
      emitter.Iota(kS64, FloorDiv(signal.dim(1) - length, step) + 1) * step;
  Array frames =
      TakeInRange(signal, starts.Unsqueeze(1) + emitter.Iota(kS64, length), 1)
          .As(kF64);
  if (const OptionalArray window = call.Optional(2))
    frames = frames * window->As(kF64).Unsqueeze(1);
  return {ToParts(Transform(ToComplex(frames), length, /*inverse=*/false,
                            call.Flag("onesided", true)))
              .As(signal.type())};
}

Arrays HammingWindow(const Call& call) {
  const bool is_old = call.opset() < 29;
  const double alpha = call.Float("alpha", is_old ? 25.0 / 46 : 0.54);
  const double beta = call.Float("beta", is_old ? 21.0 / 46 : 0.46);
  const Size size = call.InputSize(0);
  const Array period = call.emitter().Integer(
      call.Flag("periodic", true) ? size : size - 1, kF64);
  const Array angles =
      call.emitter().Iota(kF64, size) * (2 * std::numbers::pi / period);
  return {
      (alpha - beta * angles.Map(kCos)).As(call.Type("output_datatype", kF32))};
}

// Triangles whose corners are spaced evenly on the mel scale.
Arrays MelWeightMatrix(const Call& call) {
  constexpr double kBreakHertz = 700;
  const Size bands = call.InputSize(0);
  const Size length = call.InputSize(1);
  if (!call.Expect(
          (Min(bands, length) >= 1) & (Max(bands, length) <= Call::kMaxCount),
          "it cannot have ", bands, " bands of ", length, " bins")) {
    return {};
  }
  const auto hertz = [&](int index) {
    return call.Input(index).Reshape({}).As(kF64);
  };
  const Array low = (hertz(3) / kBreakHertz).Map(kLog1p);
  const Array high = (hertz(4) / kBreakHertz).Map(kLog1p);
  Emitter& emitter = call.emitter();
  const Array mels =
      emitter.Iota(kF64, bands + 2) * ((high - low) / (bands + 2)) + low;
  const Array corners =
      (mels.Map(kExpm1) * kBreakHertz * (length + 1) / hertz(2)).Map(kFloor);
  const Array left = corners.Slice(0, 0, bands);
  const Array peak = corners.Slice(0, 1, bands + 1);
  const Array right = corners.Slice(0, 2, bands + 2);
  const Array bin = emitter.Iota(kF64, FloorDiv(length, 2) + 1).Unsqueeze(1);
  const Array slope = Where(bin < peak, (bin - left) / (peak - left),
                            (right - bin) / (right - peak));
  return {Where(Equal(bin, peak), 1, Max(slope, 0))
              .As(call.Type("output_datatype", kF32))};
}

}  // namespace

Operators SignalOperators() {
  return {{"DFT", Dft},
          {"HammingWindow", HammingWindow},
          {"MelWeightMatrix", MelWeightMatrix},
          {"STFT", Stft}};
}

}  // namespace thunkrt::onnx_import
