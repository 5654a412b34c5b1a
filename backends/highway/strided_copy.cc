#include "backends/highway/strided_copy.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iterator>
#include <utility>

namespace thunkrt {
namespace {

// A block's source and target both stay in L1. It is also the least that a task
// can be given.
constexpr int64_t kBlockBytes = 16 << 10;
// A transposed block reads this much of each source row: whole cache lines, yet
// few enough that rows a power of two apart do not evict one another.
constexpr int64_t kTransposedRunBytes = 128;
constexpr int64_t kWidestElement = 16;
// Shorter rows are mostly loop overhead, so the loops trade places.
constexpr int64_t kShortRow = 5;

constexpr double kNanosecondsPerByte = 0.05;
constexpr double kNanosecondsPerStridedElement = 0.3;
constexpr double kNanosecondsPerRow = 2;

}  // namespace

StridedCopy::StridedCopy(int64_t element_bytes, DimsView dims,
                         DimsView source_strides, DimsView target_strides) {
  if (Product(dims) == 0) return;
  std::vector<Loop> loops;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) continue;
    Loop loop{dims[i], source_strides[i] * element_bytes,
              target_strides[i] * element_bytes};
    if (loop.target_stride < 0) {  // Always write forwards.
      source_offset_ += (loop.size - 1) * loop.source_stride;
      target_offset_ += (loop.size - 1) * loop.target_stride;
      loop = {loop.size, -loop.source_stride, -loop.target_stride};
    }
    loops.push_back(loop);
  }
  outer_ = Collapse(std::move(loops));
  // A short contiguous run moves as one wide element.
  if (!outer_.empty() && outer_.back().source_stride == element_bytes &&
      outer_.back().target_stride == element_bytes) {
    const uint64_t run_bytes = outer_.back().size * element_bytes;
    if (run_bytes <= kWidestElement && std::has_single_bit(run_bytes)) {
      element_bytes = run_bytes;
      outer_.pop_back();
    }
  }
  ChooseBlocks(element_bytes);
}

std::vector<StridedCopy::Loop> StridedCopy::Collapse(std::vector<Loop> loops) {
  std::ranges::sort(loops, std::greater(), &Loop::target_stride);
  std::vector<Loop> collapsed;
  for (Loop loop : loops) {
    if (!collapsed.empty() &&
        collapsed.back().source_stride == loop.size * loop.source_stride &&
        collapsed.back().target_stride == loop.size * loop.target_stride) {
      loop.size *= collapsed.back().size;
      collapsed.pop_back();
    }
    collapsed.push_back(loop);
  }
  return collapsed;
}

void StridedCopy::ChooseBlocks(int64_t element_bytes) {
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

  const int64_t block_elements = kBlockBytes / element_bytes;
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
  const double per_element = kNanosecondsPerByte * element_bytes +
                             (contiguous ? 0 : kNanosecondsPerStridedElement);
  nanoseconds_ =
      (kNanosecondsPerRow + per_element * columns_.size) * rows_.size * planes;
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
  const int64_t share = num_blocks_ / num_tasks;
  const int64_t extra = num_blocks_ % num_tasks;
  int64_t position = task * share + std::min(task, extra);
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
  for (int64_t left = share + (task < extra ? 1 : 0); left > 0; --left) {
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
