#ifndef THUNKRT_COMPILER_IR_STATE_H_
#define THUNKRT_COMPILER_IR_STATE_H_

#include "compiler/ir/graph.h"

namespace thunkrt {

// Gives an alias to each pair of state that can share a buffer in every case:
// one of a single shape, or a cache that is appended to. Such a cache gets the
// axis that grows outermost, so that what it holds never moves.
void KeepStateInPlace(Module& module);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_STATE_H_
