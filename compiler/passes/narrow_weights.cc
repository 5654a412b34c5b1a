// Decoding takes as long as its weights take to read, so they are stored in as
// few bytes as hold them exactly. Most were trained in 16 bits.

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

using enum ElementType;

// A smaller matrix of f32 stays in cache anyway.
constexpr int64_t kMinNarrowedWeights = 1 << 16;
// Matrices are compared with transposes in squares of this side, within L1.
constexpr int64_t kComparedSide = 64;

// `tensor` as Narrow elements of `type`, if `narrow` gives one for each.
template <typename Narrow, typename Function>
std::optional<Tensor> Converted(const Tensor& tensor, ElementType type,
                                Function narrow) {
  const absl::Span<const float> wide = tensor.elements<float>();
  if (!std::ranges::all_of(wide,
                           [&](float x) { return narrow(x).has_value(); }))
    return std::nullopt;
  absl::StatusOr<Tensor> result = Tensor::Zeros({type, tensor.shape().dims});
  if (!result.ok()) return std::nullopt;
  std::ranges::transform(wide,
                         reinterpret_cast<Narrow*>(result->mutable_data()),
                         [&](float x) { return narrow(x).value_or(0); });
  return *std::move(result);
}

std::optional<Tensor> AsHalves(const Tensor& tensor) {
  const auto bf16 = [](float x) -> std::optional<uint16_t> {
    const auto bits = std::bit_cast<uint32_t>(x);
    if ((bits & 0xFFFF) != 0) return std::nullopt;
    return bits >> 16;
  };
  const auto f16 = [](float x) -> std::optional<uint16_t> {
    const auto bits = std::bit_cast<uint32_t>(std::abs(x));
    const uint32_t sign = std::signbit(x) ? 0x8000 : 0;
    if (!(std::abs(x) <= 65504) || (bits & 0x1FFF) != 0) return std::nullopt;
    if (std::abs(x) >= 0x1p-14F) return sign | ((bits >> 13) - (112 << 10));
    const float units = std::abs(x) * 0x1p24F;
    const auto whole = static_cast<uint32_t>(units);
    if (static_cast<float>(whole) != units) return std::nullopt;
    return sign | whole;
  };
  std::optional<Tensor> halves = Converted<uint16_t>(tensor, kBF16, bf16);
  return halves ? halves : Converted<uint16_t>(tensor, kF16, f16);
}

bool AreTransposes(const Tensor& a, const Tensor& b) {
  const Dims& dims = a.shape().dims;
  if (b.shape() != Shape{kF32, {dims[1], dims[0]}}) return false;
  const auto* x = reinterpret_cast<const uint32_t*>(a.data());
  const auto* y = reinterpret_cast<const uint32_t*>(b.data());
  for (int64_t top = 0; top < dims[0]; top += kComparedSide) {
    const int64_t bottom = std::min(top + kComparedSide, dims[0]);
    for (int64_t j = 0; j < dims[1]; ++j) {
      for (int64_t i = top; i < bottom; ++i) {
        if (x[i * dims[1] + j] != y[j * dims[0] + i]) return false;
      }
    }
  }
  return true;
}

// The constant that `value` is a view of, or null.
const Tensor* ConstantUnder(Value value) {
  const auto* constant = SkipViews(value)->As<op::Constant>();
  return constant != nullptr ? &constant->value : nullptr;
}

bool IsLargeMatrix(const Tensor* tensor) {
  return tensor != nullptr && tensor->shape().type == kF32 &&
         tensor->shape().rank() == 2 &&
         tensor->shape().num_elements() >= kMinNarrowedWeights;
}

// The same views as lead to `view`, of `base`.
Value ViewOf(Value base, Value view, Builder& builder) {
  if (view == SkipViews(view)) return base;
  return builder.Add(view->operation,
                     {ViewOf(base, view->operands[0], builder)});
}

// The operand of `node` that may be narrowed, if it has one.
std::optional<size_t> NarrowableOperand(const Node& node) {
  if (node.Is<op::Gather>()) return 0;
  const auto* matmul = node.As<op::Matmul>();
  if (matmul == nullptr || matmul->type != kF32) return std::nullopt;
  return matmul->block_size == 0 ? 1 : 2;
}

// Whether every use of `value`, or of a view of it, can take 16 bits. Scales
// are worth it at any size.
bool MayBeNarrowed(Value value, const Uses& uses, bool& is_scales) {
  const std::vector<Value>& users = uses.UsersOf(value);
  return std::ssize(users) == uses.NumUsers(value) &&
         std::ranges::all_of(users, [&](Value user) {
           if (IsView(user->operation))
             return MayBeNarrowed(user, uses, is_scales);
           const std::optional<size_t> operand = NarrowableOperand(*user);
           is_scales |= operand == 2;
           return operand && user->operands[*operand] == value &&
                  std::ranges::count(user->operands, value) == 1;
         });
}

// The rows of a dense matrix of four-bit integers, unsigned and two to a byte.
absl::StatusOr<Tensor> Paired(const Tensor& weights, bool is_transposed) {
  const Dims& dims = weights.shape().dims;
  const int64_t rows = dims[is_transposed ? 1 : 0];
  const int64_t columns = dims[is_transposed ? 0 : 1];
  const auto sign = std::byte(weights.shape().type == kS4 ? 8 : 0);
  absl::StatusOr<Tensor> pairs =
      Tensor::Zeros({kU8, {columns, CeilDiv(rows, 2)}});
  for (int64_t i = 0; pairs.ok() && i < dims[0]; ++i) {
    for (int64_t j = 0; j < dims[1]; ++j) {
      const auto [k, n] = is_transposed ? std::pair(j, i) : std::pair(i, j);
      const std::byte weight =
          (weights.data()[i * dims[1] + j] & std::byte{15}) ^ sign;
      pairs->mutable_data()[n * CeilDiv(rows, 2) + k / 2] |= weight
                                                             << (k % 2 * 4);
    }
  }
  return pairs;
}

}  // namespace

std::optional<Values> PairWeights(const Site& site) {
  const auto* matmul = site.node.As<op::Matmul>();
  if (matmul == nullptr || matmul->block_size == 0 ||
      BitWidth(site.operands[1]->type()) != 4) {
    return std::nullopt;
  }
  Values operands = site.operands;
  const auto* transpose = operands[1]->As<op::Transpose>();
  const auto* constant =
      (transpose != nullptr ? operands[1]->operands[0] : operands[1])
          ->As<op::Constant>();
  if (constant == nullptr ||
      site.copy.uses().NumUsers(SkipViews(site.node.operands[1])) != 1) {
    return std::nullopt;
  }
  const absl::StatusOr<Tensor> pairs = Paired(
      constant->value, transpose != nullptr && transpose->permutation[0] == 1);
  if (!pairs.ok()) return std::nullopt;
  Builder& builder = site.copy.builder();
  if (operands[1]->type() == kS4) {
    if (operands[3]->type() != kS8) return std::nullopt;
    const std::optional<Scalar> zero = SplatOf(operands[3]);
    // Front ends give s4 weights zero points of s4, so this does not wrap.
    operands[3] =
        zero ? builder.Full(Scalar::FromDouble(kS8, zero->AsDouble() + 8),
                            operands[3]->dims())
             : builder.Binary(ScalarOp::kAdd, operands[3], 8);
  }
  operands[1] = builder.Transpose(builder.Constant(*pairs), {1, 0});
  op::Matmul paired = *matmul;
  paired.paired = true;
  return Values{builder.Add(paired, operands)};
}

absl::StatusOr<GraphPtr> TieWeights(const Graph& graph) {
  std::vector<Tensor> tables;
  return Rewrite(graph, [&](const Site& site) -> std::optional<Values> {
    const bool gathers = site.node.Is<op::Gather>();
    if (!gathers && !site.node.Is<op::Matmul>()) return std::nullopt;
    const Tensor* matrix = ConstantUnder(site.operands[gathers ? 0 : 1]);
    if (!IsLargeMatrix(matrix)) return std::nullopt;
    if (gathers) {
      tables.push_back(*matrix);
      return std::nullopt;
    }
    const auto table = std::ranges::find_if(tables, [&](const Tensor& other) {
      return AreTransposes(other, *matrix);
    });
    if (table == tables.end()) return std::nullopt;
    Builder& builder = site.copy.builder();
    Values operands = site.operands;
    operands[1] = ViewOf(builder.Transpose(builder.Constant(*table), {1, 0}),
                         operands[1], builder);
    return Values{builder.Add(site.operation, operands)};
  });
}

absl::StatusOr<GraphPtr> NarrowWeights(const Graph& graph) {
  absl::flat_hash_map<std::pair<const std::byte*, Dims>, std::optional<Tensor>>
      narrowed;
  return Rewrite(graph, [&](const Site& site) -> std::optional<Values> {
    const std::optional<size_t> index = NarrowableOperand(site.node);
    if (!index) return std::nullopt;
    const Value view = site.node.operands[*index];
    const Tensor* wide = ConstantUnder(view);
    bool is_scales = false;
    if (wide == nullptr || wide->shape().type != kF32 || SplatOf(view) ||
        !MayBeNarrowed(SkipViews(view), site.copy.uses(), is_scales) ||
        !(is_scales || wide->shape().num_elements() >= kMinNarrowedWeights)) {
      return std::nullopt;
    }
    const auto [known, is_new] =
        narrowed.try_emplace({wide->data(), wide->shape().dims});
    if (is_new) known->second = AsHalves(*wide);
    if (!known->second) return std::nullopt;
    Builder& builder = site.copy.builder();
    Values operands = site.operands;
    operands[*index] = ViewOf(builder.Constant(*known->second), view, builder);
    return Values{builder.Convert(builder.Add(site.operation, operands), kF32)};
  });
}

}  // namespace thunkrt
