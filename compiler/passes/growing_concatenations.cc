#include "compiler/passes/growing_concatenations.h"

#include <algorithm>
#include <map>
#include <optional>

#include "compiler/passes/patterns.h"
#include "compiler/passes/rewriter.h"

namespace thunkrt {
namespace {

// The array is first filled, which a shorter chain does not repay.
constexpr size_t kMinChain = 4;
// Smaller ones stay in cache, and are better fused with their users.
constexpr int64_t kMinElements = 1 << 14;

bool Extends(Value longer, Value shorter, const Uses& uses) {
  const Values& pieces = shorter->operands;
  // A later reader would have the array copied before its update.
  const auto is_earlier = [&](Value user) { return user->id < longer->id; };
  return *longer->As<op::Concatenate>() == *shorter->As<op::Concatenate>() &&
         longer->operands.size() > pieces.size() &&
         std::equal(pieces.begin(), pieces.end(), longer->operands.begin()) &&
         uses.UsersOf(shorter).size() == uses.NumUsers(shorter) &&
         std::ranges::all_of(uses.UsersOf(shorter), is_earlier);
}

// Whether dimension `d` of `piece` seems to be the channels of a convolution.
bool IsChannels(Value piece, int64_t d) {
  Value source = piece;
  while (source->Is<op::Elementwise>() || IsView(source->operation))
    source = source->operands[0];
  return source->Is<op::Convolution>() &&
         source->dims().back() == piece->dims()[d];
}

class Chain {
 public:
  void Offer(Value link, const Uses& uses) {
    if (links_.empty() || Extends(link, links_.back(), uses))
      links_.push_back(link);
  }

  bool Pays() const {
    return links_.size() >= kMinChain &&
           Usually(links_.back()->shape().num_elements() >= kMinElements);
  }

  // Links come in order.
  std::optional<Values> Apply(const Site& site) {
    if (next_ == links_.size() || links_[next_] != &site.node)
      return std::nullopt;
    Builder& builder = site.copy.builder();
    const int64_t d = site.node.As<op::Concatenate>()->dimension;
    const int rank = site.node.rank();
    const Value last = links_.back();
    // An updated array is row-major, and convolutions want their channels last.
    Dims order = Sequence(rank);
    if (IsChannels(last->operands.back(), d))
      std::rotate(order.begin() + d, order.begin() + d + 1, order.end());
    const Dims places = InversePermutation(order);
    if (next_ == 0) {
      op::Pad pad{Sizes(rank), Sizes(rank), Dims(rank)};
      pad.high[places[d]] = last->dims()[d] - site.node.dims()[d];
      const Value first = builder.Add(site.operation, site.operands);
      array_ = builder.Add(pad, {builder.Transpose(first, order),
                                 builder.Constant(first->type(), 0)});
    } else {
      const Value before = links_[next_ - 1];
      Size start = before->dims()[d];
      for (Value piece :
           ValuesView(site.operands).subspan(before->operands.size())) {
        Values operands = {array_, builder.Transpose(piece, order)};
        for (const int64_t i : order) {
          operands.push_back(
              builder.SizeValue(ElementType::kS64, i == d ? start : Size()));
        }
        array_ = builder.Add(op::DynamicUpdateSlice{}, operands);
        start += piece->dims()[d];
      }
    }
    ++next_;
    return Values{builder.Transpose(
        builder.SliceInDim(array_, places[d], 0, site.node.dims()[d]), places)};
  }

 private:
  Values links_;
  size_t next_ = 0;
  Value array_ = nullptr;
};

}  // namespace

absl::StatusOr<GraphPtr> GrowConcatenationsInPlace(GraphPtr graph) {
  const Uses uses(*graph);
  std::map<Value, Chain> chains;  // By their first piece.
  for (const Node& node : graph->nodes()) {
    const auto* concatenate = node.As<op::Concatenate>();
    if (concatenate != nullptr && uses.IsLive(&node) &&
        node.dims()[concatenate->dimension].is_fixed()) {
      chains[node.operands[0]].Offer(&node, uses);
    }
  }
  std::erase_if(chains, [](const auto& entry) { return !entry.second.Pays(); });
  if (chains.empty()) return graph;
  return Rewrite(*graph, [&](const Site& site) -> std::optional<Values> {
    if (!site.node.Is<op::Concatenate>()) return std::nullopt;
    const auto chain = chains.find(site.node.operands[0]);
    return chain == chains.end() ? std::nullopt : chain->second.Apply(site);
  });
}

}  // namespace thunkrt
