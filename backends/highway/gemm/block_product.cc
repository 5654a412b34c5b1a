#include "backends/highway/gemm/block_product.h"

#include <algorithm>

#include "base/shape.h"
#include "base/tensor.h"

namespace thunkrt::gemm {

namespace {

using Op = FinishStep::Op;

// Shallow tiles are done several at a time, to share the cost of the calls. A
// strip of them has at most so many steps in all, so that its rows stay in L1
// for the next panels, and so many bytes of sums.
constexpr int64_t kStripSteps = 256;
constexpr int64_t kStripBytes = 6 << 10;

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
        panel_(block.panel),
        streams_(block.streams && kernels_.streaming_tile != nullptr) {
    if (block.rows > kernels_.max_rows) {
      tiles_ = CeilDiv(block.rows, kernels_.max_rows);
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
    const int64_t widest =
        streams_ ? 1
                 : kernels_.WidestPanels(short_rows + (tall_tiles > 0 ? 1 : 0));
    const int64_t strip = TilesInStrip(widest);
    const int64_t vectors =
        CeilDiv(2 * block_.panel.columns, kernels_.panel_columns);
    const int64_t panels = CeilDiv(vectors, 2);
    const bool resident =
        block_.prefetch_steps == 0 &&
        panel_.step_stride == kernels_.step_bytes &&
        panels * panel_.panel_stride <= product_.resident_bytes_;
    const int64_t group = resident ? panels : std::max(kPanelsTogether, widest);
    for (int64_t first = 0, end = 0; first < panels; first = end) {
      // A last lone vector would have too few sums for a tile of its own.
      end = 2 * (first + group) + 1 >= vectors ? panels : first + group;
      const std::byte* ahead =
          end < panels ? block_.panel.rhs + end * panel_.panel_stride
                       : block_.next_rhs;
      if (block_.prefetch_steps == 0) ahead = block_.panel.rhs;
      const int64_t end_vector = std::min(2 * end, vectors);
      for (int64_t t = 0, row = 0; t < tiles_;) {
        const bool tall = t < tall_tiles;
        const int64_t rows = short_rows + (tall ? 1 : 0);
        const int64_t count = std::min(strip, (tall ? tall_tiles : tiles_) - t);
        for (int64_t v = 2 * first, taken = 0; v < end_vector; v += taken) {
          taken = ChooseVectors(rows, end_vector - v, 2 * widest);
          RunStrip(row, rows, count, v / 2, taken,
                   ahead + (v / 2 - first) * panel_.panel_stride +
                       t * prefetch_share_);
        }
        t += count;
        row += count * rows;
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

  int64_t TilesInStrip(int64_t panels) const {
    if (tiles_ == 1) return 1;
    int64_t steps = 0;  // Or near enough: most take four bytes of a row.
    for (const Segment& segment : panel_.segments)
      steps += CeilDiv(segment.end - segment.begin, 4);
    const int64_t tile_bytes = kernels_.max_rows * panels *
                               kernels_.panel_columns * product_.sum_bytes_;
    return std::clamp<int64_t>(kStripSteps / std::max<int64_t>(steps, 1), 1,
                               kStripBytes / tile_bytes);
  }

  // The width of the next tile, when so many vectors are left. Only the last
  // can be odd.
  int64_t ChooseVectors(int64_t rows, int64_t left, int64_t most) const {
    const auto& tiles = kernels_.tiles[rows];
    if (left <= most && tiles[left] != nullptr) return left;
    if (left == 5 && tiles[3] != nullptr) return 2;
    int64_t vectors = std::min(most, RoundUp(left, 2));
    while (tiles[vectors] == nullptr) vectors -= 2;
    return vectors;
  }

  // `count` tiles of `rows` each.
  void RunStrip(int64_t row, int64_t rows, int64_t count, int64_t first_panel,
                int64_t vectors, const std::byte* prefetch) {
    const Panel& whole = block_.panel;
    const int64_t column = first_panel * kernels_.panel_columns;
    const int64_t width = vectors * kernels_.panel_columns / 2;
    const int64_t columns = std::min(width, whole.columns - column);
    const TileKernel kernel = streams_ && vectors == 2
                                  ? kernels_.streaming_tile
                                  : kernels_.tiles[rows][vectors];
    panel_.rhs = whole.rhs + first_panel * whole.panel_stride;
    panel_.column = column;
    panel_.columns = columns;
    // Or else a kernel would read the addends beyond their last column.
    const bool fits = columns == width || kernels_.masks_columns;
    panel_.num_addends = fits ? num_addends_ : whole.num_addends;
    panel_.lower_bound = fits ? lower_bound_ : nullptr;
    panel_.upper_bound = fits ? upper_bound_ : nullptr;
    const int first_step = fits ? absorbed_steps_ : 0;

    const int64_t out_stride = finish_.out_stride;
    std::byte* out =
        finish_.out + row * out_stride + column * product_.sum_bytes_;
    PrefetchUpcoming(finish_, row, count * rows, column, columns);
    const int64_t* offsets = block_.row_offsets + row;
    if (fits && first_step == finish_.num_steps) {
      return kernel(panel_, {offsets, row, out, out_stride, prefetch, count});
    }
    const int64_t stride = width * product_.sum_bytes_;
    kernel(panel_, {offsets, row, buffer_, stride, prefetch, count});
    product_.finish_(finish_, {buffer_, stride, row, column, count * rows,
                               columns, first_step});
  }

  const BlockProduct& product_;
  const Microkernels& kernels_;
  const Block& block_;
  const Finish& finish_;
  Panel panel_;
  const bool streams_;
  int num_addends_ = panel_.num_addends;
  const std::byte* lower_bound_ = nullptr;
  const std::byte* upper_bound_ = nullptr;
  int absorbed_steps_ = 0;

  int64_t tiles_ = 1;
  int64_t prefetch_share_ = 0;
  alignas(kAlignment) std::byte buffer_[kStripBytes];
};

void BlockProduct::Run(const Block& block, const Finish& finish) const {
  Walk(*this, block, finish).Run();
}

}  // namespace thunkrt::gemm
