#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/create_thunk.h"
#include "runtime/runtime.h"

namespace thunkrt {
namespace {

// A host's function may take any time. Assuming a long one costs a trivial
// function a few microseconds, and lets slow ones overlap.
constexpr double kAssumedNanoseconds = 20'000;

class CustomCallThunk final : public Thunk {
 public:
  CustomCallThunk(ThunkSetup info, op::CustomCall op)
      : Thunk(std::move(info)), op_(std::move(op)) {}

  ThunkCost cost() const override {
    ThunkCost cost = Thunk::cost();
    cost.nanoseconds += kAssumedNanoseconds;
    return cost;
  }

  absl::Status Prepare(const PrepareParams& params) override {
    ASSIGN_OR_RETURN(function_, params.runtime().FindCustomCall(op_.target));
    set_implementation("host:" + op_.target);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const override {
    auto state = std::make_unique<Buffers>();
    state->inputs.resize(inputs().size());
    state->outputs.resize(outputs().size());
    return state;
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    auto& buffers = *static_cast<Buffers*>(params.StateOf(*this));
    Locate(params, inputs(), buffers.inputs);
    Locate(params, outputs(), buffers.outputs);
    for (size_t i = 0; i < op_.starts_as.size(); ++i) {
      if (op_.starts_as[i] < 0) continue;
      std::copy_n(params.Data(inputs()[op_.starts_as[i]]),
                  outputs()[i].shape.num_bytes(), params.Data(outputs()[i]));
    }
    return (*function_)({buffers.inputs, buffers.outputs, op_.config});
  }

 private:
  struct Buffers : ThunkState {
    std::vector<CustomCallBuffer> inputs;
    std::vector<CustomCallBuffer> outputs;
  };

  static void Locate(const ExecuteParams& params,
                     const std::vector<Operand>& operands,
                     std::vector<CustomCallBuffer>& buffers) {
    for (size_t i = 0; i < operands.size(); ++i) {
      buffers[i] = {params.Data(operands[i]), &operands[i].shape};
    }
  }

  const op::CustomCall op_;
  const CustomCallFunction* function_ = nullptr;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::CustomCall& op) {
  return std::make_unique<CustomCallThunk>(std::move(info), op);
}

}  // namespace thunkrt
