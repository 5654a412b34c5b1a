#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "backends/highway/detection_kernels.h"
#include "backends/highway/sort_keys.h"
#include "runtime/create_thunk.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

// Lower for a higher score, and the same for 0 and -0.
int32_t FallingKey(float score) {
  const int32_t magnitude = std::bit_cast<int32_t>(score) & INT32_MAX;
  return std::signbit(score) ? magnitude : -magnitude;
}

// Its items are the lines of scores, one for each batch and class.
class SuppressOverlapsThunk final : public Thunk {
 public:
  SuppressOverlapsThunk(ThunkSetup info, int64_t most)
      : Thunk(std::move(info)),
        most_(most),
        classes_(inputs()[1].shape.dims[1]),
        boxes_(inputs()[1].shape.dims[2]),
        lines_(most == 0 ? 0 : outputs()[0].shape.dims[0] / most) {
    set_implementation("suppress-overlaps:greedy");
  }

  ThunkCost cost() const override {
    const double box = costs().scalar_element + most_ * costs().fused_term;
    return WorkSplit::Cost(target().grain, {.bytes = Thunk::cost().bytes},
                           lines_, lines_ * (costs().call + boxes_ * box));
  }

  absl::Status Prepare(const PrepareParams& params) override {
    if (lines_ == 0) return absl::OkStatus();
    ScratchLayout shared;
    chosen_ = shared.Add<int32_t>(lines_ * most_);
    counts_ = shared.Add<int64_t>(lines_);
    set_scratch_bytes(shared.bytes());
    ScratchLayout task;
    keys_ = task.Add<int32_t>(boxes_);
    candidates_ = task.Add<int32_t>(boxes_);
    order_ = task.Add<int64_t>(boxes_);
    taken_ = task.Add<float>(SeparateBoxesScratch(most_));
    set_task_scratch_bytes(task.bytes());
    split_ = WorkSplit(target().grain, lines_, cost().nanoseconds,
                       params.num_threads());
    return absl::OkStatus();
  }

  absl::Status Execute(const ExecuteParams& params) const override {
    const float* boxes = params.Data<float>(inputs()[0]);
    const float* scores = params.Data<float>(inputs()[1]);
    const int64_t limit = std::min(*params.Data<int64_t>(inputs()[2]), most_);
    const float overlap = *params.Data<float>(inputs()[3]);
    int64_t* const rows = params.Data<int64_t>(outputs()[0]);
    int64_t* const total = params.Data<int64_t>(outputs()[1]);
    int32_t* chosen = chosen_.In(params.scratch);
    int64_t* counts = counts_.In(params.scratch);
    split_.Run(params, [&](int64_t begin, int64_t end, std::byte* scratch) {
      int64_t* order = order_.In(scratch);
      for (int64_t line = begin; line < end; ++line) {
        const int64_t count = SortCandidates(scores + line * boxes_, scratch);
        counts[line] =
            TakeSeparateBoxes(boxes + line / classes_ * boxes_ * 4, order,
                              count, limit, overlap, taken_.In(scratch));
        std::copy_n(order, counts[line], chosen + line * most_);
      }
    });
    int64_t* next = rows;
    for (int64_t line = 0; line < lines_; ++line) {
      for (int64_t i = 0; i < counts[line]; ++i) {
        *next++ = line / classes_;
        *next++ = line % classes_;
        *next++ = chosen[line * most_ + i];
      }
    }
    std::fill(next, rows + 3 * lines_ * most_, 0);
    *total = (next - rows) / 3;
    return absl::OkStatus();
  }

 private:
  // Lists the boxes that have a score in `order_`, best first, and counts them.
  int64_t SortCandidates(const float* scores, std::byte* scratch) const {
    int32_t* keys = keys_.In(scratch);
    int32_t* candidates = candidates_.In(scratch);
    int64_t count = 0;
    for (int32_t i = 0; i < boxes_; ++i) {
      if (std::isnan(scores[i])) continue;
      keys[count] = FallingKey(scores[i]);
      candidates[count++] = i;
    }
    int64_t* order = order_.In(scratch);
    FindLowestKeys({.words = keys, .count = count}, count, order);
    for (int64_t i = 0; i < count; ++i) order[i] = candidates[order[i]];
    return count;
  }

  const int64_t most_;
  const int64_t classes_;
  const int64_t boxes_;
  const int64_t lines_;
  WorkSplit split_;
  ScratchArray<int32_t> chosen_;
  ScratchArray<int64_t> counts_;
  ScratchArray<int32_t> keys_;
  ScratchArray<int32_t> candidates_;
  ScratchArray<int64_t> order_;
  ScratchArray<float> taken_;
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info,
                                     const op::SuppressOverlaps& op) {
  return std::make_unique<SuppressOverlapsThunk>(std::move(info),
                                                 op.most.fixed());
}

}  // namespace thunkrt
