#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_INDEXING_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_INDEXING_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "compiler/onnx/array.h"

namespace thunkrt::onnx_import {

// Fails unless the integers `values` are all from `low` to `high`: as
// soon as they are known, which may be only when running. The message is
// "WHAT 9 is outside 0 to 3".
void CheckRange(Array values, Size low, Size high, std::string_view what);

// NumPy's take. It checks the indices; negative ones count from the end.
Array Take(Array x, Array indices, int64_t axis);

// The same for indices from 0 that the caller has checked. The first `batch`
// axes of the two go together.
Array GatherAxis(Array x, Array indices, int64_t axis, int64_t batch = 0);

// The same for indices in range, as views and copies where they are constant
// and regular.
Array TakeInRange(Array x, Array indices, int64_t axis);

// NumPy's take_along_axis, for indices from 0 that are in range.
Array TakeAlong(Array x, Array indices, int64_t axis);

// The reverse of TakeAlong. Without a `combiner`, updates replace. An index
// serves all the updates along another axis where the indices have size 1.
Array ScatterAlong(Array x, Array indices, Array updates, int64_t axis,
                   std::optional<ScalarOp> combiner);

// Writes each `update[b]` into `cache[b]`, from `starts[b]` on along `axis`.
// The caller checks that it fits: a write that does not is skipped.
Array UpdateCache(Array cache, Array update, Array starts, int64_t axis,
                  int64_t batch_axis = 0);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_INDEXING_H_
