#include "compiler/onnx/operators/quantization.h"

#include <cmath>

#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

constexpr double kLargestE4M3 = 448;
constexpr double kLargestE5M2 = 57344;

// Enough for a relu of a residual added to a transposed product with a bias.
constexpr int kMaxRescaledDepth = 5;

// A scale or zero point of `q`, with an entry for each element of a block.
Array Spread(Array parameter, const Quantized& q) {
  if (q.block_size == 0) return parameter;
  const int64_t axis = q.block_axis;
  return parameter.RepeatEach(axis, q.block_size)
      .Slice(axis, 0, q.integers.dim(axis));
}

bool HasOnePositiveScale(const Quantized& q) {
  if (q.scale.rank() != 0) return false;
  const auto scale =
      static_cast<float>(q.scale.emitter().UniformValue(q.scale).value_or(0));
  return scale > 0 && std::isnormal(scale);
}

// Whether both have the same constant value throughout.
bool AreSame(Array a, Array b) {
  if (a.value() == b.value()) return true;
  const std::optional<double> value = a.emitter().UniformValue(a);
  return value && a.type() == b.type() && value == a.emitter().UniformValue(b);
}

// A sum of scaled integers and constants, divided by a constant.
struct Rescaled {
  Array sum;
  bool has_product = false;  // Some of the integers are sums of products.
};

// `x / divisor`, with the division done on the scales and constants of `x`, if
// it is such a sum. Transposes and a relu may come between the terms.
std::optional<Rescaled> DivideScales(Array x, Array divisor, int depth) {
  Emitter& emitter = x.emitter();
  if (emitter.IsConstant(x)) return Rescaled{x / divisor};
  if (depth == 0) return std::nullopt;
  const Node& node = *x.value();
  const auto operand = [&](int i) { return Array(emitter, node.operands[i]); };
  if (node.Is(kMultiply) && emitter.IsConstant(operand(1))) {
    const Node& factor = *node.operands[0];
    return Rescaled{operand(0) * (operand(1) / divisor),
                    factor.Is(kConvert) && factor.operands[0]->type() == kS32};
  }
  if (!node.Is<op::Transpose>() && !node.Is(kAdd) && !node.Is(kMaximum)) {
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
Array InSteps(Array x, const Quantized& like) {
  const Array scale = Spread(like.scale.As(kF32), like);
  if (x.type() == kF32 && HasOnePositiveScale(like)) {
    const std::optional<Rescaled> rescaled =
        DivideScales(x, scale, kMaxRescaledDepth);
    if (rescaled && rescaled->has_product) return rescaled->sum;
  }
  return x.As(kF32) / scale;
}

// `q`, laid out by the call's axis and block size.
Quantized WithGranularity(Quantized q, const Call& call) {
  const int64_t axis = call.Int("axis", 1);
  const bool has_blocks = call.Int("block_size", 0) != 0;
  if (q.scale.rank() == 0) return q;
  if (!has_blocks) {
    if (q.scale.rank() > 1) call.Invalid("without blocks, scales are a vector");
    return PerAxis(q, axis);
  }
  q.block_axis = q.integers.Axis(axis);
  q.block_size = call.Count("block_size");
  const Sizes blocks =
      q.integers.DimsWith(axis, CeilDiv(q.integers.dim(axis), q.block_size));
  call.Expect(AllEqual(q.scale.dims(), blocks), "the scales are ",
              q.scale.dims(), ", but the blocks are ", blocks);
  return q;
}

Arrays QuantizeLinear(const Call& call) {
  const Array x = call.Input(0);
  const OptionalArray given = call.Optional(2);
  const ElementType type =
      call.Type("output_dtype", given ? given->type() : kU8);
  if (given && given->type() != type) {
    return call.Invalid("output_dtype is not the type of its zero point");
  }
  Quantized like = WithGranularity(
      MakeQuantized(x, call.Input(1), given.value_or(x.Like(0).As(type))),
      call);
  const bool saturate = call.Flag("saturate", true);
  const ElementType precision = call.Type("precision", kF32);
  if (precision == kF32) return {Quantize(x, like, saturate)};
  if (precision != kF16 && precision != kBF16) {
    return call.Unsupported("this precision");
  }
  // Dequantizing ones gives each element its scale.
  Quantized ones = like;
  ones.integers = x.Like(1).BroadcastTo(x.dims());
  ones.zero_point = like.scale.Like(0);
  const Array steps = x.As(precision) / Dequantize(ones, precision);
  like.scale = like.scale.Like(1).BroadcastTo(like.scale.dims());
  return {Quantize(steps, like, saturate)};
}

Arrays DequantizeLinear(const Call& call) {
  return {Dequantize(WithGranularity(QuantizedInput(call, 0), call),
                     call.Type("output_dtype", call.Input(1).type()))};
}

Arrays DynamicQuantizeLinear(const Call& call) {
  const Quantized q = QuantizeDynamically(call.Input(0));
  return {q.integers, q.scale, q.zero_point};
}

template <ScalarOp kOp>
Arrays QLinearBinary(const Call& call) {
  return {Requantize(
      call, Apply(kOp, DequantizedInput(call, 0), DequantizedInput(call, 3)),
      6)};
}

Arrays QLinearConcat(const Call& call) {
  const auto piece = [&](int first) {
    const Array x = DequantizedInput(call, first);
    return Quantize(x, MakeQuantized(x, call.Input(0), call.Input(1)));
  };
  Arrays pieces = {piece(2)};
  for (int i = 5; i < call.num_inputs(); i += 3) pieces.push_back(piece(i));
  return {Concatenate(pieces, call.Int("axis"))};
}

}  // namespace

Quantized MakeQuantized(Array integers, OptionalArray scale,
                        OptionalArray zero_point) {
  Quantized q{integers, scale.value_or(integers.Like(1).As(kF32)),
              zero_point.value_or(integers.Like(0))};
  for (Array* parameter : {&q.scale, &q.zero_point}) {
    if (parameter->size() == 1) *parameter = parameter->Reshape({});
  }
  const Sizes dims = q.scale.rank() > 0 ? q.scale.dims() : q.zero_point.dims();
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
  q.scale.emitter().Expect(Stretches(q.scale.size(), q.integers.dim(axis)),
                           q.scale.size(), " scales do not fit axis ", axis,
                           " of ", q.integers.shape());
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

Array Quantize(Array x, const Quantized& like, bool saturate) {
  const std::optional<Quantized> source = FindQuantizedAsWhole(x);
  if (source && x.type() == kF32 && AreSame(source->scale, like.scale) &&
      AreSame(source->zero_point, like.zero_point)) {
    return source->integers;
  }
  const ElementType type = like.zero_point.type();
  Array y = InSteps(x, like);
  if (IsInteger(type)) y = y.Map(kRoundToEven);
  if (HasZeroPoint(like)) y = y + Spread(like.zero_point.As(kF32), like);
  return saturate ? ConvertSaturating(y, type) : y.As(type);
}

Array Requantize(const Call& call, Array x, int first) {
  const Array zero_point = call.Input(first + 1, call.Input(0).Like(0));
  return Quantize(x, MakeQuantized(x, call.Input(first), zero_point));
}

Quantized QuantizeDynamically(Array x) {
  constexpr double kSteps = 255;
  const Dims axes = x.AxesFrom(0);
  const Array low = Min(x.Reduce(kMinimum, axes).Reshape({}), 0);
  const Array high = Max(x.Reduce(kMaximum, axes).Reshape({}), 0);
  const Array scale = Where(Equal(low, high), 1, (high - low) / kSteps);
  Quantized q{x, scale, (0 - low / scale).Map(kRoundToEven).As(kU8)};
  q.integers = Quantize(x, q);
  return q;
}

std::optional<Quantized> FindQuantizedBytes(Array x) {
  std::optional<Quantized> q = x.emitter().FindQuantized(x);
  if (q && IsByte(q->integers.type()) && q->block_size == 0) return q;
  return std::nullopt;
}

std::optional<Quantized> FindQuantizedAsWhole(Array x) {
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
    *bytes = emitter.Folded(Apply(kXor, *bytes, kSignBit).As(kS8));
  }
  return q;
}

Array ConvertSaturating(Array x, ElementType type) {
  if (x.type() == type || (type != kF8E4M3FN && type != kF8E5M2)) {
    return x.As(type);
  }
  const double largest = type == kF8E4M3FN ? kLargestE4M3 : kLargestE5M2;
  return Clamp(x.type() == kF64 ? x : x.As(kF32), -largest, largest).As(type);
}

Operators QuantizationOperators() {
  return {
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"QuantizeLinear", QuantizeLinear},
      {"com.microsoft.DequantizeLinear", DequantizeLinear},
      {"com.microsoft.QLinearAdd", QLinearBinary<kAdd>},
      {"com.microsoft.QLinearConcat", QLinearConcat},
      {"com.microsoft.QLinearMul", QLinearBinary<kMultiply>},
      {"com.microsoft.QuantizeLinear", QuantizeLinear},
  };
}

}  // namespace thunkrt::onnx_import
