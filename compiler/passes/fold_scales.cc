#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

using enum ScalarOp;

// Larger scales could make products overflow whose sum does not, and larger
// shifts may be there to round. A batch norm's are far smaller.
constexpr double kLargestFolded = 0x1p16;
// Trained weights use these bits of their mantissas, and whole numbers do not.
constexpr uint32_t kLowBits = 0xFF;

// The dimension of `view` that is `dimension` of its operand, if one is.
std::optional<int64_t> DimensionAfter(Value view, int64_t dimension) {
  const Sizes& before = view->operands[0]->dims();
  if (const auto* transpose = view->As<op::Transpose>())
    return InversePermutation(transpose->permutation)[dimension];
  if (!view->Is<op::Reshape>()) return std::nullopt;
  const Size inner = Product(SizesView(before).subspan(dimension + 1));
  for (int d = 0; d < view->rank(); ++d) {
    if (view->dims()[d] == before[dimension] &&
        Product(SizesView(view->dims()).subspan(d + 1)) == inner)
      return d;
  }
  return std::nullopt;
}

// The number that `value` has in each channel, if it is a constant of that
// form.
std::optional<std::vector<double>> PerChannel(Value value, int64_t dimension) {
  const int64_t channels = value->dims()[dimension].fixed();
  if (const std::optional<Scalar> splat = SplatOf(value))
    return std::vector<double>(channels, splat->AsDouble());
  if (const auto* broadcast = value->As<op::Broadcast>();
      broadcast != nullptr && broadcast->dimensions == Dims{dimension}) {
    value = value->operands[0];
  }
  const auto* constant = value->As<op::Constant>();
  if (constant == nullptr || value->dims() != Dims{channels})
    return std::nullopt;
  const absl::Span<const float> numbers = constant->value.elements<float>();
  return std::vector<double>(numbers.begin(), numbers.end());
}

// x * scales + shifts, and the operations that spell it, each with its operand
// that comes from x.
struct Affine {
  std::vector<double> scales;
  std::vector<double> shifts;
  std::vector<std::pair<Value, size_t>> operations;

  // Takes in `user` of `x`, if it is one more scale or shift.
  bool Absorb(Value user, Value x, int64_t dimension) {
    const size_t own = user->operands[0] == x ? 0 : 1;
    const bool scales_it = user->Is(kMultiply);
    if (!scales_it && !user->Is(kAdd) && !(user->Is(kSubtract) && own == 0))
      return false;
    const std::optional<std::vector<double>> numbers =
        PerChannel(user->operands[1 - own], dimension);
    if (!numbers || !std::ranges::all_of(*numbers, [](double number) {
          return std::abs(number) <= kLargestFolded;
        }))
      return false;
    for (size_t c = 0; scales_it && c < numbers->size(); ++c) {
      if (std::abs(scales[c] * (*numbers)[c]) > kLargestFolded) return false;
    }
    for (size_t c = 0; c < numbers->size(); ++c) {
      const double number = (*numbers)[c];
      if (scales_it) scales[c] *= number;
      shifts[c] = scales_it ? shifts[c] * number
                            : shifts[c] + (user->Is(kAdd) ? number : -number);
    }
    operations.emplace_back(user, own);
    return true;
  }
};

Affine AffineAfter(Value product, const Uses& uses) {
  const int64_t channels = product->dims().back().fixed();
  Affine affine{std::vector<double>(channels, 1),
                std::vector<double>(channels, 0)};
  std::optional<int64_t> dimension = product->rank() - 1;
  for (Value x = product; dimension && uses.OnlyUserOf(x) != nullptr;
       x = uses.OnlyUserOf(x)) {
    const Value user = uses.OnlyUserOf(x);
    if (!affine.Absorb(user, x, *dimension))
      dimension = DimensionAfter(user, *dimension);
  }
  return affine;
}

// `weights` with each run of `inner` elements times the next of `scales`.
// Nothing if one would leave the normal range, or if they are such round
// numbers that sums may be exact, which they would no longer be.
std::optional<Tensor> Scaled(const Tensor& weights, int64_t inner,
                             const std::vector<double>& scales) {
  absl::StatusOr<Tensor> scaled =
      Tensor::CopyOf(weights.shape(), weights.data());
  if (!scaled.ok()) return std::nullopt;
  uint32_t bits = 0;
  bool in_range = true;
  auto* next = reinterpret_cast<float*>(scaled->mutable_data());
  for (const float* end = next + weights.shape().num_elements(); next != end;) {
    for (double scale : scales) {
      next = std::transform(next, next + inner, next, [&](float weight) {
        const auto product = static_cast<float>(weight * scale);
        bits |= std::bit_cast<uint32_t>(weight);
        in_range &= weight == 0 || std::isnormal(product);
        return product;
      });
    }
  }
  if (!in_range || (bits & kLowBits) == 0) return std::nullopt;
  return *std::move(scaled);
}

// `weights`, reshapes and transposes of a constant, with the last dimension
// scaled. Null if they are not that, or if a copy would have to be kept.
Value ScaledWeights(Value weights, const std::vector<double>& scales,
                    GraphCopy& copy) {
  if (const std::optional<Scalar> splat = SplatOf(weights)) {
    const std::vector<float> row(scales.size(), splat->AsDouble());
    const absl::StatusOr<Tensor> plain =
        Tensor::CopyOf({ElementType::kF32, {std::ssize(scales)}}, row.data());
    const auto scaled = plain.ok() ? Scaled(*plain, 1, scales) : std::nullopt;
    if (!scaled) return nullptr;
    return copy.builder().BroadcastTo(copy.builder().Constant(*scaled),
                                      weights->dims());
  }
  Values views;
  Value base = weights;
  for (; copy.uses().HasOneUser(base) &&
         (base->Is<op::Reshape>() || base->Is<op::Transpose>());
       base = base->operands[0]) {
    views.insert(views.begin(), base);
  }
  const auto* constant = base->As<op::Constant>();
  if (constant == nullptr || !copy.uses().HasOneUser(base)) return nullptr;
  for (int channel = 0; channel < base->rank(); ++channel) {
    std::optional<int64_t> dimension = channel;
    for (Value view : views)
      dimension = dimension ? DimensionAfter(view, *dimension) : std::nullopt;
    if (dimension != weights->rank() - 1) continue;

    const int64_t inner =
        Product(SizesView(base->dims()).subspan(channel + 1)).fixed();
    const std::optional<Tensor> scaled = Scaled(constant->value, inner, scales);
    if (!scaled) return nullptr;
    Value result = copy.builder().Constant(*scaled);
    for (Value view : views)
      result = copy.builder().Add(view->operation, {result});
    return result;
  }
  return nullptr;
}

bool IsF32Product(const Node& node) {
  return (node.Is<op::Convolution>() || node.Is<op::Matmul>()) &&
         node.operands.size() == 2 && node.type() == ElementType::kF32 &&
         node.operands[1]->type() == ElementType::kF32 &&
         node.operands[1]->shape().is_fixed() &&
         node.operands[1]->shape().num_elements() != 0 &&
         node.operands[1]->dims().back() == node.dims().back();
}

}  // namespace

absl::StatusOr<GraphPtr> FoldScales(const Graph& graph) {
  absl::flat_hash_map<Value, size_t> absorbed;
  return Rewrite(graph, [&](const Site& site) -> std::optional<Values> {
    if (const auto own = absorbed.find(&site.node); own != absorbed.end())
      return Values{site.operands[own->second]};
    if (!IsF32Product(site.node) ||
        !SkipViews(site.node.operands[1])->Is<op::Constant>())
      return std::nullopt;
    const Affine affine = AffineAfter(&site.node, site.copy.uses());
    if (std::ranges::count(affine.scales, 1.0) == affine.scales.size())
      return std::nullopt;
    const std::vector<float> shifts(affine.shifts.begin(), affine.shifts.end());
    const absl::StatusOr<Tensor> bias = Tensor::CopyOf(
        {ElementType::kF32, {std::ssize(shifts)}}, shifts.data());
    const Value weights = bias.ok() ? ScaledWeights(site.node.operands[1],
                                                    affine.scales, site.copy)
                                    : nullptr;
    if (weights == nullptr) return std::nullopt;
    absorbed.insert(affine.operations.begin(), affine.operations.end());
    Builder& builder = site.copy.builder();
    const Value product =
        builder.Add(site.operation, {site.operands[0], weights});
    const bool has_bias = std::ranges::count(shifts, 0.0F) != shifts.size();
    for (Value x = &site.node; x != affine.operations.back().first;
         x = site.copy.uses().OnlyUserOf(x)) {
      site.copy.DropName(x);
    }
    return Values{has_bias
                      ? builder.Binary(kAdd, product, builder.Constant(*bias))
                      : product};
  });
}

}  // namespace thunkrt
