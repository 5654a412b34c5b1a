#ifndef THUNKRT_COMPILER_PASSES_GROWING_CONCATENATIONS_H_
#define THUNKRT_COMPILER_PASSES_GROWING_CONCATENATIONS_H_

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace thunkrt {

// Concatenations that each add pieces to the one before, as a DenseNet's do,
// would store each piece many times. They become slices of one array, which is
// updated in place.
absl::StatusOr<GraphPtr> GrowConcatenationsInPlace(GraphPtr graph);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_PASSES_GROWING_CONCATENATIONS_H_
