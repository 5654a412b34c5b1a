#include <memory>
#include <utility>

#include "kernels/indexed_copy.h"
#include "thunks/checks.h"
#include "thunks/create_thunk.h"
#include "thunks/indexing/index_walk.h"
#include "thunks/work_split.h"

namespace thunkrt {
namespace {

constexpr double kNanosecondsPerCall = 40;
constexpr double kNanosecondsPerRun = 0.8;
constexpr double kNanosecondsPerByte = 0.05;

class GatherThunk final : public Thunk {
 public:
  GatherThunk(ThunkInfo info, const op::Gather& op)
      : Thunk(std::move(info)),
        walk_(op, inputs()[0].shape, inputs()[1].shape, outputs()[0].shape),
        element_bytes_(ByteWidth(inputs()[0].shape.type)) {}

  std::string_view kind() const override { return "gather"; }

  ThunkCost cost() const override {
    const double bytes = outputs()[0].shape.num_bytes();
    return WorkSplit::Cost(
        {.bytes = 2 * bytes + inputs()[1].shape.num_bytes()}, walk_.num_runs(),
        kNanosecondsPerCall + walk_.num_runs() * kNanosecondsPerRun +
            bytes * kNanosecondsPerByte);
  }

  absl::Status Prepare(const PrepareParams& params) override {
    split_ =
        WorkSplit(walk_.num_runs(), cost().nanoseconds, params.num_threads());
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

absl::StatusOr<ThunkPtr> CreateThunk(ThunkInfo info, const op::Gather& op) {
  RETURN_IF_ERROR(ExpectPlainOperands(info, op));
  return std::make_unique<GatherThunk>(std::move(info), op);
}

}  // namespace thunkrt
