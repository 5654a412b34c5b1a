#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_INDEXING_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_INDEXING_H_

#include <cstdint>
#include <optional>

#include "compiler/onnx/array.h"

// Indices that are known only when running are clamped by reads and skipped by
// writes if they are out of range. Negative ones count from the end.

namespace thunkrt::onnx_import {

// NumPy's take.
Array Take(const Array& x, const Array& indices, int64_t axis);

// The same for indices in range, as views and copies where they are regular.
Array TakeKnown(const Array& x, const Dims& indices, int64_t axis);

// NumPy's take_along_axis, for indices that are not negative.
Array TakeAlong(Array x, const Array& indices, int64_t axis);

// The reverse of TakeAlong. Without a `combiner`, updates replace.
Array ScatterAlong(const Array& x, const Array& indices, const Array& updates,
                   int64_t axis, std::optional<ScalarOp> combiner);

// Writes each `update[b]` into `cache[b]`, from `starts[b]` on along `axis`.
Array UpdateCache(const Array& cache, const Array& update, const Array& starts,
                  int64_t axis);

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_INDEXING_H_
