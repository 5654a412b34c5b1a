#include "compiler/onnx/operators/quantized.h"

#include <cmath>

namespace thunkrt::onnx_import {
namespace {

using enum ElementType;

constexpr double kLargestE4M3 = 448;
constexpr double kLargestE5M2 = 57344;

// Enough for a relu of a residual added to a transposed product with a bias.
constexpr int kMaxRescaledDepth = 5;

// A scale or zero point of `q`, with an entry for each element of a block.
Array Spread(const Array& parameter, const Quantized& q) {
  if (q.block_size == 0) return parameter;
  const int64_t axis = q.block_axis;
  const Array blocks = parameter.Unsqueeze(axis + 1);
  return blocks.BroadcastTo(blocks.DimsWith(axis + 1, q.block_size))
      .Flatten(axis, 2)
      .Slice(axis, 0, q.integers.dim(axis));
}

bool HasOnePositiveScale(const Quantized& q) {
  if (q.scale.rank() != 0) return false;
  const auto scale =
      static_cast<float>(q.scale.emitter().UniformValue(q.scale).value_or(0));
  return scale > 0 && std::isnormal(scale);
}

// Whether both have the same constant value throughout.
bool AreSame(const Array& a, const Array& b) {
  if (a.value() == b.value()) return true;
  const std::optional<double> value = a.emitter().UniformValue(a);
  return value && a.type() == b.type() && value == a.emitter().UniformValue(b);
}

// A sum of scaled integers and constants, divided by a constant.
struct Rescaled {
  Array sum;
  bool has_product =
      false;  // Whether some of the integers are sums of products.
};

// `x / divisor`, with the division done on the scales and constants of `x`, if
// it is such a sum. Transposes and a relu may come between the terms.
std::optional<Rescaled> DivideScales(const Array& x, const Array& divisor,
                                     int depth) {
  Emitter& emitter = x.emitter();
  if (emitter.IsConstant(x)) return Rescaled{x / divisor};
  if (depth == 0) return std::nullopt;
  const Node& node = *x.value();
  const auto operand = [&](int i) { return Array(emitter, node.operands[i]); };
  if (node.Is(ScalarOp::kMultiply) && emitter.IsConstant(operand(1))) {
    const Node& factor = *node.operands[0];
    return Rescaled{
        operand(0) * (operand(1) / divisor),
        factor.Is(ScalarOp::kConvert) && factor.operands[0]->type() == kS32};
  }
  if (!node.Is<op::Transpose>() && !node.Is(ScalarOp::kAdd) &&
      !node.Is(ScalarOp::kMaximum)) {
    return std::nullopt;
  }
  Arrays operands;
  bool has_product = false;
  for (int i = 0; i < node.operands.size(); ++i) {
    const std::optional<Rescaled> term =
        DivideScales(operand(i), divisor, depth - 1);
    if (!term) return std::nullopt;
    operands.push_back(term->sum);
    has_product |= term->has_product;
  }
  return Rescaled{emitter.Add(node.operation, operands), has_product};
}

// `x` in steps of the scale of `like`. An integer product is requantized by one
// multiplier; anything else is divided, since ties must round as ONNX says.
Array InSteps(const Array& x, const Quantized& like) {
  const Array scale = Spread(like.scale.As(kF32), like);
  if (x.type() == kF32 && HasOnePositiveScale(like)) {
    const std::optional<Rescaled> rescaled =
        DivideScales(x, scale, kMaxRescaledDepth);
    if (rescaled && rescaled->has_product) return rescaled->sum;
  }
  return x.As(kF32) / scale;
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
  Array y = InSteps(x, like);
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
  return q && HasOnePositiveScale(*q) ? q : std::nullopt;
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
