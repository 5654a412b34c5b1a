#include "backends/highway/trees/forest.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"

namespace thunkrt {
namespace {

// `key > threshold`, with `next` as in op::TreeNode.
template <typename Key>
struct KeyTest {
  Key threshold = 0;
  Key column = 0;  // Times kTreeTileRows.
  int64_t next[2] = {};
};

// Also lists the `columns` that the tests read, from 1 on.
template <typename Key, typename Node>
std::vector<KeyTest<Key>> TestsOf(absl::Span<const Node> nodes,
                                  KeyColumn* columns, int64_t& num_columns) {
  using Format = KeyFormat<Key>;
  absl::flat_hash_map<std::pair<int64_t, bool>, int64_t> numbers;
  std::vector<KeyTest<Key>> tests;
  tests.reserve(nodes.size());
  for (const Node& node : nodes) {
    Key threshold = Format::KeyOf(node.threshold);
    if (threshold == 0) {  // No number passes a test against NaN.
      threshold = Format::KeyOf(Format::kInfinityBits);
    } else if ((node.flags & Node::kOrEqual) != 0) {
      --threshold;
    }
    const bool negates = (node.flags & Node::kTrueForNan) != 0;
    const int64_t column =
        numbers.try_emplace({node.feature, negates}, numbers.size() + 1)
            .first->second;
    columns[column] = {node.feature, negates};
    // key <= threshold is -key > ~threshold.
    tests.push_back({negates ? ~threshold : threshold,
                     static_cast<Key>(column * kTreeTileRows),
                     {node.next[negates], node.next[!negates]}});
  }
  num_columns = std::ssize(numbers) + 1;
  return tests;
}

// Pair `node + tree + 1` holds a node's children, and the pair before those of
// a tree holds its root.
template <typename Key>
PackedTree PackWalk(const std::vector<KeyTest<Key>>& tests, int64_t tree,
                    int64_t begin, int64_t end, Key* words) {
  const auto children_of = [&](int64_t node) {
    return (node + tree + 1) * WalkWords::kPerPair;
  };
  const auto write = [&](int64_t at, int64_t next) {
    const bool is_leaf = next < 0;
    words[at] = is_leaf ? ~next : tests[next].threshold;
    words[at + WalkWords::kColumn] = is_leaf ? 0 : tests[next].column;
    words[at + WalkWords::kChild] = is_leaf ? at : children_of(next);
  };
  std::vector<int32_t> depths(end - begin, 1);
  for (int64_t node = end - 1; node >= begin; --node) {
    for (const int side : {0, 1}) {
      const int64_t next = tests[node].next[side];
      write(children_of(node) + side, next);
      if (next < 0) continue;
      int32_t& depth = depths[node - begin];
      depth = std::max(depth, depths[next - begin] + 1);
    }
  }
  const int64_t root = children_of(begin - 1);
  write(root, begin);
  return {static_cast<uint32_t>(root), depths[0]};
}

// False if anything is reached in two ways, since a leaf then does not say
// where a row is.
template <typename Key>
bool PackSweep(const std::vector<KeyTest<Key>>& tests, int64_t begin,
               int64_t end, SweepNode<Key>* nodes) {
  absl::flat_hash_set<int64_t> reached;
  reached.reserve(2 * (end - begin));
  const auto leaf_of = [&](int64_t next) {
    return next < 0 ? static_cast<Key>(~next) : nodes[next].from;
  };
  for (int64_t node = end - 1; node >= begin; --node) {
    const auto& [threshold, column, next] = tests[node];
    if (!reached.insert(next[0]).second || !reached.insert(next[1]).second)
      return false;
    nodes[node] = {threshold, column, leaf_of(next[0]), leaf_of(next[1])};
  }
  // Only the root has no parent.
  return std::ranges::count_if(reached, [](int64_t next) {
           return next >= 0;
         }) == end - begin - 1;
}

}  // namespace

template <typename Key>
ForestLayout<Key>::ForestLayout(int64_t num_nodes, const op::TreeBounds& bounds)
    : num_nodes_(num_nodes),
      bounds_(bounds),
      num_columns_(layout_.Add<int64_t>(1)),
      columns_(layout_.Add<KeyColumn>(
          1 + std::min(num_nodes, 2 * std::min(num_nodes, bounds.features)))),
      trees_(layout_.Add<PackedTree>(bounds.trees)),
      words_(
          layout_.Add<Key>((num_nodes + bounds.trees) * WalkWords::kPerPair)),
      nodes_(layout_.Add<SweepNode<Key>>(num_nodes)) {}

template <typename Key>
absl::Status ForestLayout<Key>::Pack(const std::byte* source,
                                     std::byte* packed) const {
  using Node = op::TreeNode<std::make_signed_t<Key>>;
  const absl::Span<const Node> nodes(reinterpret_cast<const Node*>(source),
                                     num_nodes_);
  ASSIGN_OR_RETURN(const Dims roots, op::FindTrees(nodes, bounds_));
  const std::vector<KeyTest<Key>> tests =
      TestsOf<Key>(nodes, columns_.In(packed), *num_columns_.In(packed));
  for (int64_t i = 0; i < bounds_.trees; ++i) {
    const int64_t begin = roots[i], end = roots[i + 1];
    PackedTree& tree = trees_.In(packed)[i];
    tree = PackWalk(tests, i, begin, end, words_.In(packed));
    if (end - begin <= int64_t{kMostSweptNodesPerLevel} * tree.depth &&
        PackSweep(tests, begin, end, nodes_.In(packed))) {
      tree.first_node = static_cast<int32_t>(begin);
      tree.num_nodes = static_cast<int32_t>(end - begin);
    }
  }
  return absl::OkStatus();
}

template <typename Key>
Forest<Key> ForestLayout<Key>::View(const std::byte* packed) const {
  auto* bytes = const_cast<std::byte*>(packed);
  return {{columns_.In(bytes), static_cast<size_t>(*num_columns_.In(bytes))},
          {trees_.In(bytes), static_cast<size_t>(bounds_.trees)},
          words_.In(bytes),
          nodes_.In(bytes)};
}

template class ForestLayout<uint32_t>;
template class ForestLayout<uint64_t>;

}  // namespace thunkrt
