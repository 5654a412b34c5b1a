#ifndef THUNKRT_TESTS_TESTING_FAKE_THUNK_H_
#define THUNKRT_TESTS_TESTING_FAKE_THUNK_H_

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/execute/context.h"
#include "runtime/load/executable.h"
#include "thunks/control_flow/control_flow_thunk.h"

// For testing and timing the runtime apart from any kernel.

namespace thunkrt::testing {

// Runs a function, and claims whatever cost it is given.
class FakeThunk final : public Thunk {
 public:
  using Body = std::function<absl::Status(const Thunk&, const ExecuteParams&)>;
  struct Options {
    ThunkCost cost;
    bool has_side_effect = false;
    int64_t scratch_bytes = 0;  // Of both kinds.
  };

  FakeThunk(ThunkInfo info, Body body, const Options& options)
      : Thunk({std::move(info), "fake", options.has_side_effect}),
        body_(std::move(body)),
        options_(options) {
    set_scratch_bytes(options.scratch_bytes);
    set_task_scratch_bytes(options.scratch_bytes);
  }

  ThunkCost cost() const override { return options_.cost; }
  absl::Status Execute(const ExecuteParams& params) const override {
    return body_ == nullptr ? absl::OkStatus() : body_(*this, params);
  }

 private:
  const Body body_;
  const Options options_;
};

inline ThunkPtr Fake(std::vector<Operand> inputs, std::vector<Operand> outputs,
                     FakeThunk::Body body = nullptr,
                     const FakeThunk::Options& options = {}) {
  return std::make_unique<FakeThunk>(ThunkInfo{.name = "fake",
                                               .inputs = std::move(inputs),
                                               .outputs = std::move(outputs)},
                                     std::move(body), options);
}

template <typename... Thunks>
ThunkSequence SequenceOf(Thunks... thunks) {
  ThunkSequence sequence;
  (sequence.push_back(std::move(thunks)), ...);
  return sequence;
}

// Runs its one sequence `trips` times.
class FakeLoop final : public ControlFlowThunk {
 public:
  FakeLoop(int64_t trips, std::vector<Body> body)
      : ControlFlowThunk({{}, "loop"}, std::move(body), trips), trips_(trips) {}

  absl::Status Execute(const ExecuteParams& params) const override {
    for (int64_t trip = 0; trip < trips_; ++trip) {
      RETURN_IF_ERROR(params.RunSequence(*this, 0));
    }
    return absl::OkStatus();
  }

  int64_t unrolled_size() const override { return 0; }  // It is always called.
  void Unroll(generated::ScalarWriter&) const override {}

 private:
  const int64_t trips_;
};

inline ThunkPtr Loop(int64_t trips, ThunkSequence body) {
  std::vector<Body> bodies(1);
  bodies[0].parts.resize(body.size());
  bodies[0].thunks = std::move(body);
  return std::make_unique<FakeLoop>(trips, std::move(bodies));
}

// Fake programs have one allocation: u64 cells, which are both the parameter
// and its aliased result.
inline Operand Cells(int64_t first, int64_t count = 1) {
  return Operand::Dense(0, 8 * first, {ElementType::kU64, {count}});
}

inline std::vector<Allocation> CellAllocations(int64_t cells) {
  return {{Allocation::Kind::kResult, 0, 8 * cells}};
}

inline absl::StatusOr<std::shared_ptr<const Executable>> PrepareFakes(
    std::shared_ptr<const Runtime> runtime, ThunkSequence thunks, int64_t cells,
    const ExecutableOptions& options = {},
    Denormals denormals = Denormals::kKeep) {
  const Port port{"cells", 0, Cells(0, cells).shape, {{0}}, {{0}}};
  return Executable::Create(
      std::move(runtime), {"main", {port}, {port}, {{0, 0}}, denormals},
      CellAllocations(cells), std::move(thunks),
      std::make_shared<ConstantStore>(std::vector<Tensor>()), options);
}

inline absl::Status RunOnCells(Context& context, std::vector<uint64_t>& cells,
                               const thunkrt::RunOptions& options = {}) {
  return context.Run({cells.data()}, {cells.data()}, options);
}

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_TESTING_FAKE_THUNK_H_
