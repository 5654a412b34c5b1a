#ifndef THUNKRT_COMPILER_LOWERING_VIEWS_H_
#define THUNKRT_COMPILER_LOWERING_VIEWS_H_

#include <cstdint>
#include <optional>

#include "program/program_def.h"

// Other ways to look at an operand's elements. None of them moves data.

namespace thunkrt {

Operand TransposeView(Operand operand, DimsView permutation);
Operand BroadcastView(Operand operand, DimsView dims, DimsView dimensions);
Operand SliceView(Operand operand, DimsView starts, DimsView sizes,
                  DimsView steps);
Operand ReverseView(Operand operand, DimsView dimensions);
// Nothing, if strides cannot express it.
std::optional<Operand> ReshapeView(Operand operand, DimsView dims);

// The dimensions from the longest stride to the shortest. Those whose stride
// says nothing, as they are broadcast or of size 1, keep their places.
Dims MajorToMinor(const Operand& operand);
Layout LayoutOf(const Operand& operand);

// True if every step along a dimension reaches a new element.
bool IsUnbroadcast(const Operand& operand);

// False only if the two are not in memory, or the loader can show that they
// share no byte.
bool MayOverlap(const Operand& a, const Operand& b);

// The layout nearest to the operand's in which it can be reshaped to `dims`.
Layout LayoutForReshape(const Operand& operand, DimsView dims);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_VIEWS_H_
