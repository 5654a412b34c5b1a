#ifndef THUNKRT_THUNKS_SORTING_KEY_FUNCTIONS_H_
#define THUNKRT_THUNKS_SORTING_KEY_FUNCTIONS_H_

#include <optional>

#include "program/expression.h"

// A key function takes an element of each array, and gives the s32 words of a
// SortKeys. Computing keys once replaces calling a comparator for every pair.

namespace thunkrt {

// The key function that sorts as the valid `comparator` does, if that is
// less or greater of key(a) and key(b), or a lexicographic chain of those. NaN,
// which plain comparisons leave without an order, counts as the largest.
std::optional<Expression> KeyFunctionOf(const Expression& comparator);

// The key function of the total order, for a type that is not complex.
Expression TotalOrderKeyFunction(ElementType type, bool descending);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_SORTING_KEY_FUNCTIONS_H_
