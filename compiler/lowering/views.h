#ifndef THUNKRT_COMPILER_LOWERING_VIEWS_H_
#define THUNKRT_COMPILER_LOWERING_VIEWS_H_

#include <cstdint>
#include <optional>

#include "program/program_def.h"

// Other ways to look at an operand's elements. None of them moves data.

namespace thunkrt {

SymbolicOperand TransposeView(SymbolicOperand operand, DimsView permutation);
SymbolicOperand BroadcastView(SymbolicOperand operand, SizesView dims,
                              DimsView dimensions);
SymbolicOperand SliceView(SymbolicOperand operand, SizesView starts,
                          SizesView sizes, SizesView steps);
SymbolicOperand ReverseView(SymbolicOperand operand, DimsView dimensions);
// Nothing, if strides cannot express it.
std::optional<SymbolicOperand> ReshapeView(SymbolicOperand operand,
                                           SizesView dims);

// True if a dimension of this size may have a second element.
inline bool HasSteps(Size size) { return size.most() > 1; }

// The dimensions from the longest stride to the shortest. Those whose stride
// says nothing, as they are broadcast or of size 1, keep their places. Formulas
// count as their typical values.
Dims MajorToMinor(const SymbolicOperand& operand);
Layout LayoutOf(const SymbolicOperand& operand);

// True if every step along a dimension reaches a new element.
bool IsUnbroadcast(const SymbolicOperand& operand);

// True if its offset and strides are not formulas, though its sizes may be.
bool HasFixedAddresses(const SymbolicOperand& operand);

// False only if the two are not in memory, or the loader can show that they
// share no byte.
bool MayOverlap(const SymbolicOperand& a, const SymbolicOperand& b);

// The layout nearest to the operand's in which it can be reshaped to `dims`.
Layout LayoutForReshape(const SymbolicOperand& operand, SizesView dims);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_VIEWS_H_
