#include "backends/highway/product/blocking.h"

#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/highway/gemm/block_product.h"

namespace thunkrt {
namespace {

// More rows would reuse each panel more, but fall out of cache between panels.
constexpr int64_t kMaxBlockRows = 192;
// Fewer are too little work to hide the fetching of a panel behind.
constexpr int64_t kLeastBlockRows = 48;
// Rows are cut only once blocks are this many times as tall as they are wide,
// since each cut reads or packs the right operand again.
constexpr int64_t kPreferredAspect = 4;
// With so many blocks for each thread, an odd one out no longer matters.
constexpr int64_t kPlentyOfBlocks = 8;
// With fewer rows to cut, blocks are evened out a panel at a time.
constexpr int64_t kMinRowsForWideBlocks = 96;
// Blocks whose largest is within this of their mean keep threads equally busy.
constexpr double kMaxImbalance = 1.08;
// Bounds the memory that a plan takes, whatever strides of 0 make possible.
constexpr int64_t kMaxSegments = int64_t{1} << 24;

}  // namespace

BlockPlace Blocking::Place(int64_t block) const {
  const int64_t parts = rows.parts * columns.parts;
  const int64_t batch = batch_inner ? block % batches : block / parts;
  block = batch_inner ? block / batches : block % parts;
  const int64_t down = rows_inner ? block % rows.parts : block / columns.parts;
  const int64_t across =
      rows_inner ? block / rows.parts : block % columns.parts;
  const int64_t row = rows.Begin(down);
  const int64_t column = columns.Begin(across);
  return {batch * rows.size + row, rows.Begin(down + 1) - row, column,
          columns.Begin(across + 1) - column};
}

BlockShape ShapeForTiles(const gemm::Microkernels& kernels, int64_t rows,
                         int64_t columns) {
  int64_t panels =
      kernels.WidestPanels(std::min<int64_t>(rows, kernels.max_rows));
  if (CeilDiv(columns, kernels.panel_columns) >= 2 * kPlentyOfBlocks) {
    panels = std::max(panels, gemm::kPanelsTogether);
  } else if (rows > gemm::kMaxWideRows && rows < kMinRowsForWideBlocks) {
    panels = 1;
  }
  return {kernels.max_rows,
          panels * kernels.panel_columns,
          ByteWidth(kernels.sum_type),
          kMaxBlockRows,
          kPreferredAspect,
          kLeastBlockRows,
          gemm::kPanelsTogether * kernels.panel_columns};
}

Blocking ChooseBlocking(const Target& target, const BlockShape& shape,
                        int64_t batches, int64_t rows, int64_t columns,
                        double nanoseconds, int num_threads) {
  Blocking blocking;
  blocking.batches = batches;
  Partition& down = blocking.rows;
  Partition& across = blocking.columns;
  down = {rows, shape.row_unit, CeilDiv(rows, shape.max_rows)};
  across = {columns, shape.column_unit};
  const int64_t unit_bytes = down.max_size() * across.unit * shape.sum_bytes;
  // A block's sums stay in L2 too, between chunks and for the epilogue.
  const int64_t sums_bytes = target.l2_bytes * 3 / 16;
  across.parts =
      CeilDiv(across.units(), std::max<int64_t>(1, sums_bytes / unit_bytes));

  const int64_t wanted_tasks =
      WorkSplit::Tasks(target.product_grain, nanoseconds, num_threads);
  const int64_t sharers = std::min<int64_t>(wanted_tasks, num_threads);
  const auto count = [&] { return batches * down.parts * across.parts; };
  std::optional<std::pair<int64_t, int64_t>> balanced;  // The last such cut.
  while (true) {
    if (balanced &&
        ((down.max_size() < shape.least_rows && down.parts > balanced->first) ||
         (across.max_size() < shape.least_columns &&
          across.parts > balanced->second))) {
      std::tie(down.parts, across.parts) = *balanced;
      break;
    }
    const bool plenty = count() >= kPlentyOfBlocks * sharers;
    const bool even = plenty || count() % sharers == 0;
    if (count() >= wanted_tasks && even) break;
    const double covered = 1.0 * down.parts * std::min(rows, down.max_size()) *
                           across.parts * std::min(columns, across.max_size());
    if (plenty ||
        (even && covered <= kMaxImbalance * RoundUp(rows, down.unit) * columns))
      balanced = {down.parts, across.parts};
    const bool can_cut_rows = down.parts < down.units();
    const bool tall = down.max_size() > shape.aspect * across.max_size();
    if (across.parts < across.units() && !(tall && can_cut_rows)) {
      // Parts of one unit and of two would make very unequal tasks.
      if (2 * ++across.parts > across.units()) across.parts = across.units();
    } else if (can_cut_rows) {
      ++down.parts;
    } else {
      break;
    }
  }
  const int64_t blocks = count();
  const bool one_each = blocks < 2 * wanted_tasks &&
                        wanted_tasks >= num_threads && num_threads > 1;
  blocking.split = WorkSplit(blocks, one_each ? blocks : wanted_tasks);
  // Threads then share the smaller operand, and split the larger.
  blocking.rows_inner = columns > rows;
  return blocking;
}

absl::StatusOr<DepthPlan> PlanDepth(const gemm::Microkernels& kernels,
                                    Axes depth, int64_t max_steps) {
  const int64_t step_bytes = kernels.step_depth * ByteWidth(kernels.lhs_type);
  depth.back().size = CeilDiv(depth.back().size, kernels.step_depth);
  depth.back().strides[0] *= kernels.step_depth;
  depth = Collapse(depth, {0});
  const bool contiguous =
      !kernels.columnwise && depth.back().strides[0] == step_bytes;
  const int64_t run = contiguous ? depth.back().size : 1;

  DepthPlan plan;
  plan.steps = Count(depth);
  const int64_t shortest = std::min(run, max_steps);
  if (plan.steps / shortest > kMaxSegments) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a sum of ", plan.steps, " terms is too long"));
  }
  const int64_t chunks = std::max<int64_t>(1, CeilDiv(plan.steps, max_steps));
  for (int64_t i = 0, step = 0; i < chunks; ++i) {
    const int64_t end = PartBegin(plan.steps, chunks, i + 1);
    Chunk chunk{step, end - step, std::ssize(plan.segments), 0};
    for (; step < end; ++chunk.segments) {
      int64_t steps = std::min(end - step, run - step % run);

      const int64_t begin = OffsetOf(depth, step, 0);
      plan.segments.push_back({begin, begin + steps * step_bytes});
      step += steps;
    }
    plan.chunks.push_back(chunk);
  }
  return plan;
}

}  // namespace thunkrt
