#include <memory>
#include <utility>

#include "backends/highway/indexed_copy.h"
#include "runtime/create_thunk.h"
#include "runtime/work_split.h"
#include "thunks/indexing/index_walk.h"

namespace thunkrt {
namespace {

class GatherThunk final : public Thunk {
 public:
  GatherThunk(ThunkSetup info, const op::Gather& op)
      : Thunk(std::move(info)),
        walk_(op, inputs()[0].shape, inputs()[1].shape, outputs()[0].shape),
        element_bytes_(ByteWidth(inputs()[0].shape.type)) {}

  ThunkCost cost() const override {
    const double bytes = outputs()[0].shape.num_bytes();
    return WorkSplit::Cost(
        target().grain, {.bytes = 2 * bytes + inputs()[1].shape.num_bytes()},
        walk_.num_runs(),
        costs().slow_call + walk_.num_runs() * costs().scalar_element +
            bytes * costs().copied_byte);
  }

  absl::Status Prepare(const PrepareParams& params) override {
    split_ = WorkSplit(target().grain, walk_.num_runs(), cost().nanoseconds,
                       params.num_threads());
    set_implementation(walk_.run_length() == 1 ? "gather:elements"
                                               : "gather:runs");
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const std::byte* operand = params.Data(inputs()[0]);
    const std::byte* indices = params.Data(inputs()[1]);
    std::byte* result = params.Data(outputs()[0]);
    const auto copy = [&](absl::Span<int64_t> offsets, int64_t first) {
      GatherRuns({offsets.data(), std::ssize(offsets), element_bytes_,
                  walk_.run_length() * element_bytes_},
                 operand, result + first * element_bytes_);
    };
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte*) {
      walk_.Visit(indices, begin, end, copy);
    });
    return absl::OkStatus();
  }

 private:
  const IndexWalk walk_;
  const int64_t element_bytes_;
  WorkSplit split_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const op::Gather& op) {
  return std::make_unique<GatherThunk>(std::move(info), op);
}

}  // namespace thunkrt
