// Into and out of quantized values, and elementwise arithmetic on them.

#include "compiler/onnx/operators/quantized.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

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
  const Dims blocks =
      q.integers.DimsWith(axis, CeilDiv(q.integers.dim(axis), q.block_size));
  if (q.scale.dims() != blocks) {
    call.Invalid("the scales are ", DimsToString(q.scale.dims()),
                 ", but the blocks are ", DimsToString(blocks));
  }
  return q;
}

Arrays QuantizeLinear(const Call& call) {
  const Array x = call.Input(0);
  const OptionalArray given = call.Optional(2);
  const ElementType type =
      call.Type("output_dtype", given ? given->type() : ElementType::kU8);
  if (given && given->type() != type) {
    return call.Invalid("output_dtype is not the type of its zero point");
  }
  Quantized like = WithGranularity(
      MakeQuantized(x, call.Input(1), given.value_or(x.Like(0).As(type))),
      call);
  const bool saturate = call.Flag("saturate", true);
  const ElementType precision = call.Type("precision", ElementType::kF32);
  if (precision == ElementType::kF32) return {Quantize(x, like, saturate)};
  if (precision != ElementType::kF16 && precision != ElementType::kBF16) {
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

Operators QuantizationOperators() {
  return {
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"QuantizeLinear", QuantizeLinear},
      {"com.microsoft.DequantizeLinear", DequantizeLinear},
      {"com.microsoft.QLinearAdd", QLinearBinary<ScalarOp::kAdd>},
      {"com.microsoft.QLinearConcat", QLinearConcat},
      {"com.microsoft.QLinearMul", QLinearBinary<ScalarOp::kMultiply>},
      {"com.microsoft.QuantizeLinear", QuantizeLinear},
  };
}

}  // namespace thunkrt::onnx_import
