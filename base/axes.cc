#include "base/axes.h"

#include <algorithm>
#include <utility>

namespace thunkrt {

int64_t Count(const Axes& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

Axes Collapse(const Axes& axes, DimsView arrays) {
  Axes collapsed;
  collapsed.reserve(axes.size());
  for (const Axis& axis : axes) {
    if (axis.size == 0) return {{0, Dims(arrays.size())}};
    if (axis.size > 1)
      collapsed.push_back({axis.size, Pick(axis.strides, arrays)});
  }
  JoinLoops(collapsed);
  if (collapsed.empty()) collapsed.push_back({1, Dims(arrays.size())});
  return collapsed;
}

void OffsetsOf(const Axes& axes, int64_t first, int64_t count,
               int64_t* offsets) {
  const int64_t size = axes.back().size;
  const int64_t stride = axes.back().strides[0];
  for (int64_t done = 0; done < count;) {
    const int64_t start = OffsetOf(axes, first + done, 0);
    const int64_t run = std::min(count - done, size - (first + done) % size);
    for (int64_t i = 0; i < run; ++i) offsets[done + i] = start + i * stride;
    done += run;
  }
}

}  // namespace thunkrt
