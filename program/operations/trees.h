#ifndef THUNKRT_PROGRAM_OPERATIONS_TREES_H_
#define THUNKRT_PROGRAM_OPERATIONS_TREES_H_

#include <cstdint>
#include <string_view>

#include "program/operation.h"

namespace thunkrt::op {

// (x[rows, features], nodes[n, 5], leaves[m, width], s32 starts[trees]) ->
// y[rows, targets]. x, leaves and y are all f32 or all f64. `nodes` is a
// constant of signed integers as wide, whose rows are TreeNodes.
//
// Each row of x goes down each tree in turn, to a leaf. That is combined with
// the `width` elements of the row of y from the tree's start, which is moved as
// little as it takes to fit. y begins as the identity of `combine`.
struct TreeEnsemble {
  static constexpr Traits kTraits = {
      .name = "tree-ensemble", .tag = 27, .since = 2};
  enum class Combine : uint8_t { kSum, kMinimum, kMaximum };
  int64_t targets = 1;
  Combine combine = Combine::kSum;
  friend THUNKRT_FIELDS(TreeEnsemble, targets, combine);
  bool operator==(const TreeEnsemble&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs inputs, Inputs results);
  absl::Status Evaluate(In in, Out out) const;

  double Identity() const;
  // A leaf that is NaN changes no minimum or maximum.
  template <typename T>
  T Combined(T total, T leaf) const {
    if (combine == Combine::kSum) return total + leaf;
    const bool wins =
        combine == Combine::kMinimum ? leaf < total : leaf > total;
    return wins ? leaf : total;
  }
};

constexpr std::string_view EnumName(TreeEnsemble::Combine value) {
  switch (value) {
    case TreeEnsemble::Combine::kSum:
      return "sum";
    case TreeEnsemble::Combine::kMinimum:
      return "minimum";
    case TreeEnsemble::Combine::kMaximum:
      return "maximum";
  }
  return "";
}

// The test `x[feature] > threshold`. A tree begins at each node that lies past
// all those which earlier nodes lead to. Its nodes may share children.
template <typename Integer>
struct TreeNode {
  static constexpr Integer kOrEqual = 1;
  static constexpr Integer kTrueForNan = 2;

  Integer feature = 0;
  Integer threshold = 0;  // The bits of a float.
  Integer flags = 0;
  // If the test is false, and if it is true: a later node, or ~leaf.
  Integer next[2] = {};
};
inline constexpr int64_t kTreeNodeColumns = 5;

// What the nodes of an ensemble may refer to.
struct TreeBounds {
  int64_t features = 0;
  int64_t leaves = 0;
  int64_t trees = 0;
};

// The node at which each tree begins, and then the number of nodes. Fails
// unless every walk stays within `bounds` and ends.
template <typename Integer>
absl::StatusOr<Dims> FindTrees(absl::Span<const TreeNode<Integer>> nodes,
                               const TreeBounds& bounds);

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_TREES_H_
