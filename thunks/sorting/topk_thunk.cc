#include <algorithm>
#include <memory>
#include <utility>

#include "backends/highway/indexed_copy.h"
#include "program/operand_checks.h"
#include "runtime/create_thunk.h"
#include "thunks/sorting/key_functions.h"
#include "thunks/sorting/line_orderer.h"

namespace thunkrt {
namespace {

class TopKThunk final : public Thunk {
 public:
  TopKThunk(ThunkSetup info, const op::TopK& op)
      : Thunk(std::move(info)),
        k_(op.k),
        orderer_(settings(), ShapesOf(inputs()), inputs()[0].shape.rank() - 1,
                 op.k, LineOrderer::By::kKeyFunction,
                 TotalOrderKeyFunction(inputs()[0].shape.type, op.largest)) {}

  ThunkCost cost() const override { return orderer_.Cost(Thunk::cost()); }

  absl::Status Prepare(const PrepareParams& params) override {
    ScratchLayout layout;
    RETURN_IF_ERROR(orderer_.Prepare(params.num_threads(), layout));
    set_task_scratch_bytes(layout.bytes());
    set_implementation("topk:keys");
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const std::byte* input = params.Data(inputs()[0]);
    std::byte* values = params.Data(outputs()[0]);
    int32_t* indices = params.Data<int32_t>(outputs()[1]);
    const int64_t width = ByteWidth(inputs()[0].shape.type);
    const auto write = [&](int64_t line, int64_t offset, int64_t* order,
                           std::byte*) {
      GatherRuns({order, k_, width, width}, input + offset * width,
                 values + line * k_ * width);
      std::copy_n(order, k_, indices + line * k_);
    };
    orderer_.Run(params, &input, write);
    return absl::OkStatus();
  }

 private:
  const int64_t k_;
  LineOrderer orderer_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::TopK& op) {
  return std::make_unique<TopKThunk>(std::move(info), op);
}

}  // namespace thunkrt
