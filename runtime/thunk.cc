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

void Thunk::ForEachUse(absl::FunctionRef<void(const MemoryUse&)> visit) const {
  using enum MemoryUse::Kind;
  const auto alignment = [](ElementType type) {
    return ByteWidth(RealType(type));
  };
  for (const auto* operands : {&inputs(), &outputs()}) {
    for (const Operand& operand : *operands) {
      for (const DynamicOffset& index : operand.dynamic_offsets) {
        visit({index.slice(), alignment(index.type), kRead});
      }
    }
  }
  for (const Operand& input : inputs()) {
    visit({input.slice(), alignment(input.shape.type), kRead});
  }
  for (const Operand& output : outputs()) {
    // Its elements are distinct, so it has no gaps if it is as large as its
    // slice.
    const Slice slice = output.slice();
    visit({slice, alignment(output.shape.type),
           slice.size == output.shape.num_bytes() ? kFilled : kWritten});
  }
}

}  // namespace thunkrt
