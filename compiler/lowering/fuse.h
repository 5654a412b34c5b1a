#ifndef THUNKRT_COMPILER_LOWERING_FUSE_H_
#define THUNKRT_COMPILER_LOWERING_FUSE_H_

#include "compiler/lowering/buffers.h"
#include "program/program_def.h"

namespace thunkrt {

// Copies may yet be elided, and merging unrelated tiny drafts may stand in the
// way of better merges, so both wait for the last round.
enum class FusionRound : uint8_t { kFirst, kLast };

// Merges each fusion into a fusion or an epilogue that it reads from, or into a
// fusion that reads what it reads. Operands are matched by address, so views
// between two drafts are no obstacle.
SequenceDef Fuse(SequenceDef sequence, const Scope& scope, FusionRound round);

// Drops outputs, and then thunks, that write what nothing reads.
SequenceDef RemoveDeadStores(SequenceDef sequence, const Scope& scope);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_LOWERING_FUSE_H_
