// Concatenation is a copy of each input into a slice of the output.

#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/create_thunk.h"
#include "thunks/elementwise/copy_thunk.h"

namespace thunkrt {

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::Concatenate& op) {
  const Operand& output = info.outputs[0];
  const int64_t width = ByteWidth(output.shape.type);
  std::vector<CopyThunk::Part> parts;
  int64_t start = 0;
  for (const Operand& input : info.inputs) {
    const bool empty = input.shape.num_elements() == 0;
    parts.push_back({StridedCopy(*info.settings.target, width, input.shape.dims,
                                 input.strides, output.strides),
                     empty ? 0 : start * output.strides[op.dimension] * width});
    start += input.shape.dims[op.dimension];
  }
  return std::make_unique<CopyThunk>(std::move(info), std::move(parts));
}

}  // namespace thunkrt
