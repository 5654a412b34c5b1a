// Spells every kind of fork with the one test that op::TreeEnsemble has.

#include "compiler/onnx/operators/ml/ensemble.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/onnx/emitter.h"

namespace thunkrt::onnx_import {
namespace {

using Mode = Ensemble::Mode;
using Link = Ensemble::Link;
using Node = op::TreeNode<int64_t>;

// What a node costs against max_folding_work. Trees may share forks, so a small
// model can stand for many nodes.
constexpr int64_t kWorkPerNode = 16;

// Writes the trees one after another, each leaf of each to a row of its own.
class TreeWriter {
 public:
  TreeWriter(const Ensemble& ensemble, Array x) : ensemble_(ensemble), x_(x) {}

  void AddTree(Link root) {
    const int64_t first = std::ssize(nodes);
    written_.clear();
    const int64_t top = Write(root);
    if (top < 0) AddTest({}, NAN, top, top);  // A tree needs a node.
    // Children were written first.
    std::reverse(nodes.begin() + first, nodes.end());
    for (Node& node : absl::MakeSpan(nodes).subspan(first)) {
      for (int64_t& next : node.next) {
        if (next >= 0) next = std::ssize(nodes) - 1 - (next - first);
      }
    }
    first_rows.push_back(std::ssize(leaf_of_row));
  }

  std::vector<Node> nodes;
  Dims leaf_of_row;
  Dims first_rows = {0};  // Of each tree, and then the number of rows.

 private:
  Emitter& emitter() const { return x_.emitter(); }

  // Without recursion, since a tree may be as deep as it is large.
  int64_t Write(Link root) {
    absl::flat_hash_set<Link> open;
    std::vector<Link> pending = {root};
    while (!pending.empty()) {
      const Link link = pending.back();
      if (!emitter().status().ok()) return -1;
      if (written_.contains(link)) {
        pending.pop_back();
      } else if (link < 0) {
        written_[link] = ~std::ssize(leaf_of_row);
        leaf_of_row.push_back(~link);
      } else if (const auto& fork = ensemble_.forks[link];
                 open.insert(link).second) {
        for (const Link child : {fork.if_false, fork.if_true}) {
          if (open.contains(child)) emitter().Invalid("a tree has a cycle");
          pending.push_back(child);
        }
      } else {
        const int64_t node = AddFork(fork, written_.at(fork.if_false),
                                     written_.at(fork.if_true));
        written_[link] = node;
        open.erase(link);
        emitter().CheckWork(std::ssize(nodes) * kWorkPerNode);
      }
    }
    return written_.at(root);
  }

  int64_t AddFork(const Ensemble::Fork& fork, int64_t no, int64_t yes) {
    if (fork.feature < 0 || Never(x_.dim(1) > fork.feature) ||
        fork.feature > INT32_MAX) {
      emitter().Invalid("a tree tests feature ", fork.feature, " of ",
                        x_.shape().ToString());
    }
    const int64_t for_nan = fork.is_true_for_nan ? Node::kTrueForNan : 0;
    const Node test = {.feature = fork.feature, .flags = for_nan};
    const Node opposite = {.feature = fork.feature,
                           .flags = for_nan ^ Node::kTrueForNan};
    switch (fork.mode) {
      case Mode::kEqual:
        return AddMembership(test, {fork.value}, no, yes);
      case Mode::kNotEqual:  // NaN is unequal to everything.
        return AddMembership({.feature = fork.feature}, {fork.value}, yes, no);
      case Mode::kMember:
        return AddMembership(test, fork.members, no, yes);
      case Mode::kAtLeast:
        return AddTest(OrEqual(test), fork.value, no, yes);
      case Mode::kAtMost:
      case Mode::kLess:
        if (std::isnan(fork.value)) break;
        return AddTest(fork.mode == Mode::kLess ? OrEqual(opposite) : opposite,
                       fork.value, yes, no);
      case Mode::kGreater:
        break;
    }
    return AddTest(test, fork.value, no, yes);
  }

  int64_t AddMembership(const Node& test, std::vector<double> members,
                        int64_t no, int64_t yes) {
    std::erase_if(members, [](double member) { return std::isnan(member); });
    if (members.empty()) return AddTest(test, NAN, no, yes);
    std::ranges::sort(members);
    return AddSearch(test, members, no, yes);
  }

  int64_t AddSearch(const Node& test, absl::Span<const double> members,
                    int64_t no, int64_t yes) {
    const size_t half = members.size() / 2;
    if (half == 0) {
      const int64_t at_least =
          AddTest({.feature = test.feature}, members[0], yes, no);
      return AddTest(OrEqual(test), members[0], no, at_least);
    }
    const int64_t lower = AddSearch(test, members.first(half), no, yes);
    const int64_t upper = AddSearch(test, members.subspan(half), no, yes);
    return AddTest(OrEqual(test), members[half], lower, upper);
  }

  static Node OrEqual(Node test) {
    test.flags |= Node::kOrEqual;
    return test;
  }

  int64_t AddTest(Node test, double threshold, int64_t no, int64_t yes) {
    test.threshold =
        x_.type() == kF64
            ? std::bit_cast<int64_t>(threshold)
            : std::bit_cast<int32_t>(static_cast<float>(threshold));
    test.next[0] = no;
    test.next[1] = yes;
    nodes.push_back(test);
    return std::ssize(nodes) - 1;
  }

  const Ensemble& ensemble_;
  const Array x_;
  absl::flat_hash_map<Link, int64_t>
      written_;  // In this tree, as in Node::next.
};

absl::StatusOr<Tensor> NodeTable(const std::vector<Node>& nodes, bool is_wide) {
  const Shape shape{is_wide ? kS64 : kS32,
                    {std::ssize(nodes), op::kTreeNodeColumns}};
  if (is_wide) return Tensor::CopyOf(shape, nodes.data());
  std::vector<int32_t> narrow;
  narrow.reserve(shape.num_elements());
  for (const auto& [feature, threshold, flags, next] : nodes) {
    for (const int64_t field : {feature, threshold, flags, next[0], next[1]})
      narrow.push_back(static_cast<int32_t>(field));
  }
  return Tensor::CopyOf(shape, narrow.data());
}

// Each tree's leaves cover `width` targets from its start.
struct Windows {
  std::vector<double> starts;
  int64_t width = 1;
};

Windows FindWindows(const Ensemble& ensemble, const TreeWriter& trees,
                    Emitter& emitter) {
  Windows windows;
  int64_t work = 0;
  for (size_t tree = 0; tree < ensemble.roots.size() && emitter.ok(); ++tree) {
    int64_t first = ensemble.targets, last = 0;
    for (int64_t row = trees.first_rows[tree]; row < trees.first_rows[tree + 1];
         ++row) {
      for (const auto& [target, value] :
           ensemble.leaves[trees.leaf_of_row[row]]) {
        if (target < 0 || target >= ensemble.targets) {
          emitter.Invalid("a leaf is for class or target ", target, " of ",
                          ensemble.targets);
          return {};
        }
        first = std::min(first, target);
        last = std::max(last, target);
        ++work;
      }
    }
    emitter.CheckWork(work);
    windows.starts.push_back(first);
    windows.width = std::max(windows.width, last - first + 1);
  }
  for (double& start : windows.starts)
    start = std::min<double>(start, ensemble.targets - windows.width);
  return windows;
}

struct LeafTables {
  std::vector<double> values;
  std::vector<double> has_weight;  // 0 or 1.
  // The targets for which some tree has a weight in every leaf.
  absl::flat_hash_set<int64_t> always_scored;
};

LeafTables FillLeaves(const Ensemble& ensemble, const TreeWriter& trees,
                      const Windows& windows, const op::TreeEnsemble& op) {
  const size_t size = trees.leaf_of_row.size() * windows.width;
  LeafTables tables{std::vector(size, op.Identity()), std::vector(size, 0.0)};
  for (size_t tree = 0; tree < ensemble.roots.size(); ++tree) {
    const int64_t begin = trees.first_rows[tree];
    const int64_t end = trees.first_rows[tree + 1];
    Dims leaves_with(windows.width, 0);
    for (int64_t row = begin; row < end; ++row) {
      for (const auto& [target, value] :
           ensemble.leaves[trees.leaf_of_row[row]]) {
        const auto column = target - static_cast<int64_t>(windows.starts[tree]);
        const int64_t at = row * windows.width + column;
        tables.values[at] = op.Combined(tables.values[at], value);
        if (std::exchange(tables.has_weight[at], 1) == 0 &&
            ++leaves_with[column] == end - begin) {
          tables.always_scored.insert(target);
        }
      }
    }
  }
  return tables;
}

}  // namespace

Totals RunEnsemble(const Ensemble& ensemble, Array x,
                   op::TreeEnsemble::Combine combine) {
  Emitter& emitter = x.emitter();
  if (ensemble.roots.empty()) emitter.Invalid("it has no trees");
  TreeWriter trees(ensemble, x);
  for (const Link root : ensemble.roots) trees.AddTree(root);
  const Windows windows = FindWindows(ensemble, trees, emitter);
  const int64_t rows = std::ssize(trees.leaf_of_row);
  emitter.CheckWork(rows * windows.width);
  if (!emitter.ok()) return {x};

  const Array nodes =
      emitter.Constant(NodeTable(trees.nodes, x.type() == kF64));
  const Array starts = emitter.Vector(kS32, windows.starts);
  const auto run = [&](const op::TreeEnsemble& op,
                       const std::vector<double>& leaves) {
    const Array table =
        emitter.Vector(x.type(), leaves).Reshape({rows, windows.width});
    return emitter.Add(op, {x, nodes, table, starts});
  };
  const op::TreeEnsemble op{ensemble.targets, combine};
  const LeafTables tables = FillLeaves(ensemble, trees, windows, op);
  Totals totals{run(op, tables.values)};
  if (std::ssize(tables.always_scored) < ensemble.targets)
    totals.is_scored = run({ensemble.targets}, tables.has_weight) > 0;
  return totals;
}

}  // namespace thunkrt::onnx_import
