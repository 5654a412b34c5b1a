// Times fusions of common kinds, and the eltwise and reorder thunks on our
// kernels and on oneDNN.

#include <string>
#include <utility>
#include <vector>

#include "bench/product_benchmark.h"

namespace thunkrt::bench {
namespace {

using enum ElementType;
using enum ScalarOp;

// A term of an expression, so that formulas read as formulas.
struct Value {
  Expression* expression;
  int32_t term;

  ElementType type() const { return expression->terms[term].type; }
  Value Number(double value) const {
    return {expression,
            expression->AddConstant(Scalar::FromDouble(type(), value))};
  }
  Value To(ElementType target) const {
    return {expression, expression->AddOp(kConvert, target, {term})};
  }
};

template <typename... Rest>
Value Apply(ScalarOp op, Value first, Rest... rest) {
  const ElementType type =
      InferScalarType(op, {first.type(), rest.type()...}, kF32).value();
  return {first.expression,
          first.expression->AddOp(op, type, {first.term, rest.term...})};
}
Value operator+(Value a, Value b) { return Apply(kAdd, a, b); }
Value operator-(Value a, Value b) { return Apply(kSubtract, a, b); }
Value operator*(Value a, Value b) { return Apply(kMultiply, a, b); }
Value operator/(Value a, Value b) { return Apply(kDivide, a, b); }
Value operator+(Value a, double b) { return a + a.Number(b); }
Value operator*(Value a, double b) { return a * a.Number(b); }

using Values = std::vector<Value>;

Value Softmax(const Values& in) {
  const Value power = Apply(kExp, in[0] - Apply(kRowMaximum, in[0]));
  return power / Apply(kRowSum, power);
}

Value LayerNorm(const Values& in) {
  const Value centred = in[0] - Apply(kRowSum, in[0]) * (1.0 / 384);
  const Value variance = Apply(kRowSum, centred * centred) * (1.0 / 384);
  return centred * Apply(kRsqrt, variance + 1e-5) * in[1] + in[2];
}

Value Gelu(const Values& in) {
  const Value x = in[0];
  return x *
         ((Apply(kTanh, (x + x * x * x * 0.044715) * 0.7978845608) + 1) * 0.5);
}

Value Quantize(const Values& in) {
  const Value rounded = Apply(kRoundToEven, in[0] * 32);
  return Apply(kMinimum, Apply(kMaximum, rounded, rounded.Number(-128)),
               rounded.Number(127))
      .To(kS8);
}

// The rounds of the Threefry generator, without its key schedule.
Value MixBits(const Values& in) {
  Value a = in[0];
  Value b = in[1];
  for (int round = 0; round < 20; ++round) {
    const int turn = 6 + round;
    a = a + b;
    b = Apply(kXor, a,
              Apply(kOr, Apply(kShiftLeft, b, b.Number(turn)),
                    Apply(kShiftRightLogical, b, b.Number(32 - turn))));
  }
  return b;
}

template <ScalarOp kOp>
Value Unary(const Values& in) {
  return Apply(kOp, in[0]);
}
Value Logarithm(const Values& in) { return Apply(kLog, in[0] + 2); }
Value MultiplyAdd(const Values& in) { return in[0] * in[1] + in[0]; }

// Enough copies of a small thunk to hide the cost of a call.
int CopiesFor(const Shape& shape) {
  return static_cast<int>(
      std::clamp<int64_t>((1 << 18) / shape.num_elements(), 1, 500));
}

// The last dimension is the row, and `reduces` leaves one element of it.
ProductBenchmark Fusion(const std::string& name,
                        Value (*formula)(const Values&),
                        std::vector<Input> inputs, bool reduces = false) {
  const Shape shape = inputs[0].shape;
  spec::Fusion fusion{shape.dims, 1};
  Values values;
  for (const Input& input : inputs) {
    values.push_back(
        {&fusion.expression,
         fusion.expression.AddInput(values.size(), input.shape.type)});
  }
  const Value value = formula(values);
  fusion.expression.results = {value.term};
  Shape result{value.type(), shape.dims};
  if (reduces) result.dims.back() = 1;
  return {name + "_" + shape.ToString(),
          fusion,
          std::move(inputs),
          result,
          0,
          CopiesFor(shape)};
}

Input F32(Dims dims) { return {{kF32, std::move(dims)}}; }
Input Transposed(const Shape& shape) {
  return {.shape = shape, .transposed = true};
}

std::vector<ProductBenchmark> Fusions() {
  const Input vector = F32({1 << 14});
  const Input bits = {{kU32, {1 << 14}}};
  const Input doubles = {{kF64, {1 << 13}}};
  return {
      Fusion("exp", Unary<kExp>, {vector}),
      Fusion("exp", Unary<kExp>, {doubles}),
      Fusion("log", Logarithm, {vector}),
      Fusion("tanh", Unary<kTanh>, {vector}),
      Fusion("logistic", Unary<kLogistic>, {vector}),
      Fusion("erf", Unary<kErf>, {vector}),
      Fusion("sin", Unary<kSin>, {vector}),
      Fusion("gelu", Gelu, {vector}),
      Fusion("quantize", Quantize, {vector}),
      Fusion("threefry", MixBits, {bits, bits}),
      Fusion("threefry", MixBits, {{{kU32, {8}}}, {{kU32, {8}}}}),
      Fusion("multiply_add", MultiplyAdd, {F32({1}), F32({1})}),
      Fusion("multiply_add", MultiplyAdd, {F32({8}), F32({8})}),
      Fusion("multiply_add", MultiplyAdd, {{{kF64, {6}}}, {{kF64, {6}}}}),
      Fusion("multiply_add", MultiplyAdd, {vector, vector}),
      Fusion("multiply_add", MultiplyAdd, {F32({1 << 22}), F32({1 << 22})}),
      Fusion("multiply_add", MultiplyAdd, {F32({5000, 3}), F32({3})}),
      Fusion("multiply_add", MultiplyAdd, {F32({1600, 10}), F32({10})}),
      Fusion("multiply_add", MultiplyAdd, {F32({160, 100}), F32({100})}),
      Fusion("multiply_add", MultiplyAdd,
             {F32({512, 512}), Transposed({kF32, {512, 512}})}),
      Fusion("softmax", Softmax, {F32({1600, 10})}),
      Fusion("softmax", Softmax, {F32({128, 128})}),
      Fusion("softmax", Softmax, {F32({1, 50257})}),
      Fusion("softmax_down_columns", Softmax, {Transposed({kF32, {128, 128}})}),
      Fusion("layer_norm", LayerNorm,
             {F32({128, 384}), F32({384}), F32({384})}),
      Fusion("max", Unary<kRowMaximum>, {F32({128, 128})}, true),
      Fusion("sum", Unary<kRowSum>, {F32({1600, 10})}, true),
      Fusion("sum", Unary<kRowSum>, {F32({1, 1 << 20})}, true),
      Fusion("sum_down_columns", Unary<kRowSum>,
             {Transposed({kF32, {512, 128}})}, true),
      Fusion("sum_down_columns", Unary<kRowSum>,
             {Transposed({kF32, {1000, 4096}})}, true),
  };
}

// Both sides of the size from which these thunks run on oneDNN.
std::vector<ProductBenchmark> Primitives() {
  std::vector<ProductBenchmark> benchmarks;
  for (const int64_t side : {16, 64, 256, 260, 1024}) {
    const Shape shape{kF32, {side, side}};
    const auto add = [&](const std::string& name, ThunkSpec spec,
                         std::vector<Input> inputs) {
      benchmarks.push_back({name + "_" + shape.ToString(), std::move(spec),
                            std::move(inputs), shape, 0, CopiesFor(shape)});
    };
    add("eltwise_add", spec::Eltwise{kAdd}, {{shape}, F32({side})});
    add("eltwise_abs", spec::Eltwise{kAbs}, {{shape}});
    add("reorder_transpose", spec::Reorder(), {Transposed(shape)});
    add("reorder_bytes", spec::Reorder(), {{{kU8, shape.dims}}});
  }
  return benchmarks;
}

[[maybe_unused]] const bool kRegistered =
    RegisterProducts(Fusions(), {"highway"}) && RegisterProducts(Primitives());

}  // namespace
}  // namespace thunkrt::bench
