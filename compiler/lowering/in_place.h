#ifndef THUNKRT_COMPILER_LOWERING_IN_PLACE_H_
#define THUNKRT_COMPILER_LOWERING_IN_PLACE_H_

#include "compiler/lowering/buffers.h"
#include "program/program_def.h"

// Ways to make two buffers one.

namespace thunkrt {

// Emission copies an array before every update, and into every result and loop
// state, which is always right. This removes each such copy whose source can
// live in its destination all along, reordering thunks where that helps.
SequenceDef ElideCopies(SequenceDef sequence, const Scope& scope);

// Has a draft write over an input that it is the last to read.
SequenceDef OverwriteDeadInputs(SequenceDef sequence, const Scope& scope);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_IN_PLACE_H_
