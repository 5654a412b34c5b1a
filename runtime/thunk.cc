#include "runtime/thunk.h"

#include <algorithm>

namespace thunkrt {

ThunkCost Thunk::cost() const {
  double bytes = 0;
  for (const auto* operands : {&inputs(), &outputs()}) {
    for (const Operand& operand : *operands) {
      // A broadcast is smaller than its shape, and a column than its slice.
      bytes += std::min(operand.shape.num_bytes(), operand.slice().size);
    }
  }
  return {.bytes = bytes,
          .nanoseconds = costs().call + bytes * costs().copied_byte};
}

}  // namespace thunkrt
