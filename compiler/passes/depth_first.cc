// A depthwise convolution does so little with each element that memory sets its
// pace, and that of the pointwise ones around it. Where the arrays between them
// are large, the whole block is computed for one band of rows after another, so
// that they exist only in cache. Neighbouring bands repeat a row or two.

#include "compiler/passes/depth_first.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <vector>

#include "compiler/passes/rewriter.h"

namespace thunkrt {
namespace {

// Two cores with the smallest L2 of today hold a band of this size, beside its
// neighbours in the chain. An array of up to twice that is left whole.
constexpr int64_t kBandBytes = 700 << 10;
constexpr int64_t kMaxWholeBytes = 2 * kBandBytes;
// More bands would make programs long, and more repeats cost what is saved.
constexpr int64_t kMaxBands = 32;
constexpr double kMaxRepeatedShare = 0.25;

struct Rows {
  int64_t begin = 0;
  int64_t end = 0;
};

struct ByPosition {
  bool operator()(Value a, Value b) const { return a->id < b->id; }
};
// Nodes that are computed together. Only the last is used outside.
using Block = std::set<Value, ByPosition>;
using Band = std::map<Value, Rows, ByPosition>;

int64_t BytesOf(Value value) {
  return value->shape().num_elements().fixed() * ByteWidth(value->type());
}

bool IsDepthwise(Value value) {
  const auto* convolution = value->As<op::Convolution>();
  return convolution != nullptr && convolution->groups > 1 &&
         value->operands[0]->dims().back() == convolution->groups;
}

// A band's window reads `read` rows of an input that has `size`, and padding.
WindowDimension WindowOfBand(WindowDimension window, Rows band, int64_t size,
                             Rows& read) {
  const int64_t begin = band.begin * window.stride - window.padding_low;
  const int64_t end = begin + (band.end - band.begin - 1) * window.stride +
                      (window.size - 1) * window.window_dilation + 1;
  read = {std::max<int64_t>(begin, 0), std::min(end, size)};
  window.padding_low = read.begin - begin;
  window.padding_high = end - read.end;
  return window;
}

class Bander {
 public:
  explicit Bander(const Graph& graph)
      : uses_(graph), axes_(graph.nodes().size(), -1) {
    for (const Node& node : graph.nodes()) axes_[node.id] = AxisOfRows(&node);
    std::vector<bool> taken(axes_.size());
    for (const Node& node : graph.nodes() | std::views::reverse) {
      if (taken[node.id] || axes_[node.id] < 0 || !uses_.IsLive(&node))
        continue;
      const Block block = BlockEndingAt(&node);
      for (Value member : block) taken[member->id] = true;
      if (std::ranges::any_of(block, IsDepthwise)) Plan(block);
    }
  }

  bool empty() const { return bands_.empty(); }

  std::optional<Values> Apply(const Site& site) const {
    const auto found = bands_.find(&site.node);
    if (found == bands_.end()) return std::nullopt;
    Values pieces;
    for (const Band& band : found->second)
      pieces.push_back(Compute(band, site.copy));
    return Values{site.copy.builder().Concatenate(pieces, axes_[site.node.id])};
  }

 private:
  // The dimension that is the rows of an image, if `value` can be computed a
  // few of them at a time. Otherwise -1.
  int64_t AxisOfRows(Value value) const {
    if (value->shapes.size() != 1 || !IsFixed(value)) return -1;
    if (const auto* convolution = value->As<op::Convolution>()) {
      if (convolution->window.size() != 2 || !IsFixed(value->operands[0]))
        return -1;
      const WindowDimension& w = convolution->window[0];
      // Each output then reads some of the input.
      const bool plain = w.base_dilation == 1 && w.window_dilation == 1 &&
                         std::max(w.padding_low, w.padding_high) < w.size;
      return plain ? 1 : -1;
    }
    const auto known = std::ranges::find_if(
        value->operands,
        [&](Value operand) { return axes_[operand->id] >= 0; });
    if (known == value->operands.end()) return -1;
    const int64_t axis = axes_[(*known)->id];
    if (value->Is<op::Elementwise>()) return axis;
    if (const auto* transpose = value->As<op::Transpose>())
      return InversePermutation(transpose->permutation)[axis];
    if (!value->Is<op::Reshape>()) return -1;
    const SizesView from = (*known)->dims(), to = value->dims();
    for (int64_t d = 0; d < value->rank(); ++d) {
      if (to[d] == from[axis] &&
          Product(to.first(d)) == Product(from.first(axis)))
        return d;
    }
    return -1;
  }

  static bool IsFixed(Value value) {
    return value->shape().num_elements().is_fixed() &&
           value->shape().num_elements() != 0;
  }

  // The operands that `value` reads by rows, and along which of their axes.
  template <typename Visit>
  void ForEachSource(Value value, const Visit& visit) const {
    if (value->Is<op::Convolution>()) return visit(0, 1);
    if (!value->Is<op::Elementwise>())
      return visit(0, axes_[value->operands[0]->id]);
    for (size_t i = 0; i < value->operands.size(); ++i) {
      if (value->operands[i]->rank() > 0) visit(i, axes_[value->id]);
    }
  }

  Block BlockEndingAt(Value last) const {
    Block block;
    // Latest first, so that all of a node's users have been decided.
    for (Block waiting = {last}; !waiting.empty();) {
      const Value value = waiting.extract(std::prev(waiting.end())).value();
      if (value != last && !BelongsTo(block, value)) continue;
      block.insert(value);
      ForEachSource(value, [&](size_t i, int64_t) {
        waiting.insert(value->operands[i]);
      });
    }
    return block;
  }

  bool BelongsTo(const Block& block, Value value) const {
    const Values& users = uses_.UsersOf(value);
    if (axes_[value->id] < 0 || users.size() != uses_.NumUsers(value))
      return false;
    return std::ranges::all_of(users, [&](Value user) {
      if (!block.contains(user)) return false;
      if (user->Is<op::Convolution>()) {
        return user->operands[1] != value && axes_[value->id] == 1 &&
               BytesOf(value) > kMaxWholeBytes;
      }
      return !user->Is<op::Elementwise>() ||
             axes_[user->id] == axes_[value->id];
    });
  }

  int64_t HeightOf(Value value) const {
    return value->dims()[axes_[value->id]].fixed();
  }

  // Of its first operand, if `value` is a convolution; or else of them all.
  static Rows RowsRead(Value value, Rows rows) {
    if (const auto* convolution = value->As<op::Convolution>()) {
      WindowOfBand(convolution->window[0], rows,
                   value->operands[0]->dims()[1].fixed(), rows);
    }
    return rows;
  }

  void Plan(const Block& block) {
    int64_t largest = 0;  // Of the arrays between its convolutions.
    Block convolved;
    for (Value value : block) {
      const bool follows = std::ranges::any_of(
          value->operands, [&](Value x) { return convolved.contains(x); });
      const bool convolves = value->Is<op::Convolution>();
      if (follows || convolves) convolved.insert(value);
      if (follows && convolves)
        largest = std::max(largest, BytesOf(value->operands[0]));
    }
    const Value last = *block.rbegin();
    const int64_t height = HeightOf(last);
    const int64_t count = CeilDiv(largest, kBandBytes);
    if (count < 2 || count > std::min(kMaxBands, height)) return;
    std::vector<Band> bands(count);
    double whole = 0, banded = 0;
    for (int64_t i = 0; i < count; ++i) {
      Band& band = bands[i];
      band[last] = {height * i / count, height * (i + 1) / count};
      for (Value value : block | std::views::reverse) {
        const Rows rows = band.at(value), read = RowsRead(value, rows);
        ForEachSource(value, [&](size_t operand, int64_t) {
          if (!block.contains(value->operands[operand])) return;
          Rows& all =
              band.try_emplace(value->operands[operand], read).first->second;
          all = {std::min(all.begin, read.begin), std::max(all.end, read.end)};
        });
        const auto* convolution = value->As<op::Convolution>();
        if (convolution == nullptr) continue;
        const double work = 1.0 * value->shape().num_elements().fixed() *
                            value->operands[1]->shape().num_elements().fixed() /
                            value->dims().back().fixed();
        whole += work / count;
        banded += work * (rows.end - rows.begin) / HeightOf(value);
      }
    }
    if (banded <= whole * (1 + kMaxRepeatedShare))
      bands_[last] = std::move(bands);
  }

  Value Compute(const Band& band, GraphCopy& copy) const {
    Builder& builder = copy.builder();
    std::map<Value, Value, ByPosition> made;
    for (const auto& [value, rows] : band) {
      const Rows read = RowsRead(value, rows);
      Values operands;
      for (Value operand : value->operands) operands.push_back(copy[operand]);
      ForEachSource(value, [&](size_t i, int64_t axis) {
        const Value source = value->operands[i];
        const bool inside = band.contains(source);
        const int64_t first = inside ? band.at(source).begin : 0;
        operands[i] =
            builder.SliceInDim(inside ? made.at(source) : operands[i], axis,
                               read.begin - first, read.end - first);
      });
      Operation operation = value->operation;
      if (auto* reshape = std::get_if<op::Reshape>(&operation))
        reshape->dims[axes_[value->id]] = rows.end - rows.begin;
      if (auto* convolution = std::get_if<op::Convolution>(&operation)) {
        Rows unused;
        convolution->window[0] =
            WindowOfBand(convolution->window[0], rows,
                         value->operands[0]->dims()[1].fixed(), unused);
      }
      builder.set_origin({.source = value->origin.source});
      made[value] = builder.Add(std::move(operation), operands);
    }
    return made.rbegin()->second;
  }

  const Uses uses_;
  Dims axes_;                                 // For each node, its AxisOfRows.
  std::map<Value, std::vector<Band>> bands_;  // By a block's last node.
};

}  // namespace

absl::StatusOr<GraphPtr> GoDepthFirst(GraphPtr graph) {
  if (std::ranges::none_of(graph->nodes(), [](const Node& node) {
        return IsDepthwise(&node);
      })) {
    return graph;
  }
  const Bander bander(*graph);
  if (bander.empty()) return graph;
  return Rewrite(*graph, [&](const Site& site) { return bander.Apply(site); });
}

}  // namespace thunkrt
