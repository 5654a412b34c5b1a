#include <algorithm>
#include <memory>
#include <utility>

#include "backends/highway/indexed_copy.h"
#include "runtime/create_thunk.h"
#include "thunks/sorting/key_functions.h"
#include "thunks/sorting/ordering_thunk.h"

namespace thunkrt {
namespace {

class TopKThunk final : public OrderingThunk {
 public:
  using OrderingThunk::OrderingThunk;

  absl::Status Execute(const ExecuteParams& params) const override {
    const std::byte* input = params.Data(inputs()[0]);
    std::byte* values = params.Data(outputs()[0]);
    int32_t* indices = params.Data<int32_t>(outputs()[1]);
    const int64_t width = ByteWidth(inputs()[0].shape.type);
    const auto write = [&](int64_t line, int64_t offset, int64_t* order,
                           std::byte*) {
      GatherRuns({order, k(), width, width}, input + offset * width,
                 values + line * k() * width);
      std::copy_n(order, k(), indices + line * k());
    };
    Run(params, &input, write);
    return absl::OkStatus();
  }
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::TopK& op) {
  const Shape shape = info.inputs[0].shape;
  return std::make_unique<TopKThunk>(
      std::move(info), shape.rank() - 1, op.k.fixed(),
      OrderingThunk::By::kKeyFunction,
      TotalOrderKeyFunction(shape.type, op.largest));
}

}  // namespace thunkrt
