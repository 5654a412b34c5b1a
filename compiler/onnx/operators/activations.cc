#include "compiler/onnx/operators/activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "compiler/onnx/operators/quantized.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

using enum ScalarOp;

struct Formula {
  std::string_view name;
  Array (*apply)(const Array& x, double alpha, double beta);
  std::optional<double> alpha;  // The defaults of the parameters that it has.
  std::optional<double> beta;
};

Array HardSigmoid(const Array& x, double alpha, double beta) {
  return Clamp(x * alpha + beta, 0, 1);
}

Array Softplus(const Array& x, double, double) {
  return Max(x, 0) + x.Map(kAbs).Map(kNegate).Map(kExp).Map(kLog1p);
}

constexpr Formula kFormulas[] = {
    {"Affine", [](const Array& x, double a, double b) { return x * a + b; }, 1,
     0},
    {"Celu",
     [](const Array& x, double a, double) {
       return Where(x < 0, a * (x / a).Map(kExpm1), x);
     },
     1},
    {"Clip", [](const Array& x, double a, double b) { return Clamp(x, a, b); },
     -INFINITY, INFINITY},
    {"Elu",
     [](const Array& x, double a, double) {
       return Where(x < 0, a * x.Map(kExpm1), x);
     },
     1},
    {"HardSigmoid", HardSigmoid, 0.2, 0.5},
    {"HardSwish", [](const Array& x, double,
                     double) { return x * HardSigmoid(x, 1.0 / 6, 0.5); }},
    {"LeakyRelu",
     [](const Array& x, double a, double) { return Where(x < 0, x * a, x); },
     0.01},
    {"Relu", [](const Array& x, double, double) { return Max(x, 0); }},
    {"ScaledTanh",
     [](const Array& x, double a, double b) { return a * (x * b).Map(kTanh); },
     1, 1},
    {"Sigmoid",
     [](const Array& x, double, double) { return x.Map(kLogistic); }},
    {"Softplus", Softplus},
    {"Softsign",
     [](const Array& x, double, double) { return x / (1 + x.Map(kAbs)); }},
    {"Tanh", [](const Array& x, double, double) { return x.Map(kTanh); }},
    {"ThresholdedRelu",
     [](const Array& x, double a, double) { return Where(x > a, x, 0); }, 1},
};

double TakeParameter(std::optional<double> fallback,
                     std::deque<double>& given) {
  if (!fallback || given.empty()) return fallback.value_or(0);
  const double value = given.front();
  given.pop_front();
  return value;
}

// With the call's attributes alpha and beta, if the formula has them.
Array ApplyNamed(const Call& call, std::string_view name, const Array& x) {
  const Formula& formula = *std::ranges::find(kFormulas, name, &Formula::name);
  const double alpha = formula.alpha ? call.Float("alpha", formula.alpha) : 0;
  const double beta = formula.beta ? call.Float("beta", formula.beta) : 0;
  return formula.apply(x.Widened(), alpha, beta).As(x.type());
}

Arrays ByFormula(const Call& call) {
  return {ApplyNamed(call, call.node().op, call.Input(0))};
}

Arrays Relu(const Call& call) {
  const Array x = call.Input(0);
  std::optional<Quantized> source = FindQuantizedAsWhole(x);
  if (!source) return ByFormula(call);
  source->integers = Max(source->integers, source->zero_point);
  return {Dequantize(*source, x.type())};
}

Arrays QLinearSigmoid(const Call& call) {
  return {Requantize(call, DequantizedInput(call, 0).Map(kLogistic), 3)};
}

Arrays QLinearLeakyRelu(const Call& call) {
  return {Requantize(
      call, ApplyNamed(call, "LeakyRelu", DequantizedInput(call, 0)), 3)};
}

Arrays PRelu(const Call& call) {
  const Array x = call.Input(0);
  if (call.opset() < 7) return call.Unsupported("the broadcasting of opset 6");
  return {Where(x < 0, x * call.Input(1), x)};
}

// The results of these three are widened.
Array GeluOf(const Array& input, bool approximate) {
  constexpr double kCubicTerm = 0.044715;
  const Array x = input.Widened();
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Array step =
      approximate ? (x * (slope + x * x * (slope * kCubicTerm))).Map(kTanh)
                  : (x * std::sqrt(0.5)).Map(kErf);
  return x * (step + 1) * 0.5;
}

Array StandardGelu(const Call& call) {
  return GeluOf(call.Input(0),
                call.Choice("approximate", {"none", "tanh"}) == "tanh");
}

Array Swish(const Call& call, double default_alpha) {
  const Array x = call.Input(0).Widened();
  return x * (x * call.Float("alpha", default_alpha)).Map(kLogistic);
}

Arrays Gelu(const Call& call) {
  return {StandardGelu(call).As(call.Input(0).type())};
}

// ONNX Runtime's forms may add a bias first.
template <bool kApproximate>
Arrays BiasGelu(const Call& call) {
  Array x = call.Input(0).Widened();
  if (const OptionalArray bias = call.Optional(1)) x = x + bias->Widened();
  return {GeluOf(x, kApproximate).As(call.Input(0).type())};
}

Arrays GatedLinearUnit(const Call& call) {
  const Array gate =
      call.node().op == "GeGLU" ? StandardGelu(call) : Swish(call, 1);
  return {(gate * call.Input(1).Widened()).As(call.Input(0).type())};
}

Arrays QuickGelu(const Call& call) {
  return {Swish(call, 1.702).As(call.Input(0).type())};
}

// Before opset 13 the input counts as a matrix, split at `axis`.
Dims SoftmaxAxes(const Call& call) {
  const Array x = call.Input(0);
  if (call.opset() < 13) return x.AxesFrom(x.Axis(call.Int("axis", 1)));
  return {x.Axis(call.Int("axis", -1))};
}

Arrays SoftmaxOperator(const Call& call) {
  return {Softmax(call.Input(0), SoftmaxAxes(call))};
}

Arrays LogSoftmax(const Call& call) {
  const Dims axes = SoftmaxAxes(call);
  const Array x = call.Input(0).Widened();
  const Array shifted = x - x.Reduce(kMaximum, axes);
  return {(shifted - shifted.Map(kExp).Sum(axes).Map(kLog))
              .As(call.Input(0).type())};
}

Arrays Hardmax(const Call& call) {
  const Dims axes = SoftmaxAxes(call);
  if (!call.ok()) return {};
  const Array x = call.Input(0).Flatten(axes[0], axes.size());
  const Array positions = x.Positions(axes[0], ElementType::kS64);
  const Array first =
      Where(Equal(x, x.Reduce(kMaximum, {axes[0]})), positions, x.dim(axes[0]))
          .Reduce(kMinimum, {axes[0]});
  return {Equal(positions, first).As(x.type()).Reshape(call.Input(0).dims())};
}

}  // namespace

Activation FindActivation(const Call& call, std::string_view name,
                          std::deque<double>& alphas,
                          std::deque<double>& betas) {
  for (const Formula& formula : kFormulas) {
    if (!absl::EqualsIgnoreCase(formula.name, name)) continue;
    return [&formula, alpha = TakeParameter(formula.alpha, alphas),
            beta = TakeParameter(formula.beta, betas)](const Array& x) {
      return formula.apply(x.Widened(), alpha, beta).As(x.type());
    };
  }
  call.Unsupported("the activation ", name);
  return std::identity();
}

Array Softmax(const Array& x, const Dims& axes) {
  const Array wide = x.Widened();
  const Array weights = (wide - wide.Reduce(kMaximum, axes)).Map(kExp);
  return (weights / weights.Sum(axes)).As(x.type());
}

Operators ActivationOperators() {
  return {
      {"Celu", ByFormula},
      {"Elu", ByFormula},
      {"GeGLU", GatedLinearUnit},
      {"Gelu", Gelu},
      {"HardSigmoid", ByFormula},
      {"HardSwish", ByFormula},
      {"Hardmax", Hardmax},
      {"LeakyRelu", ByFormula},
      {"LogSoftmax", LogSoftmax},
      {"PRelu", PRelu},
      {"Relu", Relu},
      {"Sigmoid", ByFormula},
      {"Softmax", SoftmaxOperator},
      {"Softplus", ByFormula},
      {"Softsign", ByFormula},
      {"SwiGLU", GatedLinearUnit},
      {"Tanh", ByFormula},
      {"ThresholdedRelu", ByFormula},
      {"com.microsoft.BiasGelu", BiasGelu<false>},
      {"com.microsoft.FastGelu", BiasGelu<true>},
      {"com.microsoft.Gelu", Gelu},
      {"com.microsoft.QLinearLeakyRelu", QLinearLeakyRelu},
      {"com.microsoft.QLinearSigmoid", QLinearSigmoid},
      {"com.microsoft.QuickGelu", QuickGelu},
  };
}

}  // namespace thunkrt::onnx_import
