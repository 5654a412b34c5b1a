// In grouped-query attention several heads share their keys and values, and an
// einsum folds those heads into the rows of each matmul. Spelling them as a
// batch instead, with the shared operand broadcast, lets attention be
// recognised.

#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

// [batch..., rows, n] with the rows split in two, and all but n then permuted.
struct Grouping {
  Sizes split;       // [batch..., outer rows, inner rows, n]
  Dims permutation;  // Of `split`.

  // True if `matrix` is what is split, and the permuted array has rows as its
  // last dimension but one.
  bool Fits(SizesView matrix) const {
    const int64_t rank = std::ssize(split);
    return rank == std::ssize(matrix) + 1 && rank >= 3 &&
           split.back() == matrix.back() &&
           matrix.first(rank - 3) == SizesView(split).first(rank - 3) &&
           permutation.back() == rank - 1 && permutation[rank - 2] >= rank - 3;
  }

  Sizes SplitWith(Size columns) const {
    Sizes dims = split;
    dims.back() = columns;
    return dims;
  }

  // `shared`, [batch..., k, n], as the right operand for the permuted rows.
  Value Spread(Value shared, Builder& builder) const {
    const int64_t rank = std::ssize(split);
    Sizes dims = Pick(split, permutation);
    std::copy(shared->dims().end() - 2, shared->dims().end(), dims.end() - 2);
    Dims dimensions = InversePermutation(permutation);
    dimensions.resize(rank - 3);
    dimensions.insert(dimensions.end(), {rank - 2, rank - 1});
    Dims order = Sequence(shared->rank());
    std::ranges::sort(order, {}, [&](int64_t d) { return dimensions[d]; });
    return builder.Broadcast(builder.Transpose(shared, order), dims,
                             Pick(dimensions, order));
  }
};

// True for a matmul of two operands that both have all its batches.
bool IsPlainMatmul(Value value) {
  return value->Is<op::Matmul>() && value->operands.size() == 2 &&
         value->shape().num_elements() != 0 &&
         std::ranges::all_of(value->operands, [&](Value operand) {
           return operand->rank() == value->rank() &&
                  std::equal(value->dims().begin(), value->dims().end() - 2,
                             operand->dims().begin());
         });
}

bool IsSoftmax(Value value) {
  return value->Is(ScalarOp::kDivide) && value->operands[0]->Is(ScalarOp::kExp);
}

// True if elementwise work leads from `value` to a row maximum, as from scores.
bool LeadsToSoftmax(Value value, const Uses& uses) {
  while (uses.OnlyUserOf(value) != nullptr &&
         uses.OnlyUserOf(value)->Is<op::Elementwise>())
    value = uses.OnlyUserOf(value);
  return std::ranges::any_of(uses.UsersOf(value), [&](Value user) {
    const auto* reduce = user->As<op::Reduce>();
    return reduce != nullptr && reduce->dimensions == Dims{value->rank() - 1} &&
           reduce->combiner.AsBinaryOp() == ScalarOp::kMaximum;
  });
}

}  // namespace

std::optional<Values> UngroupScores(const Site& site) {
  const auto* transpose = site.node.As<op::Transpose>();
  if (transpose == nullptr) return std::nullopt;
  const Uses& uses = site.copy.uses();
  const Value scaled = site.node.operands[0];
  const bool has_scale =
      (scaled->Is(ScalarOp::kMultiply) || scaled->Is(ScalarOp::kDivide)) &&
      SplatOf(scaled->operands[1]);
  const Value split = has_scale ? scaled->operands[0] : scaled;
  const bool is_split = split->Is<op::Reshape>();
  const Value product = is_split ? split->operands[0] : split;
  Grouping grouping{split->dims(), transpose->permutation};
  if (!is_split) {  // With one query, the rows are just the group's heads.
    const int rank = split->rank();
    if (rank < 3 || rank == kMaxRank ||
        grouping.permutation[rank - 2] == rank - 2 ||
        grouping.permutation.back() != rank - 1)
      return std::nullopt;
    grouping.split.insert(grouping.split.end() - 1, 1);
    grouping.permutation.push_back(rank);
  }
  if (!IsPlainMatmul(product) || !grouping.Fits(product->dims()) ||
      !uses.HasOneUser(scaled) || !uses.HasOneUser(split) ||
      !uses.HasOneUser(product) || !LeadsToSoftmax(&site.node, uses)) {
    return std::nullopt;
  }
  Builder& builder = site.copy.builder();
  const Value queries = site.copy[product->operands[0]];
  const Value rows = builder.Transpose(
      builder.Reshape(queries, grouping.SplitWith(queries->dims().back())),
      grouping.permutation);
  const Value scores = builder.Add(
      product->operation,
      {rows, grouping.Spread(site.copy[product->operands[1]], builder)});
  const Value result =
      has_scale
          ? builder.Binary(scaled->As<op::Elementwise>()->op, scores,
                           builder.Constant(*SplatOf(scaled->operands[1])))
          : scores;
  return Values{builder.Reshape(result, site.node.dims())};
}

std::optional<Values> UngroupMixing(const Site& site) {
  // values^T [batch..., e, n] times the softmax as [batch..., n, rows].
  if (!IsPlainMatmul(&site.node)) return std::nullopt;
  const Value merged = site.node.operands[1];
  const Value transposed =
      merged->Is<op::Reshape>() ? merged->operands[0] : merged;
  if (!transposed->Is<op::Transpose>() || !IsSoftmax(transposed->operands[0]))
    return std::nullopt;
  const Value weights = transposed->operands[0];
  Dims order = transposed->As<op::Transpose>()->permutation;
  Sizes dims = weights->dims();
  if (transposed ==
      merged) {  // With one query, the rows are just the group's heads.
    const int64_t last = weights->rank() - 1;
    if (last < 2 || order[last - 1] != last || order.back() == last - 1)
      return std::nullopt;
    order[last - 1] = last + 1;
    order.push_back(last);
    dims.insert(dims.end() - 1, 1);
  }
  const int rank = static_cast<int>(dims.size());
  if (rank != merged->rank() + 1 || rank > kMaxRank) return std::nullopt;

  // From [batch..., n, outer rows, inner rows] to n last.
  Dims n_last = Sequence(rank);
  std::rotate(n_last.end() - 3, n_last.end() - 2, n_last.end());

  const Dims to_split = Pick(order, n_last);
  const Grouping grouping{Pick(dims, to_split), InversePermutation(to_split)};
  const Dims swap = MatrixTransposition(merged->rank());
  if (!grouping.Fits(Pick(merged->dims(), swap))) return std::nullopt;

  Builder& builder = site.copy.builder();
  const Value values =
      grouping.Spread(builder.Transpose(site.operands[0], swap), builder);
  const Value mixed = builder.Add(
      site.operation, {builder.Reshape(site.copy[weights], dims), values});
  return Values{
      builder.Reshape(builder.Transpose(mixed, order), site.node.dims())};
}

}  // namespace thunkrt
