#include "backends/highway/tile/loop_nest.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "backends/highway/tile/kernel_table.h"
#include "base/axes.h"

namespace thunkrt::tile {
namespace {

// Smaller tiles are mostly the overhead of steps, and larger ones gain nothing.
constexpr int64_t kSmallestTile = 128;
constexpr int64_t kLargestTile = 2048;
// Tiles are a multiple of this wide: four vectors of f32, or two with AVX-512.
constexpr int64_t kColumnGranule = 32;
// The rows of a tile that is transposed, or reduced down its columns.
constexpr int64_t kTallTileRows = 16;

// Costs in cycles, which only rank the choices of vector dimension.
constexpr double kCyclesPerRowOfStep = 3;
constexpr double kCyclesPerRowOfReduction = 12;
constexpr double kCyclesPerShuffledElement = 0.3;
constexpr double kCyclesPerGatheredElement = 1.5;
constexpr int64_t kLongestShuffledStride = 4;

double Span(const Loop& loop) {
  double span = 0;
  for (const int64_t stride : loop.strides) span += std::abs(stride);
  return span;
}

class AxisChooser {
 public:
  AxisChooser(const LoopNest& nest, bool reduces, int64_t num_steps)
      : nest_(nest), reduces_(reduces), num_steps_(num_steps) {}

  bool CanCross(const Loop& rows, const Loop& columns) const {
    return &rows != &columns && (!reduces_ || rows.reduces != columns.reduces);
  }

  // Cycles for each element.
  double Cost(const Loop& rows, const Loop& columns) const {
    const double vectors = CeilDiv(columns.size, nest_.target().f32_lanes);
    const double tile =
        std::min<double>(1.0 * rows.size * columns.size, kLargestTile);
    double cost = num_steps_ * (vectors + kCyclesPerRowOfStep) / columns.size +
                  num_steps_ * kCyclesPerRowOfReduction / tile;
    if (columns.reduces) cost += kCyclesPerRowOfReduction / columns.size;
    for (int i = 0; i < nest_.num_inputs + nest_.num_outputs; ++i) {
      const int64_t width = ByteWidth(nest_.operands[i].type);
      const int64_t step = columns.strides[i] / width;
      if (step == 0 || step == 1) continue;
      const bool shuffles =
          rows.strides[i] == width || (i < nest_.num_inputs && step >= -1 &&
                                       step <= kLongestShuffledStride);
      const double each =
          shuffles ? kCyclesPerShuffledElement : kCyclesPerGatheredElement;
      // Scattered writes cost more than scattered reads.
      cost += i < nest_.num_inputs ? each : 1.5 * each;
    }
    return cost;
  }

 private:
  const LoopNest& nest_;
  bool reduces_;
  int64_t num_steps_;
};

bool Transposes(const LoopNest& nest) {
  for (int i = 0; i < nest.num_inputs + nest.num_outputs; ++i) {
    const auto [row, column] = nest.StridesOf(i);
    if (row != 0 && std::abs(row) < std::abs(column)) return true;
  }
  return false;
}

// Equal parts, so that the last is not a sliver.
int64_t SplitColumns(int64_t columns, int64_t most) {
  most = std::max(most / kColumnGranule, int64_t{1}) * kColumnGranule;
  return std::min(columns, RoundUp(CeilDiv(columns, CeilDiv(columns, most)),
                                   kColumnGranule));
}

}  // namespace

void ArrangeLoops(std::vector<Loop> loops, int64_t num_steps, LoopNest& nest) {
  const bool reduces = std::ranges::any_of(loops, &Loop::reduces);
  std::ranges::stable_sort(loops, std::greater(), Span);
  JoinLoops(loops, LoopOrder::kFree, [](const Loop& a, const Loop& b) {
    return a.reduces == b.reduces;
  });
  // Loops of one trip stand in where the tile has no use for an axis.
  const Dims unmoving(nest.operands.size(), 0);
  loops.insert(loops.begin(), {{1, reduces, unmoving}, {1, false, unmoving}});

  const AxisChooser chooser(nest, reduces, num_steps);
  const Loop* best_rows = &loops[0];
  const Loop* best_columns = &loops[1];
  double least = chooser.Cost(*best_rows, *best_columns);
  for (const Loop& columns : loops) {
    for (const Loop& rows : loops) {
      if (!chooser.CanCross(rows, columns)) continue;
      const double cost = chooser.Cost(rows, columns);
      if (cost > least || (columns.size == 1 && rows.size == 1)) continue;
      least = cost;  // Of equals, the later has the shorter strides.
      best_rows = &rows;
      best_columns = &columns;
    }
  }
  nest.rows = *best_rows;
  nest.columns = *best_columns;
  for (Loop& loop : loops) {
    if (&loop != best_rows && &loop != best_columns && loop.size > 1) {
      nest.outer.push_back(std::move(loop));
    }
  }
}

void SizeTiles(int64_t bytes_per_element, bool revisits, LoopNest& nest) {
  Loop& rows = nest.rows;
  Loop& columns = nest.columns;
  const Target& target = nest.target();
  // Registers take half of L1, and operands stream through the rest. A row that
  // is visited again is kept in L2 rather than computed twice.
  const int64_t tile_bytes = target.l1_bytes / 2;
  const int64_t revisited_bytes = target.l2_bytes * 3 / 8;
  const int64_t elements =
      std::clamp(tile_bytes / bytes_per_element, kSmallestTile, kLargestTile);
  const int64_t whole_row =
      (revisits ? revisited_bytes : tile_bytes) / bytes_per_element;

  int64_t least_rows = Transposes(nest) || rows.reduces ? kTallTileRows : 1;
  if (rows.reduces && revisits && rows.size <= whole_row / kColumnGranule) {
    least_rows = rows.size;
  }
  least_rows = std::min(least_rows, rows.size);
  // Tall tiles still span some cache lines.
  const int64_t widest =
      least_rows > 1 && !revisits
          ? std::max(elements / least_rows, 2 * kColumnGranule)
          : elements / least_rows;
  columns.tile_size = columns.reduces && columns.size <= whole_row / least_rows
                          ? columns.size
                          : SplitColumns(columns.size, widest);
  // A ragged tile copies its operands, so the last few columns get their own.
  if (nest.sizes_are_fixed && !columns.reduces &&
      columns.tile_size > 2 * kColumnGranule) {
    columns.tile_size -= columns.tile_size % (VectorBytes() / sizeof(float));
  }
  rows.tile_size =
      std::clamp(elements / RoundUp(columns.tile_size, target.f32_lanes),
                 least_rows, rows.size);
  rows.axis = kPerRow;
  columns.axis = kPerColumn;
}

}  // namespace thunkrt::tile
