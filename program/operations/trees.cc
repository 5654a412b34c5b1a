#include "program/operations/trees.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/status.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {
namespace {

using enum ElementType;

// With no more of anything than this, kernels may count in 32 bits.
constexpr int64_t kMaxCount = int64_t{1} << 25;

template <typename T, typename Integer>
bool Passes(const TreeNode<Integer>& node, T x) {
  if (std::isnan(x)) return (node.flags & node.kTrueForNan) != 0;
  const T threshold = std::bit_cast<T>(node.threshold);
  return (node.flags & node.kOrEqual) != 0 ? x >= threshold : x > threshold;
}

template <typename T, typename Integer>
absl::Status EvaluateTrees(const TreeEnsemble& op, In in, Tensor& result) {
  const int64_t features = in[0].shape().dims[1];
  const int64_t width = in[2].shape().dims[1];
  const absl::Span<const TreeNode<Integer>> nodes(
      reinterpret_cast<const TreeNode<Integer>*>(in[1].data()),
      in[1].shape().dims[0]);
  const auto leaves = in[2].elements<T>();
  const auto starts = in[3].elements<int32_t>();
  ASSIGN_OR_RETURN(
      const Dims roots,
      FindTrees(nodes, {features, in[2].shape().dims[0], std::ssize(starts)}));
  for (int64_t row = 0; row < in[0].shape().dims[0]; ++row) {
    const T* x = in[0].elements<T>().data() + row * features;
    T* y = reinterpret_cast<T*>(result.mutable_data()) + row * op.targets;
    std::fill_n(y, op.targets, static_cast<T>(op.Identity()));
    for (size_t tree = 0; tree < starts.size(); ++tree) {
      int64_t at = roots[tree];
      while (at >= 0)
        at = nodes[at].next[Passes(nodes[at], x[nodes[at].feature])];
      T* totals = y + std::clamp<int64_t>(starts[tree], 0, op.targets - width);
      for (int64_t i = 0; i < width; ++i)
        totals[i] = op.Combined(totals[i], leaves[~at * width + i]);
    }
  }
  return absl::OkStatus();
}

}  // namespace

Inferred TreeEnsemble::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 4));
  const SymbolicShape& x = inputs[0];
  if (x.rank() != 2 || (x.type != kF32 && x.type != kF64)) {
    return InvalidArgument("the input is ", x.ToString(),
                           ", but must be a matrix of f32 or f64");
  }
  if (EnumName(combine).empty())
    return InvalidArgument("unknown way to combine leaves");
  RETURN_IF_ERROR(ExpectMinRank("the nodes", inputs[1], 2));
  RETURN_IF_ERROR(ExpectMinRank("the leaves", inputs[2], 2));
  RETURN_IF_ERROR(ExpectMinRank("the starts", inputs[3], 1));
  const Size nodes = inputs[1].dims[0];
  const Size leaves = inputs[2].dims[0];
  const Size width = inputs[2].dims[1];
  const Size trees = inputs[3].dims[0];
  RETURN_IF_ERROR(
      ExpectShape("the nodes", inputs[1],
                  {x.type == kF32 ? kS32 : kS64, {nodes, kTreeNodeColumns}}));
  RETURN_IF_ERROR(
      ExpectShape("the leaves", inputs[2], {x.type, {leaves, width}}));
  RETURN_IF_ERROR(ExpectShape("the starts", inputs[3], {kS32, {trees}}));
  for (const Size count : {nodes, leaves, trees, Size(targets)}) {
    RETURN_IF_ERROR(Require((count >= 1) & (count <= kMaxCount),
                            "an ensemble has from 1 to ", kMaxCount,
                            " nodes, leaves, trees and targets, not ", count));
  }
  RETURN_IF_ERROR(Require(trees <= nodes, "there are more trees than nodes"));
  RETURN_IF_ERROR(Require((width >= 1) & (width <= targets), "leaves of width ",
                          width, " do not fit ", targets, " targets"));
  return Validated({{x.type, {x.dims[0], targets}}});
}

double TreeEnsemble::Work(Inputs inputs, Inputs) {
  // A walk may pass every node.
  return static_cast<double>(inputs[0].dims[0].typical()) *
         (Elements(inputs.subspan(1, 1)) +
          Elements(inputs.subspan(3, 1)) * inputs[2].dims[1].typical());
}

absl::Status TreeEnsemble::Evaluate(In in, Out out) const {
  return in[0].shape().type == kF32
             ? EvaluateTrees<float, int32_t>(*this, in, out[0])
             : EvaluateTrees<double, int64_t>(*this, in, out[0]);
}

double TreeEnsemble::Identity() const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (combine == Combine::kSum) return 0;
  return combine == Combine::kMinimum ? kInfinity : -kInfinity;
}

template <typename Integer>
absl::StatusOr<Dims> FindTrees(absl::Span<const TreeNode<Integer>> nodes,
                               const TreeBounds& bounds) {
  static_assert(sizeof(TreeNode<Integer>) ==
                kTreeNodeColumns * sizeof(Integer));
  Dims roots;
  int64_t furthest = -1;
  for (int64_t i = 0; i < std::ssize(nodes); ++i) {
    const TreeNode<Integer>& node = nodes[i];
    if (i > furthest) roots.push_back(i);
    if (node.feature < 0 || node.feature >= bounds.features) {
      return InvalidArgument("node ", i, " tests feature ", node.feature,
                             ", but the input has ", bounds.features);
    }
    if ((node.flags & ~(node.kOrEqual | node.kTrueForNan)) != 0)
      return InvalidArgument("node ", i, " has unknown flags");
    for (const int64_t next : node.next) {
      if (next < 0 ? ~next >= bounds.leaves
                   : next <= i || next >= std::ssize(nodes)) {
        return InvalidArgument("node ", i, " leads to ", next,
                               ", which is no later node and no leaf");
      }
      furthest = std::max(furthest, next);
    }
  }
  if (std::ssize(roots) != bounds.trees) {
    return InvalidArgument("the nodes form ", roots.size(), " trees, not ",
                           bounds.trees);
  }
  roots.push_back(std::ssize(nodes));
  return roots;
}

template absl::StatusOr<Dims> FindTrees(absl::Span<const TreeNode<int32_t>>,
                                        const TreeBounds&);
template absl::StatusOr<Dims> FindTrees(absl::Span<const TreeNode<int64_t>>,
                                        const TreeBounds&);

}  // namespace thunkrt::op
