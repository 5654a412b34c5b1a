#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

constexpr double kEpsilon = 1e-5;
constexpr double kRuntimeEpsilon = 1e-12;  // Of ONNX Runtime's own operators.

struct Normalized {
  Array y;
  Array mean;
  Array inverse_deviation;
};

// Without `centre`, by the root mean square. The results are widened.
Normalized Normalize(Array x, const Dims& axes, double epsilon,
                     bool centre = true) {
  const Array wide = x.Widened();
  const Array mean = wide.Mean(axes);
  const Array centred = centre ? wide - mean : wide;
  const Array inverse = ((centred * centred).Mean(axes) + epsilon).Map(kRsqrt);
  return {centred * inverse, mean, inverse};
}

Array Affine(Array y, Array scale, OptionalArray bias) {
  const Array scaled = y * scale.As(y.type());
  return bias ? scaled + bias->As(y.type()) : scaled;
}

// The call's input, as wide as its stash_type asks and no narrower than it is.
Array Stashed(const Call& call) {
  const ElementType stash = call.Type("stash_type", kF32);
  return stash == kF64 ? call.Input(0).As(stash) : call.Input(0);
}

template <bool kCentre>
Arrays LayerNormalization(const Call& call) {
  const Array x = Stashed(call);
  const Normalized n = Normalize(x, x.AxesFrom(call.Int("axis", -1)),
                                 call.Float("epsilon", kEpsilon), kCentre);
  const ElementType stash = call.Type("stash_type", kF32);
  const Array y =
      Affine(n.y, call.Input(1), call.Optional(2)).As(call.Input(1).type());
  if (!kCentre) return {y, n.inverse_deviation.As(stash)};
  return {y, n.mean.As(stash), n.inverse_deviation.As(stash)};
}

// The inputs are x, skip, gamma, beta if it is centred, and a bias for x.
template <bool kCentre>
Arrays SkipLayerNormalization(const Call& call) {
  const Array x = call.Input(0);
  const Array biased = call.PlusInput(x.Widened(), kCentre ? 4 : 3);
  const Array sum = biased + call.Input(1).Widened();
  const Normalized n =
      Normalize(sum, {-1}, call.Float("epsilon", kRuntimeEpsilon), kCentre);
  const Array y =
      Affine(n.y, call.Input(2), kCentre ? call.Optional(3) : std::nullopt);
  const Array mean = kCentre ? n.mean : n.mean.Zeros(n.mean.dims());
  return {y.As(x.type()), mean.As(kF32), n.inverse_deviation.As(kF32),
          sum.As(x.type())};
}

Arrays EmbedLayerNormalization(const Call& call) {
  call.Ignore({"mask_index_type"});  // Only says whether that output is used.
  const auto rows = [&](int table, Array ids, std::string_view what) {
    CheckRange(ids, 0, call.Input(table).dim(0) - 1, what);
    std::optional<Quantized> q = FindQuantizedAsWhole(call.Input(table));
    if (!q) return GatherAxis(call.Input(table), ids, 0);
    q->integers = GatherAxis(q->integers, ids, 0);
    return Dequantize(*q, call.Input(table).type());
  };
  const Array tokens = call.Input(0);
  const Array words = rows(2, tokens, "the token");
  const Array positions = call.Input(8, tokens.Positions(1, tokens.type()));
  Array sum = words.Widened() + rows(3, positions, "the position").Widened();
  if (call.HasInput(1))
    sum = sum + rows(4, call.Input(1), "the segment").Widened();
  const Normalized n =
      Normalize(sum, {-1}, call.Float("epsilon", kRuntimeEpsilon));
  const Array mask = call.Input(7, tokens.Like(0)).BroadcastTo(tokens.dims());
  return {Affine(n.y, call.Input(5), call.Input(6)).As(words.type()),
          Equal(mask, 1).As(kS32).Sum({1}).Squeeze(1), sum.As(words.type())};
}

// `parameter`, which starts at the channels, ready to broadcast against `x`.
Array PerChannel(Array parameter, Array x) {
  const int trailing = std::max(x.rank() - 1 - parameter.rank(), 0);
  return parameter.As(x.type()).Reshape(
      JoinSizes({parameter.dims(), Dims(trailing, 1)}));
}

Arrays BatchNormalization(const Call& call) {
  const Array x = call.Input(0).Widened();
  const auto parameter = [&](int index) {
    return PerChannel(call.Input(index), x);
  };
  const bool training =
      call.opset() < 7 ? !call.Flag("is_test") : call.Flag("training_mode");
  const double momentum = call.Float("momentum", 0.9);
  // Outside training, the parameters' shapes say as much.
  if (!training && call.opset() < 9) call.Ignore({"spatial"});
  Array mean = parameter(3);
  Array variance = parameter(4);
  if (training) {
    const Dims axes = OtherDimensions(x.rank(), {1});
    mean = x.Mean(axes);
    variance = ((x - mean) * (x - mean)).Mean(axes);
  }
  const Array factor =
      parameter(1) / (variance + call.Float("epsilon", kEpsilon)).Map(kSqrt);
  Arrays results = {
      (x * factor + (parameter(2) - mean * factor)).As(call.Input(0).type())};
  if (!training) return results;
  for (const auto& [index, current] :
       {std::pair(3, mean), std::pair(4, variance)}) {
    const Array running =
        parameter(index) * momentum + current * (1 - momentum);
    results.push_back(running.Reshape({-1}).As(call.Input(index).type()));
  }
  return results;
}

// Scales `y`, which is normalised, by the channel or group along its axis 1.
Arrays FinishGroups(const Call& call, Array y) {
  const Array scaled =
      Affine(y, PerChannel(call.Input(1), y), PerChannel(call.Input(2), y));
  return call.Result(scaled.Reshape(call.Input(0).dims()));
}

Arrays InstanceNormalization(const Call& call) {
  const Array x = call.Input(0);
  return FinishGroups(
      call, Normalize(x, x.AxesFrom(2), call.Float("epsilon", kEpsilon)).y);
}

Arrays GroupNormalization(const Call& call) {
  const Array groups =
      Stashed(call).Unflatten(1, {call.Count("num_groups"), -1});
  const Array y =
      Normalize(groups, groups.AxesFrom(2), call.Float("epsilon", kEpsilon)).y;
  // Before opset 21 there is a scale for each group, and since for each
  // channel.
  const bool by_group =
      !Branch(Equal(call.Input(1).size(), call.Input(0).dim(1)));
  return FinishGroups(call, by_group ? y : y.Flatten(1, 2));
}

Arrays MeanVarianceNormalization(const Call& call) {
  const Array x = call.Input(0);
  const Dims axes = call.Ints("axes", Dims{0, 2, 3});
  const Normalized n = Normalize(x, axes.empty() ? x.AxesFrom(0) : axes, 0);
  const Array deviation = 1 / n.inverse_deviation + call.Float("epsilon", 1e-9);
  return {((x.Widened() - n.mean) / deviation).As(x.type())};
}

Arrays LpNormalization(const Call& call) {
  const Array x = call.Input(0).Widened();
  const Dims axes = {call.Int("axis", -1)};
  const int64_t p = call.Int("p", 2);
  if (p != 1 && p != 2) return call.Unsupported("p=", p);
  const Array norm =
      p == 1 ? x.Map(kAbs).Sum(axes) : (x * x).Sum(axes).Map(kSqrt);
  return call.Result(Where(Equal(norm, 0), 0, x / norm));
}

}  // namespace

Operators NormalizationOperators() {
  return {
      {"BatchNormalization", BatchNormalization},
      {"GroupNormalization", GroupNormalization},
      {"InstanceNormalization", InstanceNormalization},
      {"LayerNormalization", LayerNormalization<true>},
      {"LpNormalization", LpNormalization},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
      {"RMSNormalization", LayerNormalization<false>},
      {"SimplifiedLayerNormalization", LayerNormalization<false>},
      {"com.microsoft.EmbedLayerNormalization", EmbedLayerNormalization},
      {"com.microsoft.SkipLayerNormalization", SkipLayerNormalization<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       SkipLayerNormalization<false>},
  };
}

}  // namespace thunkrt::onnx_import
