#ifndef THUNKRT_COMPILER_PASSES_DEPTH_FIRST_H_
#define THUNKRT_COMPILER_PASSES_DEPTH_FIRST_H_

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace thunkrt {

// A block of convolutions around a depthwise one, with large arrays of fixed
// size between them, is computed in bands of rows. It comes last, since
// simplifying would store a band again for the next block's bands.
absl::StatusOr<GraphPtr> GoDepthFirst(GraphPtr graph);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_PASSES_DEPTH_FIRST_H_
