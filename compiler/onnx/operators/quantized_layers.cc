// The further operators that ONNX Runtime's quantization tools write.

#include <array>

#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

// Lowers the call as `op`, which is given its attributes and these `inputs`.
Arrays LowerAs(std::string_view op, const Call& call,
               std::vector<OptionalArray> inputs) {
  NodeDef node = call.node();
  node.inputs.resize(inputs.size());
  const Call inner(node, std::move(inputs), call.importer());
  Arrays results = FindOperator(op)->lower(inner);
  inner.RefuseUnread();
  for (const auto& [name, value] : node.attributes) call.Ignore({name});
  return results;
}

Quantized ScatteredInput(const Call& call, int integers, int scale,
                         int zero_point) {
  return MakeQuantized(call.Input(integers), call.Input(scale),
                       call.Optional(zero_point));
}

Arrays QLinearSoftmax(const Call& call) {
  const Array x = DequantizedInput(call, 0);
  // As in Softmax of that opset.
  const Dims axes = call.Int("opset") < 13
                        ? x.AxesFrom(x.Axis(call.Int("axis", 1)))
                        : Dims{x.Axis(call.Int("axis", -1))};
  return {Requantize(call, Softmax(x, axes), 3)};
}

Arrays QLinearWhere(const Call& call) {
  const auto side = [&](int first) {
    const Array x = DequantizedInput(call, first);
    return Quantize(x, MakeQuantized(x, call.Input(7), call.Input(8)));
  };
  return {Where(call.Input(0), side(1), side(4))};
}

Arrays QAttention(const Call& call) {
  const ElementType type = call.Input(2).type();
  return LowerAs("com.microsoft.Attention", call,
                 {Dequantize(ScatteredInput(call, 0, 3, 6), type),
                  Dequantize(PerAxis(ScatteredInput(call, 1, 4, 7), -1), type),
                  call.Input(2), call.Optional(5), call.Optional(8)});
}

Arrays QEmbedLayerNormalization(const Call& call) {
  // The three tables, gamma and beta. Then come the mask, and their scales.
  constexpr int kFirst = 2, kCount = 5, kMask = kFirst + kCount;
  std::vector<OptionalArray> inputs = {call.Input(0), call.Optional(1)};
  for (int i = kFirst; i < kMask; ++i) {
    const int scale = i + kCount + 1;
    inputs.emplace_back();
    if (!call.HasInput(i)) continue;
    inputs.back() =
        Dequantize(ScatteredInput(call, i, scale, scale + kCount), kF32);
  }
  inputs.push_back(call.Optional(kMask));
  return LowerAs("com.microsoft.EmbedLayerNormalization", call, inputs);
}

// The fields of `bits` in each byte of the last axis, the lowest first.
Array Unpacked(Array bytes, int64_t bits) {
  if (bits == 8) return bytes;
  const Array shifts = bytes.emitter().Iota(kU8, 8 / bits) * bits;
  const Array fields = Apply(kShiftRightLogical, bytes.Unsqueeze(-1), shifts);
  return (fields & ((1 << bits) - 1)).Flatten(-2, 2);
}

// Only what is gathered is unpacked and dequantized.
Arrays GatherBlockQuantized(const Call& call) {
  const Array data = call.Input(0);
  const Array indices = call.Input(1);
  const int64_t axis = data.Axis(call.Int("gather_axis", 0));
  const int64_t block_axis = data.Axis(call.Int("quantize_axis", 1));
  const int64_t bits = call.Int("bits", 4);
  const bool is_packed = data.type() == kU8;
  if (is_packed && ((bits != 2 && bits != 4 && bits != 8) ||
                    block_axis != data.rank() - 1 || axis == block_axis)) {
    return call.Invalid(
        "bytes hold 2, 4 or 8 bits, in blocks along the last axis");
  }
  const int64_t length =
      call.emitter().Number(data.dim(block_axis), "the size of the data") *
      (is_packed ? 8 / bits : 1);
  const int64_t block_size = call.Int("block_size", 128) == 0
                                 ? std::max<int64_t>(length, 1)
                                 : call.Count("block_size", 128);
  const int64_t blocks = CeilDiv(length, block_size);
  const Sizes grid = data.DimsWith(block_axis, blocks);

  Array integers = Take(data, indices, axis);
  if (is_packed) integers = Unpacked(integers, bits);
  const Array wrapped = Where(indices < 0, indices + data.dim(axis), indices);
  const auto gathered = [&](Array parameter) {
    return GatherAxis(
        parameter, axis == block_axis ? wrapped / block_size : wrapped, axis);
  };
  const Array scales = gathered(call.Input(2).BroadcastTo(grid));
  Array zero_points =
      integers.Like(is_packed ? 1 << (bits - 1) : 0).BroadcastTo(scales.dims());
  if (const OptionalArray given = call.Optional(3)) {
    zero_points = is_packed
                      ? Unpacked(gathered(*given), bits).Slice(-1, 0, blocks)
                      : gathered(given->BroadcastTo(grid));
  }
  Quantized q{integers, scales, zero_points};
  if (axis != block_axis) {
    q.block_axis =
        block_axis < axis ? block_axis : block_axis + indices.rank() - 1;
    q.block_size = block_size;
  }
  return {Dequantize(q, scales.type())};
}

// What the codes of bitsandbytes stand for: FP4, and NF4 (Dettmers et al.,
// "QLoRA", 2023, appendix E).
constexpr std::array<std::array<double, 16>, 2> kCodebooks = {{
    {0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25, -0.0, -1.0 / 192,
     -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25},
    {-1, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343,
     -0.09105004, 0, 0.07958030, 0.16093020, 0.24611230, 0.33791524, 0.44070983,
     0.56261700, 0.72295684, 1},
}};

// No product reads a codebook, so the weights are decoded when compiling.
Arrays MatMulBnb4(const Call& call) {
  call.OnlyDefault("transB", int64_t{1});
  call.Ignore({"training_mode"});  // Only says what a gradient would need.
  const Shape shape{kF32, {call.Count("N"), call.Count("K")}};
  const int64_t count = shape.dims[0] * shape.dims[1];
  const int64_t block_size = call.Count("block_size");
  const auto& codebook = kCodebooks[call.Flag("quant_type")];
  const Tensor codes = call.ConstantInput(1);
  const Tensor scales = call.ConstantInput(2);
  if (codes.shape() != Shape{kU8, {CeilDiv(count, 2)}} ||
      scales.shape().num_elements() != CeilDiv(count, block_size)) {
    return call.Invalid("the weights do not fit K, N and block_size");
  }
  absl::StatusOr<Tensor> decoded = Tensor::Zeros(shape);
  float scale = 0;
  for (int64_t i = 0; decoded.ok() && i < count; ++i) {
    if (i % block_size == 0) scale = scales.Get(i / block_size).AsDouble();
    const uint8_t pair = codes.elements<uint8_t>()[i / 2];
    reinterpret_cast<float*>(decoded->mutable_data())[i] =
        static_cast<float>(codebook[i % 2 == 0 ? pair >> 4 : pair & 0xF]) *
        scale;
  }
  const Array a = call.Input(0);
  const Array weights = call.emitter().Constant(decoded).As(a.type());
  return call.Result(Matmul(a, TransposeMatrices(weights)));
}

}  // namespace

Operators QuantizedLayerOperators() {
  return {{"com.microsoft.GatherBlockQuantized", GatherBlockQuantized},
          {"com.microsoft.MatMulBnb4", MatMulBnb4},
          {"com.microsoft.QAttention", QAttention},
          {"com.microsoft.QEmbedLayerNormalization", QEmbedLayerNormalization},
          {"com.microsoft.QLinearSoftmax", QLinearSoftmax},
          {"com.microsoft.QLinearWhere", QLinearWhere}};
}

}  // namespace thunkrt::onnx_import
