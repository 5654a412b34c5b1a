#ifndef THUNKRT_COMPILER_PASSES_PASSES_H_
#define THUNKRT_COMPILER_PASSES_PASSES_H_

#include <optional>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "compiler/passes/rewriter.h"

namespace thunkrt {

// All the passes, in their order. Parameters and results stay as they are.
absl::StatusOr<GraphPtr> RunPasses(GraphPtr graph, const Limits& limits);

// Only those without which a program may take quadratic time.
absl::StatusOr<GraphPtr> RunEssentialPasses(GraphPtr graph);

// Folds constants, removes common and dead code, and brings each operation into
// the form that the rules below expect.
absl::StatusOr<GraphPtr> Simplify(const Graph& graph, const Limits& limits);

// loops.cc
// A loop that counts up to a constant gets a trip count, and its counters are
// computed from the number of the trip.
std::optional<Values> CountTrips(const Site& site);
// A short loop of elementwise work, such as threefry's, becomes straight code.
std::optional<Values> UnrollShortLoop(const Site& site);
// What a body computes from invariants alone is computed before the loop.
std::optional<Values> HoistInvariants(const Site& site);
// State that no used result depends on is dropped.
std::optional<Values> DropDeadState(const Site& site);

// small_updates.cc
// In a loop, a select or a sum that can alter only a slice updates that slice.
std::optional<Values> UpdateOnlySlices(const Site& site);

// reductions.cc
// Argmax and argmin become plain row reductions, which fuse.
std::optional<Values> ExpandArgExtremum(const Site& site);
// A window over everything so far becomes op::Cumulative.
std::optional<Values> RecognizeCumulative(const Site& site);

// Sums of windows that each hold one element among zeros, as in the gradient of
// average pooling, become repeats of the elements.
std::optional<Values> RecognizeUpsampling(const Site& site);

// scatter.cc
// A scatter of one window, as x.at[i].set(y) gives, becomes a dynamic update,
// which fuses.
std::optional<Values> ExpandLoneScatter(const Site& site);

// grouped_products.cc
// The two matmuls of grouped-query attention get a batch for each head.
std::optional<Values> UngroupScores(const Site& site);
std::optional<Values> UngroupMixing(const Site& site);

// attention.cc
// A matmul, elementwise work, a softmax and a matmul become op::Attention.
std::optional<Values> RecognizeAttention(const Site& site);

// cached_attention.cc
// The scale of cached keys moves to the queries, and keys and values that are
// repeated for each head of a group are broadcast instead.
std::optional<Values> ReadCachesInPlace(const Site& site);

// elementwise.cc
// The sum of two arrays that are spread out into each other's gaps, as in an
// associative scan, becomes a concatenation.
std::optional<Values> RecognizeInterleaving(const Site& site);
// Elementwise work on a concatenation is done on its pieces, with which it
// fuses.
std::optional<Values> SplitAtConcatenation(const Site& site);

// concatenations.cc
// A tree of concatenations, as JAX makes of a long one, becomes one.
std::optional<Values> JoinConcatenations(const Site& site);

// products.cc
// A product that is only used transposed is computed that way round.
std::optional<Values> AbsorbTranspose(const Site& site);

// narrow_weights.cc
// Four-bit weights go two to a byte.
std::optional<Values> PairWeights(const Site& site);
// Weights that are the transpose of an embedding's table become a view of it.
absl::StatusOr<GraphPtr> TieWeights(const Graph& graph);
// Weights, tables and scales of f32 that 16 bits hold exactly are stored so.
absl::StatusOr<GraphPtr> NarrowWeights(const Graph& graph);

// fold_scales.cc
// Constant scales and shifts of a product's channels, such as a batch norm's,
// go into its weights and one bias.
absl::StatusOr<GraphPtr> FoldScales(const Graph& graph);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_PASSES_PASSES_H_
