#ifndef THUNKRT_BACKENDS_HIGHWAY_TREES_FOREST_H_
#define THUNKRT_BACKENDS_HIGHWAY_TREES_FOREST_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/status/status.h"
#include "program/operations/trees.h"
#include "runtime/scratch_layout.h"

// The nodes of an op::TreeEnsemble, packed so that every test is
// `key > threshold` on unsigned integers. A feature's key has its order, and is
// 0 for NaN. A test that NaN passes is turned round, and reads the negated key.

namespace thunkrt {

// Keys are kept by column, for this many rows at a time: four of the widest
// vectors, which hide the latency of a sweep.
inline constexpr int64_t kTreeTileRows = 64;

// `Key` is as wide as the float that it stands for.
template <typename Key>
struct KeyFormat {
  using Float = std::conditional_t<sizeof(Key) == 4, float, double>;
  static constexpr Key kZero = Key{1} << (8 * sizeof(Key) - 1);
  static constexpr Key kInfinityBits =
      kZero - (Key{1} << (std::numeric_limits<Float>::digits - 1));

  static Key KeyOf(Key bits) {
    const Key magnitude = bits & ~kZero;
    const Key key = bits == magnitude ? kZero + magnitude : kZero - magnitude;
    return magnitude > kInfinityBits ? 0 : key;
  }
};

// Column 0 is no feature's: its keys are 0, and pass no test.
struct KeyColumn {
  int64_t feature = 0;
  bool is_negated = false;
};

// For walks, which follow one path. Siblings are interleaved, so a node is the
// position of its threshold among words, and its sibling's is the next. A leaf
// tests column 0, is its own child, and has its number for a threshold.
struct WalkWords {
  static constexpr int kColumn = 2;  // Times kTreeTileRows.
  static constexpr int kChild = 4;   // The one taken if the test fails.
  static constexpr int kPerPair = 6;
};

// For sweeps, which try every node, parents first, on vectors of rows. Each row
// holds the leaf that it will reach if it passes no more tests.
template <typename Key>
struct SweepNode {
  Key threshold = 0;
  Key column = 0;  // Times kTreeTileRows.
  Key from = 0;    // The leaf of the rows that are at this node.
  Key to = 0;      // The leaf of those that pass.
};

// A tree that is bushier than this is quicker to walk, with any vectors.
inline constexpr int kMostSweptNodesPerLevel = 20;

struct PackedTree {
  uint32_t root = 0;
  int32_t depth = 0;
  // Its SweepNodes. It has none if it is bushy, or shares children.
  int32_t first_node = 0;
  int32_t num_nodes = 0;
};

template <typename Key>
struct Forest {
  absl::Span<const KeyColumn> columns;
  absl::Span<const PackedTree> trees;
  const Key* words = nullptr;
  const SweepNode<Key>* nodes = nullptr;
};

template <typename Key>
class ForestLayout {
 public:
  ForestLayout(int64_t num_nodes, const op::TreeBounds& bounds);

  int64_t bytes() const { return layout_.bytes(); }
  // Checks the nodes, so that what is packed can be trusted.
  absl::Status Pack(const std::byte* source, std::byte* packed) const;
  Forest<Key> View(const std::byte* packed) const;

 private:
  int64_t num_nodes_;
  op::TreeBounds bounds_;
  ScratchLayout layout_;
  ScratchArray<int64_t> num_columns_;
  ScratchArray<KeyColumn> columns_;
  ScratchArray<PackedTree> trees_;
  ScratchArray<Key> words_;
  ScratchArray<SweepNode<Key>> nodes_;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_TREES_FOREST_H_
