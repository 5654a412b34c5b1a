#include "program/footprint.h"

#include <algorithm>
#include <cstdlib>

namespace thunkrt {

Footprint Footprint::Of(const Operand& operand) {
  const Slice slice = operand.slice();
  if (slice.size == 0) return {slice.offset, 0, {}};

  const int64_t width = ByteWidth(operand.shape.type);
  absl::InlinedVector<Repeat, 8> repeats;
  const auto add = [&](int64_t stride, int64_t count) {
    if (count > 1) repeats.push_back({std::abs(stride) * width, count});
  };
  for (int d = 0; d < operand.shape.rank(); ++d) {
    add(operand.strides[d], operand.shape.dims[d]);
  }
  for (const DynamicOffset& dynamic : operand.dynamic_offsets) {
    add(dynamic.stride, dynamic.limit + 1);
  }
  std::ranges::sort(repeats, {}, &Repeat::stride);

  Footprint footprint{slice.offset, width, {}};
  for (const Repeat& repeat : repeats) {
    if (repeat.stride <= footprint.run) {
      footprint.run += repeat.stride * (repeat.count - 1);
    } else {
      footprint.repeats.push_back(repeat);
    }
  }
  return footprint;
}

int64_t Footprint::end() const {
  int64_t end = start + run;
  for (const Repeat& repeat : repeats)
    end += repeat.stride * (repeat.count - 1);
  return end;
}

}  // namespace thunkrt
