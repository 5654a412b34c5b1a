// XLA's __onednn$ calls, spelt out in plain operations. Lowering fuses them
// again.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "compiler/hlo/config.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using enum ScalarOp;

// oneDNN computes narrow floats in f32.
ElementType WorkingType(const Site& site) {
  const ElementType type = site.shape().type;
  return IsFloat(type) && type != ElementType::kF64 ? ElementType::kF32 : type;
}

// The result in its declared type, and the scratchpad if one is declared.
Values Finish(Site& site, Value result) {
  Values results = site.Zeros();
  results[0] = site.builder.Convert(result, site.shape().type);
  return results;
}

bool CheckContraction(Site& site, const Config& config) {
  // The declared shapes tell these too.
  for (const char* key : {"user_scratchpad", "bias_broadcast"}) {
    config[key].Ignore();
    config["optimization_config"][key].Ignore();
  }
  config["dims"].Ignore();
  for (const char* key :
       {"lhs", "rhs", "result", "input", "kernel", "output"}) {
    config[key]["dims"].Ignore();
    config[key]["tensor"]["shape"].Ignore();
    config[key]["filter"]["shape"].Ignore();
  }
  config["window"]["size"].Ignore();
  if (site.inputs.size() < 2 || site.instruction.type.arrays.empty()) {
    site.Fail("this call takes at least two arrays and gives one");
  } else if (config["optimization_config"]["weights_prepacked"].Flag() ||
             config["weights_prepacked"].Flag()) {
    site.Refuse(
        "weights_prepacked in a oneDNN call: the weights are in a layout that "
        "only the compiling machine knows; compile the HLO from before XLA's "
        "optimisations");
  }
  return site.ok();
}

// x * (1 + curve) / 2, the form of both GELUs.
Value Gate(Builder& b, Value x, Value curve) {
  return b.Binary(kMultiply, x,
                  b.Binary(kMultiply, b.Binary(kAdd, curve, 1), 0.5));
}

// Null if `kind` is not an activation.
Value Activate(Builder& b, std::string_view kind, Value x) {
  if (kind == "RELU") return b.Binary(kMaximum, x, 0.0);
  if (kind == "RELU6") return b.Binary(kMinimum, b.Binary(kMaximum, x, 0.0), 6);
  if (kind == "TANH") return b.Unary(kTanh, x);
  if (kind == "SIGMOID") return b.Unary(kLogistic, x);
  if (kind == "SWISH") return b.Binary(kMultiply, x, b.Unary(kLogistic, x));
  if (kind == "ELU")
    return b.Select(b.Binary(kGreater, x, 0.0), x, b.Unary(kExpm1, x));
  if (kind == "GELU_ERF") {
    return Gate(b, x,
                b.Unary(kErf, b.Binary(kMultiply, x, 1 / std::numbers::sqrt2)));
  }
  if (kind == "GELU_TANH") {
    constexpr double kCubic = 0.044715;
    constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Value cube = b.Binary(kMultiply, b.Binary(kMultiply, x, x), x);
    const Value sum = b.Binary(kAdd, x, b.Binary(kMultiply, cube, kCubic));
    return Gate(b, x, b.Unary(kTanh, b.Binary(kMultiply, sum, kSlope)));
  }
  return nullptr;
}

// An enum's value may be written as its number.
std::string FusionKind(const Config& entry) {
  static constexpr auto kKinds = std::to_array<std::string_view>(
      {"UNDEFINED", "BIAS", "RELU", "TANH", "GELU_ERF", "GELU_TANH",
       "BINARY_ADD", "LINEAR", "ELU", "RELU6", "SIGMOID", "SUM", "SWISH"});
  size_t number = 0;
  const bool numbered =
      absl::SimpleAtoi(entry.Text(), &number) && number < kKinds.size();
  return numbered ? std::string(kKinds[number]) : entry.Text();
}

// Applies the config's chain to `x`. `align` gives an addend the dimensions of
// `x`.
Value Fuse(
    Site& site, const Config& config, Value x,
    absl::FunctionRef<Value(std::string_view kind, Value addend)> align) {
  // The oldest configs have no message for fusions, and older ones give floats'
  // bits.
  const Config fusions =
      config["fusions"].present() ? config["fusions"] : config;
  const Config kinds =
      fusions["ops"].present() ? fusions["ops"] : fusions["fused_ops"];
  std::vector<double> factors;
  for (const Config& entry : fusions["alpha"].Entries())
    factors.push_back(entry.Number());
  for (const Config& entry : fusions["alpha_typecast"].Entries()) {
    factors.push_back(std::bit_cast<float>(entry.Integer()));
  }
  Builder& b = site.builder;
  size_t next_input = 2;
  size_t next_factor = 0;
  for (const Config& entry : kinds.Entries()) {
    const std::string kind = FusionKind(entry);
    if (kind == "BIAS" || kind == "BINARY_ADD" || kind == "SUM") {
      if (next_input == site.inputs.size())
        return b.Fail(InvalidArgument(kind, " has no operand"));
      x = b.Binary(
          kAdd, x,
          b.Convert(align(kind, site.inputs[next_input++]), x->type()));
    } else if (kind == "LINEAR") {
      if (next_factor == factors.size())
        return b.Fail(InvalidArgument("LINEAR has no alpha"));
      x = b.Binary(kMultiply, x, factors[next_factor++]);
    } else if (const Value activated = Activate(b, kind, x)) {
      x = activated;
    } else {
      site.Refuse(absl::StrCat("the oneDNN fusion ", kind));
    }
  }
  if (site.ok() && next_factor != factors.size())
    site.Fail("no fusion takes alpha ", next_factor);
  if (site.ok() && next_input != site.inputs.size())
    site.Fail("no fusion takes operand ", next_input);
  return x;
}

// Logical dimension k is stored dimension order[k].
Dims StoredOrder(const Config& layout, int rank) {
  const Dims order = layout["tensor"]["dimensions"].Integers(/*bias=*/1);
  return order.empty() ? Sequence(rank) : order;
}

Value MatmulOperand(Builder& b, Value x, const Config& layout,
                    const Config& transposed) {
  x = b.Transpose(x, StoredOrder(layout, x->rank()));
  if (!transposed.Flag() || x->rank() < 2) return x;
  Dims order = Sequence(x->rank());
  std::swap(order[x->rank() - 1], order[x->rank() - 2]);
  return b.Transpose(x, order);
}

Values Matmul(Site& site) {
  const Config config = (*site.config)["onednn_matmul_config"];
  if (!CheckContraction(site, config)) return {};
  Builder& b = site.builder;
  const Value lhs =
      MatmulOperand(b, site.inputs[0], config["lhs"], config["transpose_a"]);
  const Value rhs =
      MatmulOperand(b, site.inputs[1], config["rhs"], config["transpose_b"]);
  const Value product = b.Matmul(lhs, rhs, WorkingType(site));
  const Dims order = StoredOrder(config["result"], product->rank());
  if (!IsPermutation(order, product->rank())) {
    return site.Fail("the result's dimensions are not a permutation");
  }
  // Only a sum's operand is stored as the result is, being its buffer.
  const Value fused =
      Fuse(site, config, product, [&](std::string_view kind, Value addend) {
        return kind == "SUM" ? b.Transpose(addend, order) : addend;
      });
  return Finish(site, b.Transpose(fused, InversePermutation(order)));
}

Dims DataOrder(const Config& layout, int64_t bias) {
  Dims order = layout["data"]["spatial_dims"].Integers(bias);
  order.insert(order.begin(), layout["data"]["batch_dim"].Integer());
  order.push_back(layout["data"]["feature_dim"].Integer());
  return order;
}

GeneralConvolution ReadConvolution(Site& site, const Config& config) {
  const Value kernel = site.inputs[1];
  // Older versions add 1 to spatial dimensions and to the window's numbers,
  // which shows in dimensions that are no permutation.
  const int64_t bias =
      IsPermutation(DataOrder(config["input"], 0), kernel->rank()) ? 0 : 1;
  const Config filter = config["kernel"]["filter"];
  GeneralConvolution convolution{
      .input_order = DataOrder(config["input"], bias),
      .kernel_order = filter["spatial_dims"].Integers(bias),
      .output_order = DataOrder(config["output"], bias)};
  Window& window = convolution.canonical.window;
  for (const int64_t dimension : convolution.kernel_order) {
    const bool valid = dimension >= 0 && dimension < kernel->rank();
    const Size size = valid ? kernel->dims()[dimension] : 1;
    if (!size.is_fixed()) site.Refuse("a oneDNN kernel of a free size");
    window.push_back({.size = size.known().value_or(1)});
  }
  const auto read = [&](const char* name, int64_t WindowDimension::* field) {
    const Dims values = config["window"][name].Integers(bias);
    if (!values.empty() && values.size() != window.size()) {
      site.Fail(name, " does not suit a window of ", window.size(),
                " dimensions");
    }
    for (size_t i = 0; site.ok() && i < values.size(); ++i) {
      window[i].*field = values[i];
    }
  };
  read("pad_left", &WindowDimension::padding_low);
  read("pad_right", &WindowDimension::padding_high);
  read("strides", &WindowDimension::stride);
  read("window_dilations", &WindowDimension::window_dilation);
  convolution.kernel_order.push_back(filter["input_feature_dim"].Integer());
  convolution.kernel_order.push_back(filter["output_feature_dim"].Integer());
  convolution.canonical.groups =
      std::max(1, config["feature_groups"].Integer());
  return convolution;
}

Values Convolution(Site& site) {
  const Config config = (*site.config)["onednn_conv_config"];
  if (!CheckContraction(site, config)) return {};
  Builder& b = site.builder;
  GeneralConvolution convolution = ReadConvolution(site, config);
  convolution.canonical.type = WorkingType(site);
  const int64_t feature = convolution.output_order.back();
  const Value output =
      Convolve(b, site.inputs[0], site.inputs[1], std::move(convolution));
  return Finish(
      site,
      Fuse(site, config, output, [&](std::string_view kind, Value addend) {
        if (kind != "BIAS") return addend;
        return b.Broadcast(b.Reshape(addend, {addend->shape().num_elements()}),
                           output->dims(), {feature});
      }));
}

Values Softmax(Site& site) {
  const Config config = (*site.config)["onednn_softmax_config"];
  Builder& b = site.builder;
  const Value x = b.Convert(site.inputs[0], WorkingType(site));
  // Versions from before the config always took the last axis.
  int64_t axis = config.present() ? config["softmax_axis"].Integer() : -1;
  if (axis < 0) axis += x->rank();
  if (!site.CheckDimension(axis, x)) return {};
  const Value peak = b.Reduce(kMaximum, x, {axis}, /*keep_dims=*/true);
  const Value weights = b.Unary(kExp, b.Binary(kSubtract, x, peak));
  return Finish(site,
                b.Binary(kDivide, weights,
                         b.Reduce(kAdd, weights, {axis}, /*keep_dims=*/true)));
}

Values LayerNorm(Site& site) {
  constexpr float kEpsilonWithoutConfig = 1e-5F;
  const Config config = (*site.config)["onednn_layer_norm_config"];
  const float epsilon =
      config.present()
          ? std::bit_cast<float>(config["epsilon_typecast"].Integer())
          : kEpsilonWithoutConfig;
  const std::string rescale = config["rescale"].Text();
  if (!std::set<std::string>{"", "UNDEFINED", "0", "SCALE_AND_SHIFT", "3"}
           .contains(rescale)) {
    return site.Refuse(
        absl::StrCat("a oneDNN layer norm with rescale ", rescale));
  }
  Builder& b = site.builder;
  for (Value& input : site.inputs) input = b.Convert(input, WorkingType(site));
  const Value x = site.inputs[0];
  if (!site.CheckDimension(0, x)) return {};
  const auto mean = [&](Value of) {
    return b.Binary(kDivide,
                    b.Reduce(kAdd, of, {x->rank() - 1}, /*keep_dims=*/true),
                    b.SizeValue(of->type(), x->dims().back()));
  };
  const Value centered = b.Binary(kSubtract, x, mean(x));
  const Value variance = mean(b.Binary(kMultiply, centered, centered));
  const Value normalized = b.Binary(
      kMultiply, centered, b.Unary(kRsqrt, b.Binary(kAdd, variance, epsilon)));
  return Finish(site,
                b.Binary(kAdd, b.Binary(kMultiply, normalized, site.inputs[1]),
                         site.inputs[2]));
}

}  // namespace

Rules OneDnnTargets() {
  return {{"__onednn$convolution", Rule::kAny, Convolution},
          {"__onednn$layernorm", 3, LayerNorm},
          {"__onednn$matmul", Rule::kAny, Matmul},
          {"__onednn$softmax", 1, Softmax}};
}

}  // namespace thunkrt::hlo
