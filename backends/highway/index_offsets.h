#ifndef THUNKRT_BACKENDS_HIGHWAY_INDEX_OFFSETS_H_
#define THUNKRT_BACKENDS_HIGHWAY_INDEX_OFFSETS_H_

#include <cstddef>
#include <cstdint>

#include "base/shape.h"

// Turns the indices of a gather or scatter into offsets.

namespace thunkrt {

// What an index that is out of range does.
enum class OutOfRange : uint8_t {
  kClamp,
  kMakeNegative,  // However many indices add to the offset.
};

// Index i, at i * spacing elements, moves offset i by index * stride.
struct IndexSpan {
  const std::byte* indices = nullptr;
  int64_t spacing = 1;
  int64_t count = 0;
  int64_t limit = 0;  // The largest index in range.
  int64_t stride = 0;
};

struct IndexKernels {
  // Sets offset i to first + i * step, and moves it.
  void (*start)(const IndexSpan& span, int64_t first, int64_t step,
                int64_t* offsets);
  void (*move)(const IndexSpan& span, int64_t* offsets);
};

// `type` is an integer type.
IndexKernels FindIndexKernels(ElementType type, OutOfRange out_of_range);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_INDEX_OFFSETS_H_
