#include "backends/highway/gemm/block_product.h"

#include <algorithm>

#include "base/shape.h"
#include "base/tensor.h"

namespace thunkrt::gemm {

namespace {

using Op = FinishStep::Op;

}  // namespace

BlockProduct::BlockProduct(const Target& target, Method method,
                           ElementType rhs_type)
    : kernels_(SelectMicrokernels(method, rhs_type)),
      finish_(SelectFinishKernel(ByteWidth(kernels_.sum_type))),
      sum_bytes_(ByteWidth(kernels_.sum_type)),
      resident_bytes_(target.l1_bytes / 2) {}

// The state of one Run. Rows are shared among the tiles as evenly as can be,
// since a short tile has too few sums to keep the multipliers busy.
class BlockProduct::Walk {
 public:
  Walk(const BlockProduct& product, const Block& block, const Finish& finish)
      : product_(product),
        kernels_(product.kernels_),
        block_(block),
        finish_(finish),
        panel_(block.panel) {
    if (block.rows > kernels_.max_rows) {
      tiles_ = CeilDiv(block.rows, kernels_.max_rows);
    } else if (block.rows <= kMaxWideRows &&
               kernels_.wide_tiles[block.rows] != nullptr) {
      wide_panels_ = WidePanels(block.rows);
    }
    if (kernels_.takes_addends) AbsorbSteps();
    if (block.prefetch_steps == 0) return;
    // Each tile fetches its share of a contiguous panel, or else all of it.
    panel_.prefetch_stride = panel_.step_stride;
    if (panel_.step_stride == kernels_.step_bytes) {
      panel_.prefetch_stride = CeilDiv(panel_.step_stride, tiles_);
      prefetch_share_ = block.prefetch_steps * panel_.step_stride / tiles_;
    }
  }

  void Run() {
    const int64_t short_rows = block_.rows / tiles_;
    const int64_t tall_tiles = block_.rows % tiles_;
    const int64_t panels =
        CeilDiv(block_.panel.columns, kernels_.panel_columns);
    const bool resident =
        block_.prefetch_steps == 0 &&
        panel_.step_stride == kernels_.step_bytes &&
        panels * panel_.panel_stride <= product_.resident_bytes_;
    const int64_t group =
        resident ? panels : std::max(kPanelsTogether, wide_panels_);
    for (int64_t first = 0; first < panels; first += group) {
      const int64_t end = std::min(panels, first + group);
      const std::byte* ahead =
          end < panels ? block_.panel.rhs + end * panel_.panel_stride
                       : block_.next_rhs;
      if (block_.prefetch_steps == 0) ahead = block_.panel.rhs;
      for (int64_t t = 0, row = 0; t < tiles_; ++t) {
        const int64_t rows = short_rows + (t < tall_tiles ? 1 : 0);
        for (int64_t p = first, count = 0; p < end; p += count) {
          count = p + wide_panels_ <= end ? wide_panels_ : 1;
          RunTile(
              row, rows, p, count,
              ahead + (p - first) * panel_.panel_stride + t * prefetch_share_);
        }
        row += rows;
      }
    }
  }

 private:
  // Has the micro-kernel do the first steps of the finish, if it can.
  void AbsorbSteps() {
    const Op add = IsInteger(kernels_.sum_type) ? Op::kAddInteger : Op::kAdd;
    for (; absorbed_steps_ < finish_.num_steps; ++absorbed_steps_) {
      const FinishStep& step = finish_.steps[absorbed_steps_];
      if (upper_bound_ != nullptr) return;
      if (step.op == Op::kAtMost) {
        upper_bound_ = step.operand;
      } else if (step.op == Op::kAtLeast && lower_bound_ == nullptr) {
        lower_bound_ = step.operand;
      } else if (step.op == add && step.column_stride != 0 &&
                 lower_bound_ == nullptr && num_addends_ < kMaxAddends) {
        panel_.addends[num_addends_++] = {step.operand, step.row_stride};
      } else {
        return;
      }
    }
  }

  void RunTile(int64_t row, int64_t rows, int64_t first_panel, int64_t panels,
               const std::byte* prefetch) {
    const Panel& whole = block_.panel;
    const int64_t column = first_panel * kernels_.panel_columns;
    int64_t width = panels * kernels_.panel_columns;
    const int64_t columns = std::min(width, whole.columns - column);
    TileKernel kernel =
        panels > 1 ? kernels_.wide_tiles[rows] : kernels_.tiles[rows];
    if (2 * columns <= kernels_.panel_columns &&
        kernels_.half_tiles[rows] != nullptr) {
      kernel = kernels_.half_tiles[rows];
      width /= 2;
    }
    panel_.rhs = whole.rhs + first_panel * whole.panel_stride;
    panel_.column = column;
    panel_.columns = columns;
    // A kernel would read the addends beyond their last column.
    const bool full = columns == width;
    panel_.num_addends = full ? num_addends_ : whole.num_addends;
    panel_.lower_bound = full ? lower_bound_ : nullptr;
    panel_.upper_bound = full ? upper_bound_ : nullptr;
    const int first_step = full ? absorbed_steps_ : 0;

    const int64_t out_stride = finish_.out_stride;
    std::byte* out =
        finish_.out + row * out_stride + column * product_.sum_bytes_;
    PrefetchUpcoming(finish_, row, rows, column, columns);
    const int64_t* offsets = block_.row_offsets + row;
    if (full && first_step == finish_.num_steps) {
      return kernel(panel_, {offsets, row, out, out_stride, prefetch});
    }
    const int64_t stride = width * product_.sum_bytes_;
    kernel(panel_, {offsets, row, buffer_, stride, prefetch});
    product_.finish_(finish_,
                     {buffer_, stride, row, column, rows, columns, first_step});
  }

  const BlockProduct& product_;
  const Microkernels& kernels_;
  const Block& block_;
  const Finish& finish_;
  Panel panel_;
  int num_addends_ = panel_.num_addends;
  const std::byte* lower_bound_ = nullptr;
  const std::byte* upper_bound_ = nullptr;
  int absorbed_steps_ = 0;
  int64_t tiles_ = 1;
  int64_t wide_panels_ = 1;
  int64_t prefetch_share_ = 0;
  alignas(kAlignment) std::byte buffer_[kMaxTileBytes];
};

void BlockProduct::Run(const Block& block, const Finish& finish) const {
  Walk(*this, block, finish).Run();
}

}  // namespace thunkrt::gemm
