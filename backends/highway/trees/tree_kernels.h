#ifndef THUNKRT_BACKENDS_HIGHWAY_TREES_TREE_KERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_TREES_TREE_KERNELS_H_

#include <cstdint>

#include "backends/highway/trees/forest.h"

namespace thunkrt {

// Adding a leaf may add zeros to the totals after it, up to a multiple of this.
inline constexpr int64_t kLeafLanes = 8;

template <typename Key>
struct TreeKernels {
  using Float = typename KeyFormat<Key>::Float;

  // Fills a tile with the keys of `rows` rows of `x`.
  void (*make_keys)(absl::Span<const KeyColumn> columns, const Float* x,
                    int64_t features, int64_t rows, Key* tile);
  // Finds a leaf for each row of a tile.
  void (*sweep)(absl::Span<const SweepNode<Key>> nodes, const Key* tile,
                Key* leaves);
  // Adds row `leaves[i]` of `values` at `totals + offsets[i]`, in order.
  void (*add_leaves)(const Float* values, int64_t width, const Key* leaves,
                     const int64_t* offsets, int64_t count, Float* totals);
  // Up to so many nodes for each level, a sweep is quicker than a walk.
  int64_t swept_nodes_per_level;
};

template <typename Key>
TreeKernels<Key> FindTreeKernels();

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_TREES_TREE_KERNELS_H_
