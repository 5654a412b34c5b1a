#ifndef THUNKRT_BASE_BROADCAST_H_
#define THUNKRT_BASE_BROADCAST_H_

#include "absl/status/statusor.h"
#include "base/shape.h"

// NumPy's broadcasting: dimensions align from the right, and a size of 1
// stretches. Errors show both shapes and the dimension at fault.

namespace thunkrt {

absl::StatusOr<Dims> BroadcastDims(DimsView a, DimsView b);

// The strides that read an array of `dims` and `strides` as one of `target`.
absl::StatusOr<Dims> BroadcastStrides(DimsView dims, DimsView strides,
                                      DimsView target);

}  // namespace thunkrt

#endif  // THUNKRT_BASE_BROADCAST_H_
