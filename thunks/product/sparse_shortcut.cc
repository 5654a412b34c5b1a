// Skips the zeros of the left operand, of which a relu leaves about half.

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/status.h"
#include "base/tensor.h"
#include "kernels/gemm/weight_ranges.h"
#include "kernels/gemm/widen_bytes.h"
#include "thunks/product/shortcut.h"

namespace thunkrt {
namespace {

using gemm::kCacheLine;
using gemm::kSparseStepBytes;

// With less, the fixed cost of a row takes what skipping saves.
constexpr int64_t kMinPanels = 2;
constexpr int64_t kMinSliceSteps = 24;

// The share of steps that are not zero at which both ways take as long. Each
// weight is loaded for every row, rather than for every sixth.
constexpr double kBreakEvenDensity = 0.66;
constexpr double kIntegerBreakEvenDensity = 0.85;  // Loads matter less here.
// What a mask costs for each step, as a share of one panel's multiplications.
constexpr double kMaskCost = 0.5;

// Slices of four panels fill half of L1, and have just enough sums in flight.
constexpr int64_t kPreferredSlicePanels = 4;
// Wide blocks share each row's mask among more slices, and tall ones share each
// slice's trip to L1 among more rows.
constexpr int64_t kMaxBlockRows = 96;
constexpr double kPreferredAspect = 0.75;
// The last slice's sums are finished so many rows at a time, while in L1.
constexpr int64_t kFinishedRows = 12;

// The number of panels that blocks are a multiple of.
int64_t PanelsPerSlice(int64_t panels, int64_t most) {
  if (panels <= most) return panels;
  for (int64_t count = std::min(kPreferredSlicePanels, most); count <= most;
       ++count) {
    if (panels % count == 0) return count;
  }
  return CeilDiv(panels, CeilDiv(panels, most));
}

class SparseShortcut final : public Shortcut {
 public:
  static ShortcutOrError Create(const Problem& problem) {
    if (!Applies(problem)) return nullptr;
    auto self = std::make_unique<SparseShortcut>(problem.dense);
    const int64_t panels =
        CeilDiv(problem.contraction.columns.size, self->panel_columns_);
    // A micro-kernel skips the empty half of a last panel.
    const int64_t halves =
        CeilDiv(2 * problem.contraction.columns.size, self->panel_columns_);
    const double widest = self->widen_ != nullptr ? kIntegerBreakEvenDensity : kBreakEvenDensity;
    self->break_even_ = (widest * halves / 2 - kMaskCost) / panels;
    const BlockShape shape{
        .column_unit = self->panel_columns_ *
                       PanelsPerSlice(panels, self->kernels_.max_panels),
        .sum_bytes = kSumBytes,
        .max_rows = kMaxBlockRows,
        .aspect = kPreferredAspect};
    RETURN_IF_ERROR(self->Plan(
        problem, shape, self->widen_ != nullptr ? gemm::kMaxSliceBytes : 0));
    return self;
  }

  explicit SparseShortcut(const BlockedProduct& dense)
      : kernels_(gemm::SelectSparseKernels(dense.kernels().lhs_type)),
        panel_columns_(dense.kernels().panel_columns),
        step_bytes_(dense.kernels().step_bytes) {
    const ElementType weights = dense.choice().rhs_type;
    if (weights != ElementType::kF32) widen_ = gemm::SelectWidenKernel(weights);
    CutDepth(dense.depth().segments);
  }

  std::string_view name() const override { return "sparse"; }

 private:
  static constexpr int64_t kSampleSteps = kSampleBytes / kSparseStepBytes;

  // The steps of one slice.
  struct Stretch {
    int64_t lhs_offset = 0;
    int64_t first_step = 0;
    int64_t steps = 0;
  };

  static bool Applies(const Problem& problem) {
    using enum ElementType;
    const BlockedProduct& dense = problem.dense;
    const auto [method, type] = dense.choice();
    const DepthPlan& depth = dense.depth();
    const int64_t panels = CeilDiv(problem.contraction.columns.size,
                                   dense.kernels().panel_columns);
    if (method != gemm::Method::kOuterProducts || panels < kMinPanels ||
        depth.steps < kMinSliceSteps * std::ssize(depth.segments) ||
        !IsWorthSampling(problem)) {
      return false;
    }
    if (type != kF32) return type == kS8 || type == kU8;
    // Zero times any other weight is NaN.
    return gemm::AreFinite(reinterpret_cast<const float*>(dense.packed()),
                           gemm::Count(problem.contraction.batch) * panels *
                               depth.steps * dense.kernels().panel_columns);
  }

  void CutDepth(const std::vector<gemm::Segment>& segments) {
    int64_t first_step = 0;
    for (size_t i = 0; i < segments.size();) {
      // Segments that only the end of a chunk parts are joined again.
      gemm::Segment run = segments[i++];
      while (i < segments.size() && segments[i].begin == run.end)
        run.end = segments[i++].end;
      const int64_t steps = (run.end - run.begin) / kSparseStepBytes;
      const Partition cut{steps, kCacheLine / kSparseStepBytes,
                          CeilDiv(steps, gemm::kMaxSliceSteps)};
      for (int64_t part = 0; part < cut.parts; ++part) {
        const int64_t begin = cut.Begin(part);
        stretches_.push_back({run.begin + begin * kSparseStepBytes,
                              first_step + begin, cut.Begin(part + 1) - begin});
      }
      first_step += steps;
    }
  }

  bool PaysFor(const gemm::SliceRows& samples) const override {
    return kernels_.count_nonzeros(samples, kSampleSteps) <=
           break_even_ * kSamples * kSampleSteps;
  }

  void Compute(const Work& work) const override {
    const int64_t panels = CeilDiv(work.columns, panel_columns_);
    const int64_t slices = CeilDiv(panels, kernels_.max_panels);
    const auto at = [&](int64_t panel, int64_t step) {
      const auto [data, stride] = work.panels;
      return gemm::SlicePanels{data + panel * stride + step * step_bytes_,
                               stride};
    };
    std::array<uint64_t, kMaxBlockRows + 1> masks;
    for (const Stretch& stretch : stretches_) {
      const bool last = &stretch == &stretches_.back();
      gemm::Slice slice{.rows = work.rows,
                        .steps = stretch.steps,
.masks = masks.data(),
                        .first = stretch.first_step == 0,
                        .sums_stride = work.sums_stride,
                        .lines_per_row = CeilDiv(stretch.steps * step_bytes_,
                                                 kCacheLine * work.rows.count)};
      slice.rows.lhs += stretch.lhs_offset;
      for (int64_t i = 0, panel = 0; i < slices; ++i) {
        const int64_t end = gemm::PartBegin(panels, slices, i + 1);
        slice.finds_masks = i == 0;
        slice.panels = at(panel, stretch.first_step);
        if (widen_ != nullptr)
          Widen(slice.panels, end - panel, stretch.steps, work.scratch);
        slice.sums = work.sums + panel * panel_columns_ * kSumBytes;
        slice.ahead = end < panels ? at(end, stretch.first_step)
                      : last       ? at(panels, 0)
                                   : at(0, stretch.first_step + stretch.steps);
        if (last) {
          MultiplyAndFinish(work, slice, panel, end);
        } else {
          kernels_.multiply[end - panel](slice, 0, work.rows.count);
        }
        panel = end;
      }
    }
  }

  // Bytes are widened once for all the rows, into `words`.
  void Widen(gemm::SlicePanels& slice, int64_t panels, int64_t steps,
             std::byte* words) const {
    const int64_t count = steps * step_bytes_;
    widen_(slice.data, words, {slice.stride, 1, 2 * count, 2}, panels, count);
    slice = {words, 2 * count};
  }

  void MultiplyAndFinish(const Work& work, const gemm::Slice& slice, int64_t panel,
                         int64_t end) const {
    const int64_t column = panel * panel_columns_;
    const int64_t columns =
        std::min(end * panel_columns_, work.columns) - column;
    for (int64_t row = 0; row < work.rows.count; row += kFinishedRows) {
      const int64_t rows = std::min(kFinishedRows, work.rows.count - row);
      gemm::PrefetchUpcoming(work.finish, row, rows, column, columns);
      kernels_.multiply[end - panel](slice, row, row + rows);
      Finish(work, row, rows, column, columns);
    }
  }

  const gemm::SparseKernels kernels_;
  const int64_t panel_columns_;
  const int64_t step_bytes_;
  double break_even_ = 0;
  gemm::WidenKernel widen_ = nullptr;
  std::vector<Stretch> stretches_;
};

}  // namespace

ShortcutOrError PlanSparseShortcut(const Shortcut::Problem& problem) {
  return SparseShortcut::Create(problem);
}

}  // namespace thunkrt
