// Into and out of quantized values, and elementwise arithmetic on them.

#include "compiler/onnx/operators/quantized.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// `q`, laid out by the call's axis and block size.
Quantized WithGranularity(Quantized q, const Call& call) {
  const int64_t axis = call.Int("axis", 1);
  if (q.scale.rank() == 0) return q;
  if (call.Int("block_size", 0) == 0) {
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
  const Array zero_point = call.Optional(2).value_or(
      x.Like(0).As(call.Type("output_dtype", ElementType::kU8)));
  return {Quantize(
      x, WithGranularity(MakeQuantized(x, call.Input(1), zero_point), call),
      call.Flag("saturate", true))};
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
