#include "compiler/onnx/operators/quantized.h"

#include <cmath>

namespace thunkrt::onnx_import {
namespace {

using enum ElementType;

constexpr double kLargestE4M3 = 448;
constexpr double kLargestE5M2 = 57344;

bool IsByte(ElementType type) { return type == kS8 || type == kU8; }

// A scale or zero point of `q`, with an entry for each element of a block.
Array Spread(const Array& parameter, const Quantized& q) {
  if (q.block_size == 0) return parameter;
  const int64_t axis = q.block_axis;
  const Array blocks = parameter.Unsqueeze(axis + 1);
  return blocks.BroadcastTo(blocks.DimsWith(axis + 1, q.block_size))
      .Flatten(axis, 2)
      .Slice(axis, 0, q.integers.dim(axis));
}

// Whether both have the same constant value throughout.
bool AreSame(const Array& a, const Array& b) {
  if (a.value() == b.value()) return true;
  const std::optional<double> value = a.emitter().UniformValue(a);
  return value && a.type() == b.type() && value == a.emitter().UniformValue(b);
}

}  // namespace

Quantized MakeQuantized(const Array& integers, const OptionalArray& scale,
                        const OptionalArray& zero_point) {
  Quantized q{integers, scale.value_or(integers.Like(1).As(kF32)),
              zero_point.value_or(integers.Like(0))};
  for (Array* parameter : {&q.scale, &q.zero_point}) {
    if (parameter->size() == 1) *parameter = parameter->Reshape({});
  }
  const Dims dims = q.scale.rank() > 0 ? q.scale.dims() : q.zero_point.dims();
  q.scale = q.scale.BroadcastTo(dims);
  q.zero_point = q.zero_point.BroadcastTo(dims);
  return q;
}

Quantized QuantizedInput(const Call& call, int first) {
  return MakeQuantized(call.Input(first), call.Input(first + 1),
                       call.Optional(first + 2));
}

Array DequantizedInput(const Call& call, int first) {
  return Dequantize(QuantizedInput(call, first), kF32);
}

Quantized PerAxis(Quantized q, int64_t axis) {
  if (q.scale.rank() != 1) return q;
  if (q.scale.size() != q.integers.dim(axis)) {
    q.scale.emitter().Fail(
        InvalidArgument(q.scale.size(), " scales do not fit axis ", axis,
                        " of ", q.integers.shape().ToString()));
  }
  q.scale = q.scale.Along(q.integers, axis);
  q.zero_point = q.zero_point.Along(q.integers, axis);
  return q;
}

bool VariesOnlyAlong(const Quantized& q, int64_t axis) {
  return q.block_size == 0 &&
         (q.scale.rank() == 0 || q.scale.size() == q.scale.dim(axis));
}

bool HasZeroPoint(const Quantized& q) {
  return q.zero_point.emitter().UniformValue(q.zero_point) != 0;
}

Array Dequantize(const Quantized& q, ElementType type) {
  Array x = q.integers.As(kF32);
  if (HasZeroPoint(q)) x = x - Spread(q.zero_point.As(kF32), q);
  x = (x * Spread(q.scale.As(kF32), q)).As(type);
  x.emitter().NoteDequantized(x, q);
  return x;
}

Array Quantize(const Array& x, const Quantized& like, bool saturate) {
  const std::optional<Quantized> source = FindQuantizedAsWhole(x);
  if (source && x.type() == kF32 && AreSame(source->scale, like.scale) &&
      AreSame(source->zero_point, like.zero_point)) {
    return source->integers;
  }
  const ElementType type = like.zero_point.type();
  Array y = x.As(kF32) / Spread(like.scale.As(kF32), like);
  if (IsInteger(type)) y = y.Map(ScalarOp::kRoundToEven);
  if (HasZeroPoint(like)) y = y + Spread(like.zero_point.As(kF32), like);
  return saturate ? ConvertSaturating(y, type) : y.As(type);
}

Array Requantize(const Call& call, const Array& x, int first) {
  const Array zero_point =
      call.Optional(first + 1).value_or(call.Input(0).Like(0));
  return Quantize(x, MakeQuantized(x, call.Input(first), zero_point));
}

Quantized QuantizeDynamically(const Array& x) {
  constexpr double kSteps = 255;
  const Dims axes = x.AxesFrom(0);
  const Array low = Min(x.Reduce(ScalarOp::kMinimum, axes).Reshape({}), 0);
  const Array high = Max(x.Reduce(ScalarOp::kMaximum, axes).Reshape({}), 0);
  const Array scale = Where(Equal(low, high), 1, (high - low) / kSteps);
  Quantized q{x, scale, (0 - low / scale).Map(ScalarOp::kRoundToEven).As(kU8)};
  q.integers = Quantize(x, q);
  return q;
}

std::optional<Quantized> FindQuantizedBytes(const Array& x) {
  std::optional<Quantized> q = x.emitter().FindQuantized(x);
  if (q && IsByte(q->integers.type()) && q->block_size == 0) return q;
  return std::nullopt;
}

std::optional<Quantized> FindQuantizedAsWhole(const Array& x) {
  std::optional<Quantized> q = FindQuantizedBytes(x);
  if (!q || q->scale.rank() != 0) return std::nullopt;
  const auto scale =
      static_cast<float>(x.emitter().UniformValue(q->scale).value_or(0));
  return scale > 0 && std::isnormal(scale) ? q : std::nullopt;
}

Quantized AsSignedWeights(Quantized q) {
  constexpr double kSignBit = 128;
  Emitter& emitter = q.integers.emitter();
  if (q.integers.type() != kU8 || q.zero_point.type() != kU8 ||
      !emitter.IsConstant(q.integers)) {
    return q;
  }
  for (Array* bytes : {&q.integers, &q.zero_point}) {
    *bytes = emitter.Folded(Apply(ScalarOp::kXor, *bytes, kSignBit).As(kS8));
  }
  return q;
}

Array ConvertSaturating(const Array& x, ElementType type) {
  if (x.type() == type || (type != kF8E4M3FN && type != kF8E5M2)) {
    return x.As(type);
  }
  const double largest = type == kF8E4M3FN ? kLargestE4M3 : kLargestE5M2;
  return Clamp(x.type() == kF64 ? x : x.As(kF32), -largest, largest).As(type);
}

}  // namespace thunkrt::onnx_import
