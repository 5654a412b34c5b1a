#ifndef THUNKRT_COMPILER_PASSES_PATTERNS_H_
#define THUNKRT_COMPILER_PASSES_PATTERNS_H_

#include <cstdint>
#include <optional>

#include "compiler/ir/graph.h"

// Questions that passes ask about values.

namespace thunkrt {

// A broadcast, reshape, transpose, slice or reversal, which costs nothing.
bool IsView(const Operation& operation);
Value SkipViews(Value value);
Value SkipReshapes(Value value);

// The constant that every element is, if that is plain to see.
std::optional<Scalar> SplatOf(Value value);
bool IsSplatOf(Value value, double number);

// `dims` without those of size 1.
Dims Squeezed(DimsView dims);
// The permutation that swaps the last two dimensions.
Dims MatrixTransposition(int rank);

// An integer of any type, clamped to [0, limit].
int64_t ClampIndex(const Scalar& index, int64_t limit);

// True if a loop's body passes state number `index` on unchanged.
bool IsInvariant(const op::While& loop, size_t index);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_PASSES_PATTERNS_H_
