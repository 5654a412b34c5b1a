#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

namespace thunkrt {
namespace {

using enum ScalarOp;

// Each piece repeats the work's operations, and must still fill vectors unless
// the whole is too small for that to matter.
constexpr size_t kMaxPieces = 4;
constexpr int64_t kMinPieceRun = 8;
constexpr int64_t kMaxTinyElements = 64;

bool IsWorthSplitting(Value whole) {
  const auto* concatenate = whole->As<op::Concatenate>();
  if (concatenate == nullptr || whole->operands.size() > kMaxPieces)
    return false;
  return Usually(whole->shape().num_elements() <= kMaxTinyElements) ||
         std::ranges::all_of(whole->operands, [&](Value piece) {
           return Usually(
               Product(
                   SizesView(piece->dims()).subspan(concatenate->dimension)) >=
               kMinPieceRun);
         });
}

// The dimension along which `value` is an array spread out with a zero between
// its elements, and `low` zeros before them.
std::optional<int64_t> SpreadDimension(Value value, int64_t low) {
  const auto* pad = value->As<op::Pad>();
  if (pad == nullptr || !IsSplatOf(value->operands[1], 0) ||
      value->operands[0]->shape().num_elements() == 0)
    return std::nullopt;
  std::optional<int64_t> dimension;
  for (int d = 0; d < value->rank(); ++d) {
    if (pad->interior[d] == 0 && pad->low[d] == 0 && pad->high[d] == 0)
      continue;
    if (dimension || pad->interior[d] != 1 || pad->low[d] != low ||
        (pad->high[d] != 0 && pad->high[d] != 1) ||
        !Always(value->operands[0]->dims()[d] > 0))
      return std::nullopt;
    dimension = d;
  }
  return dimension;
}

}  // namespace

std::optional<Values> RecognizeInterleaving(const Site& site) {
  if ((!site.node.Is(kAdd) && !site.node.Is(kOr)) ||
      site.node.rank() == kMaxRank)
    return std::nullopt;
  const std::optional<int64_t> d = SpreadDimension(site.operands[0], 0);
  if (!d || d != SpreadDimension(site.operands[1], 1)) return std::nullopt;
  Builder& builder = site.copy.builder();
  // Adding the zero is kept, since it turns -0 into +0.
  const ScalarOp op = site.node.As<op::Elementwise>()->op;
  const Value even = builder.Binary(op, site.operands[0]->operands[0], 0.0);
  const Value odd = builder.Binary(op, site.operands[1]->operands[0], 0.0);
  const Size pairs = odd->dims()[*d];
  Sizes dims = odd->dims();
  dims.insert(dims.begin() + *d + 1, 1);
  const Value paired = builder.Concatenate(
      {builder.Reshape(builder.SliceInDim(even, *d, 0, pairs), dims),
       builder.Reshape(odd, dims)},
      *d + 1);
  dims = odd->dims();
  dims[*d] *= 2;
  return Values{builder.Concatenate(
      {builder.Reshape(paired, dims),
       builder.SliceInDim(even, *d, pairs, even->dims()[*d])},
      *d)};
}

std::optional<Values> SplitAtConcatenation(const Site& site) {
  if (!site.node.Is<op::Elementwise>()) return std::nullopt;
  for (size_t i = 0; i < site.operands.size(); ++i) {
    // It pays only if the whole is then never made.
    const Value whole = site.operands[i];
    const Value old = site.node.operands[i];
    if (!IsWorthSplitting(whole)) continue;
    const Values& users = site.copy.uses().UsersOf(old);
    if (users.size() != site.copy.uses().NumUsers(old) ||
        users.size() > kMaxTinyElements ||
        !std::ranges::all_of(users, [](Value user) {
          return user->Is<op::Elementwise>() || user->Is<op::Slice>();
        })) {
      continue;
    }
    Builder& builder = site.copy.builder();
    const int64_t dimension = whole->As<op::Concatenate>()->dimension;
    Values pieces;
    Size start;
    for (Value piece : whole->operands) {
      const Size limit = start + piece->dims()[dimension];
      Values parts;
      for (Value operand : site.operands)
        parts.push_back(builder.SliceInDim(operand, dimension, start, limit));
      pieces.push_back(builder.Add(site.operation, parts));
      start = limit;
    }
    return Values{builder.Concatenate(pieces, dimension)};
  }
  return std::nullopt;
}

}  // namespace thunkrt
