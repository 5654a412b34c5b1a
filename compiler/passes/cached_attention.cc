// Exporters scale a decoder's keys, and repeat them and the values for each
// head of a group. Either would copy the whole cache at every step.

#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

// A scale within this factor of 1 hardly moves where a score overflows.
constexpr double kMostMovedScale = 256;

Value SkipTransposes(Value value) {
  while (value->Is<op::Transpose>()) value = value->operands[0];
  return value;
}

// Whether it is as long as everything so far, and is there without computing.
bool IsCache(Value value) {
  value = SkipViews(value);
  return value->Is<op::Parameter>() || value->Is<op::Concatenate>() ||
         value->Is<op::DynamicUpdateSlice>() || value->Is<op::Scatter>();
}

// `keys` without the constant `scale` that is under their views, or null.
Value Unscaled(Value keys, double& scale, Builder& builder) {
  if (IsView(keys->operation)) {
    const Value inner = Unscaled(keys->operands[0], scale, builder);
    return inner != nullptr ? builder.Add(keys->operation, {inner}) : nullptr;
  }
  if (!keys->Is(ScalarOp::kMultiply) || !IsCache(keys->operands[0]))
    return nullptr;
  const std::optional<Scalar> factor = SplatOf(keys->operands[1]);
  if (!factor) return nullptr;
  scale = factor->AsDouble();
  return std::abs(std::log2(scale)) <= std::log2(kMostMovedScale)
             ? keys->operands[0]
             : nullptr;
}

// Heads come in runs of `count` along `axis` that are all the same.
struct Repeats {
  int64_t axis;
  Size count;
  bool operator==(const Repeats&) const = default;
};

std::optional<Repeats> RepeatsOf(Value heads) {
  const Value merged = SkipTransposes(heads);
  if (!merged->Is<op::Reshape>()) return std::nullopt;
  const Value repeated = SkipReshapes(merged);
  const auto* broadcast = repeated->As<op::Broadcast>();
  if (broadcast == nullptr) return std::nullopt;
  const SizesView dims = repeated->dims();
  for (int d = 0; d < repeated->rank(); ++d) {
    const auto source = std::ranges::find(broadcast->dimensions, d);
    const bool is_new =
        source == broadcast->dimensions.end() ||
        repeated->operands[0]->dims()[source - broadcast->dimensions.begin()] ==
            1;
    if (!is_new || !dims[d].is_fixed() || dims[d].fixed() <= 1) continue;
    for (int axis = 0; axis < heads->rank() - 2; ++axis) {
      const Size size = heads->dims()[axis];
      if (size != dims[d] && Mod(size, dims[d]) == 0 &&
          Product(SizesView(heads->dims()).first(axis + 1)) ==
              Product(dims.first(d + 1))) {
        return Repeats{axis, dims[d]};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Values> ReadCachesInPlace(const Site& site) {
  const auto* attention = site.node.As<op::Attention>();
  if (attention == nullptr) return std::nullopt;
  Builder& builder = site.copy.builder();
  Values operands = site.operands;
  double scale = 1;
  if (const Value keys = Unscaled(operands[1], scale, builder)) {
    operands[0] = builder.Binary(ScalarOp::kMultiply, operands[0], scale);
    operands[1] = keys;
  }
  const std::optional<Repeats> repeats = RepeatsOf(operands[1]);
  if (repeats && repeats == RepeatsOf(operands[2]) &&
      site.node.rank() < kMaxRank) {
    const SizesView batch =
        SizesView(site.node.dims()).first(site.node.rank() - 2);
    for (size_t i = 0; i < operands.size(); ++i) {
      Sizes dims(batch);
      dims.push_back(site.operands[i < 3 ? i : 0]->dims()[batch.size()]);
      dims.push_back(i < 3 ? site.operands[i]->dims().back()
                           : site.operands[1]->dims()[batch.size()]);
      const Value whole = builder.BroadcastTo(operands[i], dims);
      dims[repeats->axis] = FloorDiv(dims[repeats->axis], repeats->count);
      dims.insert(dims.begin() + repeats->axis + 1, repeats->count);
      operands[i] = builder.Reshape(whole, dims);
    }
  }
  if (operands == site.operands) return std::nullopt;
  return Values{
      builder.Reshape(builder.Add(*attention, operands), site.node.dims())};
}

}  // namespace thunkrt
