#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "program/operations/shape_checks.h"
#include "runtime/create_thunk.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"
#include "thunks/widened_thunk.h"
#include "thunks/windows/pooling.h"
#include "thunks/windows/window_reducer.h"

namespace thunkrt {
namespace {

// The initial value enters each window once, and padding adds nothing, as in
// XLA.
class ReduceWindowThunk final : public Thunk {
 public:
  ReduceWindowThunk(ThunkSetup info, const op::ReduceWindow& op)
      : Thunk(std::move(info)),
        pooling_(Pooling::Plan(target(), AxesOf(op), op.combiner)),
        reducer_(AxesOf(op), op.combiner, WindowReducer::Start::kInitialValue) {
  }

  ThunkCost cost() const override {
    return WorkSplit::Cost(
        target().grain,
        {.flops = reducer_.flops(), .bytes = Thunk::cost().bytes}, Items(),
        pooling_ ? pooling_->nanoseconds() : reducer_.nanoseconds(costs()));
  }

  absl::Status Prepare(const PrepareParams& params) override {
    if (!pooling_) RETURN_IF_ERROR(reducer_.Prepare(settings()));
    split_ = WorkSplit(target().grain, Items(), cost().nanoseconds,
                       params.num_threads());
    ScratchLayout shared;
    OperandAddresses::Reserve(*this, shared);
    set_scratch_bytes(shared.bytes());
    set_task_scratch_bytes(pooling_ ? pooling_->scratch_bytes()
                                    : reducer_.scratch_bytes());
    set_implementation(pooling_ ? "reduce-window:pooling"
                                : "reduce-window:tile-program");
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const OperandAddresses data(*this, params);
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
      if (pooling_) {
        pooling_->Run(data.inputs[0], data.inputs[1], data.outputs[0], begin,
                      end, scratch);
      } else {
        reducer_.Run(data.inputs, data.inputs + outputs().size(), data.outputs,
                     begin, end, scratch);
      }
    });
    return absl::OkStatus();
  }

 private:
  std::vector<WindowAxis> AxesOf(const op::ReduceWindow& op) const {
    return CollapseWindow(op.window, inputs()[0].shape.dims,
                          outputs()[0].shape.dims);
  }
  int64_t Items() const {
    return pooling_ ? pooling_->num_segments() : reducer_.num_blocks();
  }

  const std::optional<Pooling> pooling_;
  WindowReducer reducer_;
  WorkSplit split_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::ReduceWindow& op) {
  return CreateAccumulating<ReduceWindowThunk>(std::move(info), op,
                                               1 + op::Taps(op.window));
}

}  // namespace thunkrt
