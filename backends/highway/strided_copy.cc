#include "backends/highway/strided_copy.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "base/axes.h"

namespace thunkrt {
namespace {

// A transposed block reads this much of each source row: whole cache lines, yet
// few enough that rows a power of two apart do not evict one another.
constexpr int64_t kTransposedRunBytes = 128;
constexpr int64_t kWidestElement = 16;
// Shorter rows are mostly loop overhead, so the loops trade places.
constexpr int64_t kShortRow = 5;

constexpr double kCyclesPerRow = 6;

}  // namespace

StridedCopy::StridedCopy(const Target& machine, int64_t element_bytes,
                         DimsView dims, DimsView source_strides,
                         DimsView target_strides) {
  if (Product(dims) == 0) return;
  Axes axes;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) continue;
    const int64_t from = source_strides[i] * element_bytes;
    const int64_t to = target_strides[i] * element_bytes;
    if (to < 0) {  // Always write forwards.
      source_offset_ += (dims[i] - 1) * from;
      target_offset_ += (dims[i] - 1) * to;
    }
    axes.push_back({dims[i], {to < 0 ? -from : from, std::abs(to)}});
  }
  std::ranges::sort(axes, std::greater(),
                    [](const Axis& axis) { return axis.strides[1]; });
  JoinLoops(axes);
  for (const auto& [size, strides] : axes) {
    outer_.push_back({size, strides[0], strides[1]});
  }
  // A short contiguous run moves as one wide element.
  if (!outer_.empty() && outer_.back().source_stride == element_bytes &&
      outer_.back().target_stride == element_bytes) {
    const uint64_t run_bytes = outer_.back().size * element_bytes;
    if (run_bytes <= kWidestElement && std::has_single_bit(run_bytes)) {
      element_bytes = run_bytes;
      outer_.pop_back();
    }
  }
  ChooseBlocks(machine, element_bytes);
}

void StridedCopy::ChooseBlocks(const Target& machine, int64_t element_bytes) {
  if (outer_.size() < 2) outer_.insert(outer_.begin(), 2 - outer_.size(), {});
  columns_ = outer_.back();
  outer_.pop_back();
  // Rows follow the source's contiguous dimension, if the columns do not.
  auto rows = std::ranges::find(outer_, element_bytes, &Loop::source_stride);
  const bool transposes =
      rows != outer_.end() && std::abs(columns_.source_stride) > element_bytes;
  if (!transposes) rows = std::prev(outer_.end());
  rows_ = *rows;
  outer_.erase(rows);
  if (columns_.size < kShortRow && rows_.size > columns_.size) {
    std::swap(rows_, columns_);
  }

  // A block's source and target both stay in L1. It is also the least that a
  // task can be given.
  const int64_t block_elements = machine.l1_bytes / 2 / element_bytes;
  const int64_t least_rows = std::min(
      rows_.size, transposes ? kTransposedRunBytes / element_bytes : kShortRow);
  block_columns_ = std::min<int64_t>(
      columns_.size, std::bit_floor<uint64_t>(block_elements / least_rows));
  block_rows_ = std::min<int64_t>(
      rows_.size, std::bit_floor<uint64_t>(block_elements / block_columns_));
  int64_t planes = 1;
  for (const Loop& loop : outer_) planes *= loop.size;
  num_blocks_ = planes * CeilDiv(rows_.size, block_rows_) *
                CeilDiv(columns_.size, block_columns_);
  copy_ =
      BlockCopy(element_bytes, {rows_.source_stride, columns_.source_stride,
                                rows_.target_stride, columns_.target_stride});

  const bool contiguous = columns_.target_stride == element_bytes &&
                          std::abs(columns_.source_stride) <= element_bytes;
  const Costs& costs = machine.costs;
  const double per_element = costs.copied_byte * element_bytes +
                             (contiguous ? 0 : costs.strided_element);
  nanoseconds_ = (kCyclesPerRow * costs.cycle + per_element * columns_.size) *
                 rows_.size * planes;
}

void StridedCopy::Run(const std::byte* source, std::byte* target, int64_t task,
                      int64_t num_tasks) const {
  source += source_offset_;
  target += target_offset_;
  if (num_blocks_ <= 1) {
    if (task == 0 && num_blocks_ == 1) {
      copy_.Run(source, target, rows_.size, columns_.size);
    }
    return;
  }
  int64_t position = PartBegin(num_blocks_, num_tasks, task);
  int64_t left = PartBegin(num_blocks_, num_tasks, task + 1) - position;
  const auto next_digit = [&position](int64_t base) {
    return std::exchange(position, position / base) % base;
  };
  int64_t column =
      next_digit(CeilDiv(columns_.size, block_columns_)) * block_columns_;
  int64_t row = next_digit(CeilDiv(rows_.size, block_rows_)) * block_rows_;
  int64_t index[kMaxRank];
  const int rank = static_cast<int>(outer_.size());
  for (int i = rank - 1; i >= 0; --i) {
    index[i] = next_digit(outer_[i].size);
    source += index[i] * outer_[i].source_stride;
    target += index[i] * outer_[i].target_stride;
  }
  for (; left > 0; --left) {
    copy_.Run(
        source + row * rows_.source_stride + column * columns_.source_stride,
        target + row * rows_.target_stride + column * columns_.target_stride,
        std::min(block_rows_, rows_.size - row),
        std::min(block_columns_, columns_.size - column));
    column += block_columns_;
    if (column < columns_.size) continue;
    column = 0;
    row += block_rows_;
    if (row < rows_.size) continue;
    row = 0;
    for (int i = rank - 1; i >= 0; --i) {
      const int64_t step = index[i] + 1 < outer_[i].size ? 1 : -index[i];
      index[i] += step;
      source += step * outer_[i].source_stride;
      target += step * outer_[i].target_stride;
      if (step == 1) break;
    }
  }
}

}  // namespace thunkrt
