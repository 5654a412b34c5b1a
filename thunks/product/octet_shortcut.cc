// Multiplies u8 by s8 with Method::kOctets, and repairs what overflowed. After
// a relu most bytes are small, and there is next to nothing to repair.

#include <algorithm>
#include <memory>

#include "base/status.h"
#include "kernels/gemm/block_product.h"
#include "kernels/gemm/octet_repair.h"
#include "thunks/product/shortcut.h"

namespace thunkrt {
namespace {

using gemm::Method;

// The share of octets at risk whose repair takes what the kernel saves.
constexpr double kBreakEvenRisk = 0.22;
constexpr double kQuadsBreakEvenRisk = 0.03;  // That way is nearly as fast.

// Two panels of so many steps take a quarter of L2.
constexpr int64_t kChunkSteps = 512;
// Each block looks for risks in its rows, so wide ones are better.
constexpr int64_t kMaxBlockRows = 96;
constexpr double kPreferredAspect = 1;
// The finish fetches its operands so many rows ahead.
constexpr int64_t kFinishedRows = 6;

class OctetShortcut final : public Shortcut {
 public:
  static ShortcutOrError Create(const Problem& problem) {
    const Method method = problem.dense.choice().method;
    if ((method != Method::kQuads && method != Method::kWidenedQuads) ||
        !IsWorthSampling(problem)) {
      return nullptr;
    }
    const Contraction& contraction = problem.contraction;
    auto self = std::make_unique<OctetShortcut>(method == Method::kQuads);
    const gemm::Microkernels& kernels = self->multiplier_.kernels();
    if (self->repair_.repair == nullptr ||
        contraction.depth.back().size % kernels.step_depth != 0) {
      return nullptr;
    }
    ASSIGN_OR_RETURN(self->depth_,
                     PlanDepth(kernels, LoopsOf(contraction.depth, contraction.lhs), 0,
                               kChunkSteps));
    BlockShape shape = ShapeForTiles(kernels, gemm::Count(contraction.rows),
                                     contraction.columns.size);
    shape.max_rows = kMaxBlockRows;
    shape.aspect = kPreferredAspect;
    RETURN_IF_ERROR(self->Plan(problem, shape, 0));
    return self;
  }

  explicit OctetShortcut(bool small_weights)
      : safe_sum_(INT16_MAX /
                  (small_weights ? gemm::kLargestQuadWeight : -INT8_MIN)),
        break_even_(small_weights ? kQuadsBreakEvenRisk : kBreakEvenRisk) {}

  std::string_view name() const override { return "octets"; }

 private:
  bool PaysFor(const gemm::SliceRows& samples) const override {
    return repair_.count_risks(samples, kSampleBytes, safe_sum_) <=
           break_even_ * kSamples * kSampleBytes / gemm::kOctetBytes;
  }

  void Compute(const Work& work) const override {
    const gemm::Microkernels& kernels = multiplier_.kernels();
    gemm::Finish keep;
    keep.out = work.sums;
    keep.out_stride = work.sums_stride;
    gemm::Block block = {};
    block.row_offsets = work.rows.offsets;
    block.rows = work.rows.count;
    gemm::Panel& panel = block.panel;
    panel.lhs = work.rows.lhs;
    panel.step_stride = kernels.step_bytes;
    panel.panel_stride = work.panels.stride;
    panel.columns = work.columns;
    panel.addends[0] = {work.sums, work.sums_stride};
    for (const Chunk& chunk : depth_.chunks) {
      panel.segments = depth_.SegmentsOf(chunk);
      panel.num_addends = chunk.first_step == 0 ? 0 : 1;
      panel.rhs = work.panels.data + chunk.first_step * kernels.step_bytes;
      block.prefetch_steps = chunk.steps;
      block.next_rhs =
          &chunk != &depth_.chunks.back()
              ? panel.rhs + chunk.steps * kernels.step_bytes
              : work.panels.data + CeilDiv(work.columns, kernels.panel_columns) *
                                       panel.panel_stride;
      multiplier_.Run(block, keep);
      repair_.repair(block, safe_sum_, work.sums, work.sums_stride);
    }
    for (int64_t row = 0; row < block.rows; row += kFinishedRows) {
      const int64_t end = std::min(row + kFinishedRows, block.rows);
      gemm::PrefetchUpcoming(work.finish, end,
                             std::min(kFinishedRows, block.rows - end), 0,
                             work.columns);
      Finish(work, row, end - row, 0, work.columns);
    }
  }

  const gemm::BlockProduct multiplier_{Method::kOctets, ElementType::kS8};
  const gemm::OctetRepair repair_ = gemm::SelectOctetRepair();
  const int16_t safe_sum_;
  const double break_even_;
  DepthPlan depth_;
};

}  // namespace

ShortcutOrError PlanOctetShortcut(const Shortcut::Problem& problem) {
  return OctetShortcut::Create(problem);
}

}  // namespace thunkrt
