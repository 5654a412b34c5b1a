// Rewrites a graph into fewer steps. Each step saved is a store and a load
// saved.

#include <iterator>
#include <utility>

#include "backends/highway/tile/graph.h"

namespace thunkrt::tile {
namespace {

using enum ScalarOp;
using enum MachineOp;

// Sets of argument positions.
constexpr int kFirst = 1;
constexpr int kSecond = 2;
constexpr int kThird = 4;
constexpr int kEither = kFirst | kSecond;

// `merged` takes the inner operation's arguments, then the outer's other ones.
struct Pattern {
  Opcode outer;
  Opcode inner;
  int positions;
  Opcode merged;
  // kMayFuse if it does not round a product before it adds.
  Rounding needs = Rounding::kSeparate;
};

constexpr Pattern kPatterns[] = {
    {kAdd, kMultiply, kEither, kMulAdd, Rounding::kMayFuse},
    {kAdd, kSubMul, kEither, kSubMulAdd, Rounding::kMayFuse},
    {kAdd, kMultiply, kEither, kProductAdd},
    {kAdd, kAdd, kEither, kAddAdd},
    {kMulAdd, kMultiply, kThird, kMulAddProduct, Rounding::kMayFuse},
    {kSubtract, kMultiply, kFirst, kMulSub, Rounding::kMayFuse},
    {kSubtract, kMultiply, kSecond, kNegMulAdd, Rounding::kMayFuse},
    {kMultiply, kMulAdd, kEither, kMulAddMul},
    {kMultiply, kMulSub, kEither, kMulSubMul},
    {kMultiply, kSqrt, kEither, kSqrtMul},
    {kAdd, kSqrt, kEither, kSqrtAdd},
    {kDivide, kMultiply, kFirst, kMulDiv},
    {kDivide, kMulAdd, kFirst, kMulAddDiv},
    {kSubtract, kDivide, kFirst, kDivSub},
    {kDivide, kDivSub, kFirst, kDivSubDiv},
    {kMultiply, kSubtract, kEither, kSubMul},
    {kMultiply, kAdd, kEither, kAddMul},
    {kMultiply, kMultiply, kEither, kMulMul},
    {kAtLeast, kAdd, kFirst, kAddAtLeast},
    {kAtLeast, kMulAdd, kFirst, kMulAddAtLeast},
    {kAtMost, kAtLeast, kFirst, kClamp},
    {kSelect, kEqual, kFirst, kSelectEqual},
    {kSelect, kLess, kFirst, kSelectLess},
    {kSelect, kLessEqual, kFirst, kSelectLessEqual},
    {kOr, kShiftLeftInRange, kEither, kShiftLeftOr},
    {kShiftLeftOr, kShiftRightLogicalInRange, kThird, kShiftsOr},
    {kXor, kRotateLeft, kEither, kRotateLeftXor},
    {kExp, kMultiply, kFirst, kExpOfProduct},
    {kErf, kMultiply, kFirst, kErfOfProduct},
    {kErf, kDivide, kFirst, kErfOfQuotient},
    {kMultiply, kLogistic, kEither, kLogisticMul},
    {kExp, kSubtract, kFirst, kExpOfDifference},
    {kRowSum, kMultiply, kFirst, kRowSumOfProducts, Rounding::kMayFuse},
};

// Stores count as used, and uses by unused nodes do not count.
std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.size(), 0);
  for (NodeId id = static_cast<NodeId>(graph.size()) - 1; id >= 0; --id) {
    if (graph[id].op == kStore) uses[id] = 1;
    if (uses[id] == 0) continue;
    for (const NodeId argument : graph[id].arguments) ++uses[argument];
  }
  return uses;
}

bool MergeOnce(Node& node, const Graph& graph, const std::vector<int>& uses,
               const LoopNest& nest) {
  for (const Pattern& pattern : kPatterns) {
    if (pattern.outer != node.op ||
        (pattern.needs == Rounding::kMayFuse &&
         nest.settings.rounding == Rounding::kSeparate)) {
      continue;
    }
    for (int i = 0; i < std::ssize(node.arguments); ++i) {
      const Node& inner = graph[node.arguments[i]];
      if ((pattern.positions >> i & 1) == 0 || inner.op != pattern.inner ||
          inner.accumulates || uses[node.arguments[i]] != 1 ||
          (inner.type != node.type && node.op != kSelect) ||
          (inner.variation != node.variation && !node.reduces)) {
        continue;
      }
      const Kernel kernel =
          node.reduces ? FindReductionKernel(pattern.merged, inner.type,
                                             nest.kept_level())
                       : FindKernel(pattern.merged, inner.type);
      if (!kernel) continue;
      node.op = pattern.merged;
      node.type = inner.type;
      node.kernel = kernel;
      node.arguments.erase(node.arguments.begin() + i);
      node.arguments.insert(node.arguments.begin(), inner.arguments.begin(),
                            inner.arguments.end());
      return true;
    }
  }
  return false;
}

void RecogniseRotation(Node& node, const Graph& graph) {
  if (node.op != kShiftsOr || node.arguments[0] != node.arguments[2]) return;
  const auto count = [&](int position) {
    return graph[node.arguments[position]].evaluation.term.constant.AsInt();
  };
  if (count(1) + count(3) != 32) return;
  node.op = kRotateLeft;
  node.kernel = FindKernel(kRotateLeft, node.type);
  node.arguments = {node.arguments[0], node.arguments[3]};
}

void AbsorbByteConversion(Node& node, const Graph& graph) {
  if (node.arguments.empty() || node.type != ElementType::kF32) return;
  const Node& first = graph[node.arguments[0]];
  if (first.op != kConvert || first.type != ElementType::kU8 ||
      first.evaluation.term.type != ElementType::kF32 ||
      first.level() != node.level())
    return;
  if (node.op == kDivide || node.op == kDivSubDiv) {
    const Node& divisor = graph[node.arguments[1]];
    if (divisor.op != kConstant ||
        divisor.evaluation.term.constant != Scalar::FromInt(node.type, 255))
      return;
  }
  if (const Kernel kernel = FindByteKernel(node.op)) {
    node.kernel = kernel;
    node.arguments[0] = first.arguments[0];
  }
}

// Whether the lanes of `user` run along an axis that `argument` lacks.
bool NeedsSplat(const Node& user, const Node& argument) {
  if (user.kernel.lanes == 0 || argument.op == kConstant) return false;
  const Level level = user.working_level();
  const Level axis = (level & kPerColumn) != 0 ? kPerColumn : level;
  return (argument.level() & axis) != axis;
}

Graph InRunningOrder(Graph graph) {
  const std::vector<int> uses = CountUses(graph);
  Graph scheduled;
  scheduled.reserve(graph.size());
  const auto append = [&](Node node) {
    scheduled.push_back(std::move(node));
    return static_cast<NodeId>(scheduled.size()) - 1;
  };
  std::vector<NodeId> renamed(graph.size(), -1);
  std::vector<NodeId> splats(graph.size(), -1);
  // An input that is stored as it is must be read before any store runs.
  for (const Node& node : graph) {
    if (node.op != kStore) continue;
    const NodeId source = node.arguments[0];
    if (graph[source].op == kInput && renamed[source] < 0)
      renamed[source] = append(graph[source]);
  }
  for (size_t id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    if (uses[id] == 0 || node.arguments.empty()) continue;
    for (NodeId& argument : node.arguments) {
      if (renamed[argument] < 0) renamed[argument] = append(graph[argument]);
      const Node& source = scheduled[renamed[argument]];
      const bool splat = NeedsSplat(node, source);
      if (splat && splats[argument] < 0) {
        splats[argument] = append({.op = kSplat,
                                   .width = source.width,
                                   .arguments = {renamed[argument]},
                                   .kernel = FindSplatKernel(source.width),
                                   .variation = source.variation,
                                   .pass = source.pass});
      }
      argument = splat ? splats[argument] : renamed[argument];
    }
    renamed[id] = append(std::move(node));
  }
  return scheduled;
}

}  // namespace

Graph Optimize(Graph graph, const LoopNest& nest) {
  const std::vector<int> uses = CountUses(graph);
  for (Node& node : graph) {
    while (!node.accumulates && MergeOnce(node, graph, uses, nest)) {
      RecogniseRotation(node, graph);
    }
  }
  for (Node& node : graph) AbsorbByteConversion(node, graph);
  return InRunningOrder(std::move(graph));
}

}  // namespace thunkrt::tile
