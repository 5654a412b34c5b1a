#ifndef THUNKRT_COMPILER_PASSES_PATTERNS_H_
#define THUNKRT_COMPILER_PASSES_PATTERNS_H_

#include <cstdint>
#include <optional>

#include "compiler/ir/graph.h"
#include "compiler/ir/uses.h"

// Questions that passes ask about values.

namespace thunkrt {

// A broadcast, reshape, transpose, slice or reversal, which costs nothing.
bool IsView(const Operation& operation);
Value SkipViews(Value value);
Value SkipReshapes(Value value);

// The constant that every element is, if that is plain to see.
std::optional<Scalar> SplatOf(Value value);
bool IsSplatOf(Value value, double number);
// The same for an integer, which may also be a formula. A u64 saturates.
std::optional<Size> SizeSplatOf(Value value);

// `dims` without those of size 1.
Sizes Squeezed(SizesView dims);

// True if each dimension of `operand` is 1, or plainly the one that it becomes.
// Otherwise which of them stretch is known only once sizes are bound.
bool IsPlainBroadcast(const op::Broadcast& broadcast, Value operand);
// The permutation that swaps the last two dimensions.
Dims MatrixTransposition(int rank);

// True if a loop's body passes state number `index` on unchanged.
bool IsInvariant(const op::While& loop, size_t index);

// start + step * trip, for trips from 0 to a counted loop's last.
struct Progression {
  Size start;
  int64_t step = 0;
};

// What an integer scalar in a counted loop's body is, if it is that simple.
std::optional<Progression> ProgressionOf(Value value, const op::While& loop);

// True if the trips of a counted loop write all of state number `index`, a
// slice each, and never read it: the stacked output of a scan.
bool IsStackedOutput(const op::While& loop, size_t index,
                     const Uses& body_uses);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_PASSES_PATTERNS_H_
