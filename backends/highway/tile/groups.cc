#include "backends/highway/tile/groups.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <utility>

#include "backends/generated/speller.h"
#include "backends/generated/tile_kernel.h"

namespace thunkrt::tile {
namespace {

using enum ScalarOp;
using enum MachineOp;

// Bounds a kernel's code, and its stack.
constexpr int64_t kMostNodesInGroup = 384;
// Beside 64-bit values, vectors of 32-bit ones are half empty. That is cheaper
// than a step of their own, unless they take this many cycles.
constexpr float kCostlyCycles = 4;

// Nodes run in rounds, and in each round these kinds take turns.
enum Kind : uint8_t {
  kPlain,
  kColumns,
  kWideColumns,
  kTile,
  kWideTile,
  kNumKinds
};

class Grouper {
 public:
  Grouper(const Graph& graph, absl::Span<const NodeId> nodes,
          const LoopNest& nest)
      : graph_(graph),
        nest_(nest),
        nodes_(nodes.begin(), nodes.end()),
        turns_(graph.size(), -1),
        is_read_(graph.size()) {
    bool has_wide = false, has_costly = false;
    for (const NodeId id : nodes_) {
      const Node& node = graph[id];
      if (!CanJoin(node)) continue;
      has_wide |= IsWide(node);
      has_costly |= !IsWide(node) &&
                    (node.reduces || node.kernel.cycles >= kCostlyCycles);
    }
    parts_widths_ = has_wide && has_costly;
  }

  // Going backwards shows which values are read from memory.
  std::vector<Unit> Run() {
    for (const NodeId id : nodes_) turns_[id] = TurnOf(graph_[id]);
    std::ranges::stable_sort(nodes_, {}, [&](NodeId id) { return turns_[id]; });
    std::vector<Unit> units;
    for (auto end = nodes_.end(); end != nodes_.begin();) {
      auto begin = end - 1;
      while (begin != nodes_.begin() && end - begin < kMostNodesInGroup &&
             turns_[begin[-1]] == turns_[*begin]) {
        --begin;
      }
      const absl::Span<const NodeId> run(&*begin, end - begin);
      end = begin;
      if (std::shared_ptr<const Group> group = TryGroup(run)) {
        for (const NodeId input : group->inputs) is_read_[input] = true;
        units.push_back({.group = std::move(group)});
        continue;
      }
      for (auto id = run.rbegin(); id != run.rend(); ++id) {
        if (graph_[*id].op == kSplat && !is_read_[*id]) continue;
        for (const NodeId argument : graph_[*id].arguments)
          is_read_[argument] = true;
        units.push_back({*id});
      }
    }
    std::ranges::reverse(units);
    return units;
  }

 private:
  static bool IsWide(const Node& node) {
    return node.kernel.lanes * int64_t{sizeof(float)} < VectorBytes();
  }

  static bool CanJoin(const Node& node) {
    if (node.reduces) return generated::CanReduce(node);
    return (node.level() & kPerColumn) != 0 && !node.accumulates &&
           generated::HasVectorForm(node,
                                    VectorBytes() == generated::kWidestVector);
  }

  Kind KindOf(const Node& node) const {
    if (!CanJoin(node)) return kPlain;
    const bool is_apart = parts_widths_ && IsWide(node);
    if (node.working_level() == kFull || nest_.rows.size == 1)
      return is_apart ? kWideTile : kTile;
    return is_apart ? kWideColumns : kColumns;
  }

  // The first turn of its kind by which its arguments are there.
  int TurnOf(const Node& node) const {
    if (node.op == kStore)
      return std::numeric_limits<int>::max() / kNumKinds * kNumKinds;
    int turn = 0;
    for (const NodeId argument : node.arguments)
      turn = std::max(turn, turns_[argument]);
    return turn + (KindOf(node) + kNumKinds - turn % kNumKinds) % kNumKinds;
  }

  // A kernel repeats an element itself.
  NodeId SourceOf(NodeId id) const {
    const bool is_splat = graph_[id].op == kSplat && turns_[id] >= 0;
    return is_splat ? graph_[id].arguments[0] : id;
  }

  std::shared_ptr<const Group> TryGroup(absl::Span<const NodeId> run) const {
    const int kind = turns_[run.front()] % kNumKinds;
    if (kind == kPlain ||
        (run.size() == 1 && !generated::IsEager(nest_.settings))) {
      return nullptr;
    }
    const auto group = std::make_shared<Group>();
    group->level = kind >= kTile ? kFull : kPerColumn;
    Graph part;
    part.reserve(2 * run.size());
    std::map<NodeId, NodeId> renamed;
    const auto append = [&](NodeId id, Node node) {
      part.push_back(std::move(node));
      return renamed[id] = static_cast<NodeId>(part.size()) - 1;
    };
    const auto next_operand = [&] {
      return static_cast<int32_t>(group->inputs.size() + group->outputs.size());
    };
    for (const NodeId id : run) {
      Node node = graph_[id];
      for (NodeId& argument : node.arguments) {
        const NodeId source = SourceOf(argument);
        if (const auto known = renamed.find(source); known != renamed.end()) {
          argument = known->second;
        } else if (graph_[source].op == kConstant) {
          argument = append(source, graph_[source]);
        } else {
          argument = append(source, {.op = kInput,
                                     .width = graph_[source].width,
                                     .operand = next_operand(),
                                     .variation = graph_[source].variation});
          group->inputs.push_back(source);
        }
      }
      group->reduces |= node.reduces;
      group->cycles += node.kernel.cycles;
      append(id, std::move(node));
    }
    for (const NodeId id : run) {
      if (!is_read_[id]) continue;
      part.push_back({.op = kStore,
                      .width = graph_[id].width,
                      .arguments = {renamed[id]},
                      .operand = next_operand(),
                      .variation = graph_[id].variation});
      group->outputs.push_back(id);
    }
    group->code = generated::TileKernel(part);
    return group->code != nullptr ? group : nullptr;
  }

  const Graph& graph_;
  const LoopNest& nest_;
  std::vector<NodeId> nodes_;
  // These two are by node.
  std::vector<int> turns_;
  std::vector<bool> is_read_;
  bool parts_widths_ = false;
};

}  // namespace

std::vector<Unit> OneByOne(absl::Span<const NodeId> nodes) {
  std::vector<Unit> units;
  units.reserve(nodes.size());
  for (const NodeId id : nodes) units.push_back({id});
  return units;
}

std::vector<Unit> InGroups(const Graph& graph, absl::Span<const NodeId> nodes,
                           const LoopNest& nest) {
  return Grouper(graph, nodes, nest).Run();
}

}  // namespace thunkrt::tile
