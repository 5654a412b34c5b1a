#include "runtime/thunk.h"

#include <algorithm>

namespace thunkrt {
namespace {

// A plain kernel's fixed cost, and its speed on data in the outer caches.
constexpr double kCallNanoseconds = 30;
constexpr double kBytesPerNanosecond = 20;

}  // namespace

ThunkCost Thunk::cost() const {
  double bytes = 0;
  for (const auto* operands : {&inputs(), &outputs()}) {
    for (const Operand& operand : *operands) {
      // A broadcast is smaller than its shape, and a column than its slice.
      bytes += std::min(operand.shape.num_bytes(), operand.slice().size);
    }
  }
  return {.bytes = bytes,
          .nanoseconds = kCallNanoseconds + bytes / kBytesPerNanosecond};
}

}  // namespace thunkrt
