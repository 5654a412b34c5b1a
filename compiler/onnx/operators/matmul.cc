#include "compiler/onnx/operators/matmul.h"

#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

Array PlainMatmul(Array a, Array b, ElementType type) {
  return {a.emitter(),
          a.emitter().builder().Matmul(a.value(), b.value(), type)};
}

// (a - its zero point) @ (b - its), exactly. `a` may have a zero point for each
// row, and `b` for each column.
Array IntegerMatmul(Quantized a, Quantized b) {
  if (a.integers.rank() == 1 && b.integers.rank() > 1) {
    a.integers = a.integers.Unsqueeze(0);
    return IntegerMatmul(a, b).Squeeze(-2);
  }
  if (b.integers.rank() == 1) {
    b.integers = b.integers.Unsqueeze(1);
    return IntegerMatmul(a, b).Squeeze(-1);
  }
  b = AsSignedWeights(b);
  Emitter& emitter = a.integers.emitter();
  Array product = PlainMatmul(a.integers, b.integers, kS32);
  if (HasZeroPoint(b)) {
    product = product - a.integers.As(kS32).Sum({-1}) * b.zero_point.As(kS32);
  }
  if (HasZeroPoint(a)) {
    const Array column_sums = b.integers.As(kS32).Sum({-2}) -
                              b.zero_point.As(kS32) * b.integers.dim(-2);
    product = product - a.zero_point.As(kS32) * emitter.Folded(column_sums);
  }
  return product;
}

Array ScaledMatmul(const Quantized& a, const Quantized& b) {
  Array scale = a.scale.As(kF32) * b.scale.As(kF32);
  // A product with a vector lacks that operand's axis.
  if (scale.rank() > 1 && a.integers.rank() == 1) scale = scale.Squeeze(-2);
  if (scale.rank() > 1 && b.integers.rank() == 1) scale = scale.Squeeze(-1);
  return IntegerMatmul(a, b).As(kF32) * scale;
}

bool IsViewOfConstant(Value value) {
  while (value->Is<op::Transpose>() || value->Is<op::Reshape>())
    value = value->operands[0];
  return value->Is<op::Constant>();
}

// `weights` is a constant matrix whose blocks, if any, run down its columns.
// `product` says the rest.
Array WeightOnlyMatmul(Array a, const Quantized& weights,
                       op::Matmul product = {}) {
  const int64_t depth =
      product.paired ? a.dim(-1).fixed() : weights.integers.dim(0).fixed();
  product.block_size = weights.block_size > 0 ? weights.block_size : depth;
  const Sizes blocks =
      weights.integers.DimsWith(0, CeilDiv(depth, product.block_size));
  Emitter& emitter = a.emitter();
  // Views of constants stay views, so that a table which is also gathered from
  // is stored once.
  const auto block_values = [&](Array values, ElementType type) {
    values = values.As(type);
    return (IsViewOfConstant(values.value()) ? values : emitter.Folded(values))
        .BroadcastTo(blocks);
  };
  const ElementType scale = weights.scale.type();
  const ElementType zero = weights.zero_point.type();
  const ElementType zero_byte = IsSignedInteger(zero) ? kS8 : kU8;
  const Array y = emitter.Add(
      product, {(a.rank() == 1 ? a.Unsqueeze(0) : a).As(kF32), weights.integers,
                block_values(weights.scale,
                             scale == kF16 || scale == kBF16 ? scale : kF32),
                block_values(weights.zero_point,
                             IsInteger(zero) && BitWidth(zero) <= 8 ? zero_byte
                                                                    : kF32)});
  return a.rank() == 1 ? y.Squeeze(0) : y;
}

bool SuitsWeightOnly(const Quantized& q) {
  const Array& w = q.integers;
  return w.rank() == 2 && w.size() != 0 && IsInteger(w.type()) &&
         BitWidth(w.type()) <= 8 && w.emitter().IsConstant(w) &&
         (q.block_size > 0 ? q.block_axis == 0 : VariesOnlyAlong(q, -1));
}

// The 16-bit floats that `x` is the widening of, or else `x`.
Array Narrowest(Array x) {
  if (!x.value()->Is(kConvert) || x.type() != kF32) return x;
  const Array source(x.emitter(), x.value()->operands[0]);
  return source.type() == kF16 || source.type() == kBF16 ? source : x;
}

Arrays MatMul(const Call& call) {
  return call.Result(Matmul(call.Input(0), call.Input(1)));
}

Array Scaled(Array x, double factor) {
  if (factor == 1) return x;
  return IsInteger(x.type()) ? (x.As(kF64) * factor).As(x.type()) : x * factor;
}

// alpha * op(a) @ op(b).
Array GeneralProduct(const Call& call, Array a, Array b) {
  if (call.Flag("transA") && a.rank() > 1) a = TransposeMatrices(a);
  if (call.Flag("transB") && b.rank() > 1) b = TransposeMatrices(b);
  return Scaled(Matmul(a, b), call.Float("alpha", 1));
}

Arrays Gemm(const Call& call) {
  const Array a = call.Input(0);
  if (call.Input(1).rank() != 2 || (a.rank() != 2 && call.opset() < 29)) {
    return call.Invalid("its operands must be matrices");
  }
  if (call.opset() < 7) call.Ignore({"broadcast"});  // Later ones always do.
  Array y = GeneralProduct(call, a, call.Input(1));
  const double beta = call.Float("beta", 1);
  if (call.Optional(2) && beta != 0) {
    y = y + Scaled(call.Input(2).Widened(), beta).BroadcastTo(y.dims());
  }
  return {y.As(a.type())};
}

Arrays FusedGemm(const Call& call) {
  std::vector<double> alphas;
  std::vector<double> betas;
  if (call.Has("activation_alpha")) alphas = {call.Float("activation_alpha")};
  if (call.Has("activation_beta")) betas = {call.Float("activation_beta")};
  const Activation activation =
      FindActivation(call, call.String("activation"), alphas, betas);
  const Arrays product = Gemm(call);
  return product.empty() ? product : Arrays{activation(product[0])};
}

Arrays FusedMatMul(const Call& call) {
  Array a = call.Input(0);
  Array b = call.Input(1);
  if (call.Flag("transBatchA")) a = a.MoveAxis(0, -2);
  if (call.Flag("transBatchB")) b = b.MoveAxis(0, -2);
  return {GeneralProduct(call, a, b).As(a.type())};
}

// Each row of the input by the matrices that it picks.
Arrays GroupedMatMul(const Call& call) {
  const Array groups = call.Input(2);
  CheckRange(groups, 0, call.Input(1).dim(0) - 1, "the group");
  Array weights = Take(call.Input(1), groups, 0);
  if (call.Flag("transB")) weights = TransposeMatrices(weights);
  Array y = Matmul(call.Input(0).Unsqueeze(1).Unsqueeze(1), weights).Squeeze(2);
  if (const OptionalArray bias = call.Optional(3))
    y = y + Take(*bias, groups, 0).Widened();
  return call.Result(y);
}

Arrays MatMulInteger(const Call& call) {
  return {IntegerMatmul(
      PerAxis(MakeQuantized(call.Input(0), {}, call.Optional(2)), -2),
      PerAxis(MakeQuantized(call.Input(1), {}, call.Optional(3)), -1))};
}

Arrays QLinearMatMul(const Call& call) {
  return {Requantize(call,
                     ScaledMatmul(PerAxis(QuantizedInput(call, 0), -2),
                                  PerAxis(QuantizedInput(call, 3), -1)),
                     6)};
}

Arrays QGemm(const Call& call) {
  const Quantized a = QuantizedInput(call, 0);
  const Quantized b = QuantizedInput(call, 3);
  Array y =
      GeneralProduct(call, Dequantize(a, kF32),
                     Dequantize(PerAxis(b, call.Flag("transB") ? 0 : 1), kF32));
  if (const OptionalArray bias = call.Optional(6)) {
    y = y + bias->As(kF32) * Scaled(a.scale * b.scale, call.Float("alpha", 1));
  }
  return {call.Optional(7) ? Requantize(call, y, 7) : y};
}

Array PlusBias(Array x, OptionalArray bias) {
  return bias ? x + bias->As(x.type()) : x;
}

Arrays DynamicQuantizeMatMul(const Call& call) {
  return {PlusBias(ScaledMatmul(QuantizeDynamically(call.Input(0)),
                                PerAxis(QuantizedInput(call, 1), -1)),
                   call.Optional(4))};
}

Arrays MatMulIntegerToFloat(const Call& call) {
  const Array product = ScaledMatmul(
      MakeQuantized(call.Input(0), call.Input(2), call.Optional(4)),
      PerAxis(MakeQuantized(call.Input(1), call.Input(3), call.Optional(5)),
              -1));
  return {PlusBias(product, call.Optional(6)).As(call.Input(2).type())};
}

// The first `count` fields of `bits` in each of the `rows` of input `index`.
Array UnpackRows(const Call& call, int index, int64_t rows, int64_t count,
                 int64_t bits) {
  const Tensor packed = call.ConstantInput(index);
  const int64_t row_bytes = packed.shape().num_elements() / rows;
  if (packed.shape().type != kU8 || row_bytes * 8 / bits < count) {
    return call.emitter().Invalid(packed.shape().ToString(), " cannot hold ",
                                  rows, " rows of ", count, " numbers of ",
                                  bits, " bits");
  }
  absl::StatusOr<Tensor> fields =
      Tensor::Zeros({bits > 4 ? kU8 : kU4, {rows, count}});
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  for (int64_t row = 0; fields.ok() && row < rows; ++row) {
    const std::byte* from = packed.data() + row * row_bytes;
    std::byte* to = fields->mutable_data() + row * count;
    for (int64_t i = 0; i < count; ++i) {
      to[i] = (from[i * bits / 8] >> (i * bits % 8)) & mask;
    }
  }
  return call.emitter().Constant(fields);
}

Arrays MatMulNBits(const Call& call) {
  const int64_t depth = call.Count("K");
  const int64_t columns = call.Count("N");
  const int64_t block_size = call.Count("block_size");
  const int64_t bits = call.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    return call.Unsupported("bits=", bits);
  if (call.HasInput(4)) return call.Unsupported("the input g_idx");
  call.OnlyDefault("weight_prepacked", int64_t{0});
  // The levels before it allow floats of 16 bits, which would be no faster.
  constexpr int64_t kInt8Accuracy = 4;
  const int64_t accuracy = call.Int("accuracy_level", 0);
  if (accuracy < 0 || accuracy > kInt8Accuracy)
    return call.Unsupported("accuracy_level=", accuracy);
  Array a = call.Input(0);
  if (!call.Expect(Equal(a.dim(-1), depth), "its input is not K wide"))
    return {};
  a = a.Reshape(a.DimsWith(-1, depth));
  if (call.Input(1).size() == 0) {  // Stands for weights that are all zero.
    for (const int unused : {2, 3}) call.IgnoreInput(unused);
    return {PlusBias(a.Zeros(a.DimsWith(-1, columns)), call.Optional(5))};
  }
  const Dims blocks = {columns, CeilDiv(depth, block_size)};
  if (!call.Expect(Equal(FloorDiv(call.Input(1).size(), columns),
                         blocks[1] * block_size * bits / 8),
                   "the weights do not fit K, N, bits and block_size")) {
    return {};
  }
  const Array scales = call.Input(2).Reshape(blocks);
  Array zero_points =
      call.emitter().Integer(1 << (bits - 1), kU8).Reshape({1, 1});
  if (const OptionalArray given = call.Optional(3)) {
    zero_points = given->type() == kU8
                      ? UnpackRows(call, 3, columns, blocks[1], bits)
                      : given->Reshape(blocks);
  }
  const Array integers = bits == 2 || call.Input(1).type() != kU8
                             ? UnpackRows(call, 1, columns, depth, bits)
                             : call.Input(1)
                                   .Reshape({columns, -1})
                                   .Slice(1, 0, CeilDiv(depth * bits, 8));
  const Quantized weights{TransposeMatrices(integers),
                          TransposeMatrices(scales),
                          TransposeMatrices(zero_points), 0, block_size};
  if (!call.ok()) return {};
  const op::Matmul product{.paired = bits == 4,
                           .rounds_lhs = accuracy == kInt8Accuracy};
  return {PlusBias(WeightOnlyMatmul(a, weights, product), call.Optional(5))
              .As(a.type())};
}

Arrays Det(const Call& call) {
  const Array x = call.Input(0).Widened();
  if (!call.Expect(Equal(x.dim(-1), x.dim(-2)), "its matrices must be square"))
    return {};
  const Arrays lu = call.emitter().AddMulti(
      op::Decomposition{op::Decomposition::Kind::kLu}, {x});
  const Array on_diagonal = Equal(x.Positions(-1, kS32), x.Positions(-2, kS32));
  const Array diagonal = Where(on_diagonal, lu[0], 0).Sum({-1}).Squeeze(-1);
  const Array in_place = Equal(lu[1], lu[1].Positions(-1, kS32) + 1);
  return call.Result(Where(in_place, diagonal, 0 - diagonal)
                         .Reduce(kMultiply, {-1})
                         .Squeeze(-1));
}

}  // namespace

Array Matmul(Array a, Array b) {
  if (a.type() != b.type()) {
    return a.emitter().Invalid("cannot multiply ", a.shape().ToString(), " by ",
                               b.shape().ToString());
  }
  const std::optional<Quantized> left = FindQuantizedBytes(a);
  const std::optional<Quantized> right = FindQuantizedBytes(b);
  if (left && right && a.rank() > 1 && b.rank() > 1 &&
      Always(a.dim(-1) <= kMaxExactDepth) && VariesOnlyAlong(*left, -2) &&
      VariesOnlyAlong(*right, -1)) {
    return ScaledMatmul(*left, *right);
  }
  const std::optional<Quantized> weights = a.emitter().FindQuantized(b);
  if (weights && SuitsWeightOnly(*weights))
    return WeightOnlyMatmul(a, *weights);
  const Array wide = a.Widened();
  return PlainMatmul(wide,
                     a.emitter().IsConstant(b) ? Narrowest(b) : b.Widened(),
                     wide.type());
}

Array TransposeMatrices(Array x) {
  const auto swap = [](Array y) {
    return y.rank() == 0 ? y : y.MoveAxis(-1, -2);
  };
  std::optional<Quantized> q = x.emitter().FindQuantized(x);
  if (!q) return Narrowest(x).MoveAxis(-1, -2).As(x.type());
  if (q->block_axis >= x.rank() - 2)
    q->block_axis = 2 * x.rank() - 3 - q->block_axis;
  return Dequantize({swap(q->integers), swap(q->scale), swap(q->zero_point),
                     q->block_axis, q->block_size},
                    x.type());
}

Operators MatmulOperators() {
  return {
      {"Det", Det},
      {"Gemm", Gemm},
      {"GroupedMatMul", GroupedMatMul},
      {"MatMul", MatMul},
      {"MatMulInteger", MatMulInteger},
      {"QLinearMatMul", QLinearMatMul},
      {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul},
      {"com.microsoft.FusedGemm", FusedGemm},
      {"com.microsoft.FusedMatMul", FusedMatMul},
      {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat},
      {"com.microsoft.MatMulNBits", MatMulNBits},
      {"com.microsoft.QGemm", QGemm},
  };
}

}  // namespace thunkrt::onnx_import
