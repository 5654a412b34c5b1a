#include "compiler/passes/passes.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/status.h"
#include "compiler/passes/depth_first.h"
#include "compiler/passes/growing_concatenations.h"

namespace thunkrt {
namespace {

using RuleFunction = std::optional<Values> (*)(const Site&);

// Applies the first of `rules` that fits each node.
absl::StatusOr<GraphPtr> Apply(const Graph& graph,
                               std::initializer_list<RuleFunction> rules) {
  return Rewrite(graph, [&](const Site& site) -> std::optional<Values> {
    for (RuleFunction rule : rules) {
      if (std::optional<Values> replacement = rule(site)) return replacement;
    }
    return std::nullopt;
  });
}

bool HasControlFlow(const Graph& graph) {
  return std::ranges::any_of(
      graph.nodes(), [](const Node& node) { return !node.graphs().empty(); });
}

}  // namespace

absl::StatusOr<GraphPtr> RunEssentialPasses(GraphPtr graph) {
  const bool has_windows = std::ranges::any_of(
      graph->nodes(), [](const Node& x) { return x.Is<op::ReduceWindow>(); });
  if (!has_windows && !HasControlFlow(*graph)) return graph;
  return Apply(*graph, {UpdateOnlySlices, RecognizeCumulative});
}

absl::StatusOr<GraphPtr> RunPasses(GraphPtr graph, const Limits& limits) {
  ASSIGN_OR_RETURN(graph, Simplify(*graph, limits));
  if (HasControlFlow(*graph)) {
    // The first round shows which state inner loops leave alone; this one takes
    // constants down to them.
    ASSIGN_OR_RETURN(graph, Simplify(*graph, limits));
    ASSIGN_OR_RETURN(graph, Apply(*graph, {CountTrips}));
    ASSIGN_OR_RETURN(graph, Apply(*graph, {UnrollShortLoop}));
    ASSIGN_OR_RETURN(graph, Simplify(*graph, limits));
    ASSIGN_OR_RETURN(graph, Apply(*graph, {UpdateOnlySlices}));
    ASSIGN_OR_RETURN(graph, Apply(*graph, {HoistInvariants}));
    ASSIGN_OR_RETURN(graph, Apply(*graph, {DropDeadState}));
  }
  ASSIGN_OR_RETURN(
      graph, Apply(*graph,
                   {ExpandArgExtremum, RecognizeCumulative, RecognizeUpsampling,
                    ExpandLoneScatter, UngroupScores, UngroupMixing,
                    RecognizeInterleaving, JoinConcatenations}));
  ASSIGN_OR_RETURN(graph, Simplify(*graph, limits));
  ASSIGN_OR_RETURN(graph, GrowConcatenationsInPlace(graph));
  ASSIGN_OR_RETURN(graph, FoldScales(*graph));
  ASSIGN_OR_RETURN(graph, Apply(*graph, {RecognizeAttention}));
  ASSIGN_OR_RETURN(graph, Apply(*graph, {ReadCachesInPlace, AbsorbTranspose,
                                         SplitAtConcatenation, PairWeights}));
  ASSIGN_OR_RETURN(graph, TieWeights(*graph));
  ASSIGN_OR_RETURN(graph, NarrowWeights(*graph));
  ASSIGN_OR_RETURN(graph, Simplify(*graph, limits));
  return GoDepthFirst(graph);
}

}  // namespace thunkrt
