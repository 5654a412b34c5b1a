#ifndef THUNKRT_BACKENDS_HIGHWAY_TREES_WALKS_H_
#define THUNKRT_BACKENDS_HIGHWAY_TREES_WALKS_H_

#include <algorithm>
#include <cstdint>

#include "backends/highway/trees/forest.h"

// Finds leaves by following several paths in step, with no branch on a test.
// The code is scalar, since three gathers a step are no faster than its loads.

namespace thunkrt {

// More paths hide more of a step's latency, but wait for a deeper last one, and
// outgrow the registers.
inline constexpr int kWalkLanes = 8;

// Moves each lane down from `at`, and gives its leaf.
template <typename Key, typename KeyAt>
[[gnu::always_inline]] inline void WalkInStep(const Key* words, int depth,
                                              Key (&at)[kWalkLanes],
                                              KeyAt key_at, Key* leaves) {
  for (; depth > 0; --depth) {
    Key any_column = 0;
#pragma GCC unroll kWalkLanes
    for (int lane = 0; lane < kWalkLanes; ++lane) {
      const Key* node = words + at[lane];
      const Key column = node[WalkWords::kColumn];
      any_column |= column;
      at[lane] = node[WalkWords::kChild] + (*node < key_at(column, lane));
    }
    if (any_column == 0) break;
  }
#pragma GCC unroll kWalkLanes
  for (int lane = 0; lane < kWalkLanes; ++lane) leaves[lane] = words[at[lane]];
}

// One tree, for the first `rows` of a tile of keys, rounded up to the lanes.
template <typename Key>
void WalkRows(const Forest<Key>& forest, PackedTree tree, const Key* tile,
              int64_t rows, Key* leaves) {
  for (int64_t row = 0; row < rows; row += kWalkLanes) {
    Key at[kWalkLanes];
#pragma GCC unroll kWalkLanes
    for (Key& node : at) node = tree.root;
    const auto key_at = [keys = tile + row](size_t column, int lane) {
      return keys[column + lane];
    };
    WalkInStep(forest.words, tree.depth, at, key_at, leaves + row);
  }
}

// The kWalkLanes trees from `first`, for one row with a key for each column.
// Lanes past the last tree repeat it.
template <typename Key>
void WalkTrees(const Forest<Key>& forest, size_t first, const Key* keys,
               Key* leaves) {
  Key at[kWalkLanes];
  int depth = 0;
#pragma GCC unroll kWalkLanes
  for (int lane = 0; lane < kWalkLanes; ++lane) {
    const PackedTree& tree =
        forest.trees[std::min(first + lane, forest.trees.size() - 1)];
    at[lane] = tree.root;
    depth = std::max(depth, tree.depth);
  }
  const auto key_at = [keys](size_t column, int) {
    return keys[column / kTreeTileRows];
  };
  WalkInStep(forest.words, depth, at, key_at, leaves);
}

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_TREES_WALKS_H_
