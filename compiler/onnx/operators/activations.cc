#include "compiler/onnx/operators/activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

struct Formula {
  std::string_view name;
  Array (*apply)(Array x, double alpha, double beta);
  std::optional<double> alpha;  // The defaults of the parameters that it has.
  std::optional<double> beta;
};

Array HardSigmoid(Array x, double alpha, double beta) {
  return Clamp(x * alpha + beta, 0, 1);
}

Array Softplus(Array x, double, double) {
  return Max(x, 0) + x.Map(kAbs).Map(kNegate).Map(kExp).Map(kLog1p);
}

constexpr Formula kFormulas[] = {
    {"Affine", [](Array x, double a, double b) { return x * a + b; }, 1, 0},
    {"Celu",
     [](Array x, double a, double) {
       return Where(x < 0, a * (x / a).Map(kExpm1), x);
     },
     1},
    {"Clip", [](Array x, double a, double b) { return Clamp(x, a, b); },
     -INFINITY, INFINITY},
    {"Elu",
     [](Array x, double a, double) {
       return Where(x < 0, a * x.Map(kExpm1), x);
     },
     1},
    {"HardSigmoid", HardSigmoid, 0.2, 0.5},
    {"HardSwish",
     [](Array x, double, double) { return x * HardSigmoid(x, 1.0 / 6, 0.5); }},
    {"LeakyRelu",
     [](Array x, double a, double) { return Where(x < 0, x * a, x); }, 0.01},
    {"Relu", [](Array x, double, double) { return Max(x, 0); }},
    {"ScaledTanh",
     [](Array x, double a, double b) { return a * (x * b).Map(kTanh); }, 1, 1},
    {"Sigmoid", [](Array x, double, double) { return x.Map(kLogistic); }},
    {"Softplus", Softplus},
    {"Softsign", [](Array x, double, double) { return x / (1 + x.Map(kAbs)); }},
    {"Tanh", [](Array x, double, double) { return x.Map(kTanh); }},
    {"ThresholdedRelu",
     [](Array x, double a, double) { return Where(x > a, x, 0); }, 1},
};

double TakeParameter(std::optional<double> fallback,
                     std::vector<double>& given) {
  if (!fallback || given.empty()) return fallback.value_or(0);
  const double value = given.front();
  given.erase(given.begin());
  return value;
}

// With the call's attributes alpha and beta, if the formula has them.
Array ApplyNamed(const Call& call, std::string_view name, Array x) {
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

Arrays QLinearByFormula(const Call& call) {
  const std::string_view name =
      absl::StripPrefix(call.node().op, "com.microsoft.QLinear");
  return {
      Requantize(call, ApplyNamed(call, name, DequantizedInput(call, 0)), 3)};
}

Arrays PRelu(const Call& call) {
  const Array x = call.Input(0);
  if (call.opset() < 7) return call.Unsupported("the broadcasting of opset 6");
  return {Where(x < 0, x * call.Input(1), x)};
}

// The results of these three are widened.
Array GeluOf(Array input, bool approximate) {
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

Arrays Gelu(const Call& call) { return call.Result(StandardGelu(call)); }

// ONNX Runtime's forms may add a bias first.
template <bool kApproximate>
Arrays BiasGelu(const Call& call) {
  const Array x = call.PlusInput(call.Input(0).Widened(), 1);
  return call.Result(GeluOf(x, kApproximate));
}

Arrays GatedLinearUnit(const Call& call) {
  const Array gate =
      call.node().op == "GeGLU" ? StandardGelu(call) : Swish(call, 1);
  return call.Result(gate * call.Input(1).Widened());
}

Arrays QuickGelu(const Call& call) { return call.Result(Swish(call, 1.702)); }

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
  return call.Result(shifted - shifted.Map(kExp).Sum(axes).Map(kLog));
}

Arrays Hardmax(const Call& call) {
  const Dims axes = SoftmaxAxes(call);
  if (!call.ok()) return {};
  const Array x = call.Input(0).Flatten(axes[0], axes.size());
  const Array positions = x.Positions(axes[0], kS64);
  const Array first =
      Where(Equal(x, x.Reduce(kMaximum, {axes[0]})), positions, x.dim(axes[0]))
          .Reduce(kMinimum, {axes[0]});
  return {Equal(positions, first).As(x.type()).Reshape(call.Input(0).dims())};
}

}  // namespace

Activation FindActivation(const Call& call, std::string_view name,
                          std::vector<double>& alphas,
                          std::vector<double>& betas) {
  for (const Formula& formula : kFormulas) {
    if (!absl::EqualsIgnoreCase(formula.name, name)) continue;
    return [&formula, alpha = TakeParameter(formula.alpha, alphas),
            beta = TakeParameter(formula.beta, betas)](Array x) {
      return formula.apply(x.Widened(), alpha, beta).As(x.type());
    };
  }
  call.Unsupported("the activation ", name);
  return std::identity();
}

Array Softmax(Array x, const Dims& axes) {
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
      {"com.microsoft.QLinearLeakyRelu", QLinearByFormula},
      {"com.microsoft.QLinearSigmoid", QLinearByFormula},
      {"com.microsoft.QuickGelu", QuickGelu},
  };
}

}  // namespace thunkrt::onnx_import
