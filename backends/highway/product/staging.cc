#include "backends/highway/product/staging.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"
#include "base/tensor.h"
#include "runtime/work_split.h"

namespace thunkrt {
namespace {

constexpr int64_t kMaxStepBytes = 2 * kAlignment;

}  // namespace

absl::StatusOr<Staging> Staging::Create(const ThunkSettings& settings,
                                        ElementType from, ElementType to,
                                        absl::Span<const Dimension> dimensions,
                                        int num_threads) {
  Staging staging;
  staging.strides_.resize(dimensions.size());
  int64_t bytes = ByteWidth(to);
  for (size_t d = dimensions.size(); d-- > 0;) {
    staging.strides_[d] = bytes;
    const int64_t extent = dimensions[d].count + dimensions[d].gap;
    if (extent > 0 && bytes > kMaxBytes / extent) {
      return absl::ResourceExhaustedError("the padded input is too large");
    }
    bytes *= extent;
  }
  staging.bytes_ = RoundUp(bytes + kMaxStepBytes, kAlignment);
  if (bytes == 0) return staging;

  Axes interior;
  for (size_t d = 0; d < dimensions.size(); ++d) {
    const Dimension& dim = dimensions[d];
    const int64_t stride = staging.strides_[d];
    const int64_t begin = std::clamp<int64_t>(-dim.first, 0, dim.count);
    const int64_t end = std::clamp(dim.size - dim.first, begin, dim.count);
    const int64_t pitch = (dim.count + dim.gap) * stride;
    if (begin > 0) {
      staging.borders_.push_back({0, begin * stride, bytes / pitch, pitch});
    }
    if (end < dim.count) {
      staging.borders_.push_back(
          {end * stride, (dim.count - end) * stride, bytes / pitch, pitch});
    }
    if (begin == end) return staging;
    staging.source_offset_ += (dim.first + begin) * dim.stride;
    staging.target_offset_ += begin * stride;
    interior.push_back({end - begin, {dim.stride, stride}});
  }
  RETURN_IF_ERROR(staging.PlanCopy(settings, from, to,
                                   Collapse(interior, {0, 1}), num_threads));
  return staging;
}

absl::Status Staging::PlanCopy(const ThunkSettings& settings, ElementType from,
                               ElementType to, const Axes& axes,
                               int num_threads) {
  const Target& target = *settings.target;
  const size_t rank = axes.size();
  if (from == to && rank >= 2 && axes[rank - 1].size == 3 &&
      axes[rank - 1].strides == Dims{1, 1} &&
      axes[rank - 2].strides == Dims{3, 4}) {
    triples_ = axes[rank - 2].size;
    rows_ = Collapse({axes.begin(), axes.end() - 2}, {0, 1});
    num_tasks_ = WorkSplit::Tasks(target.product_grain,
                                  Count(rows_) * triples_ * target.costs.cycle,
                                  num_threads);
    return absl::OkStatus();
  }
  if (from == to) {
    Dims dims, source_strides, target_strides;
    for (const Axis& axis : axes) {
      dims.push_back(axis.size);
      source_strides.push_back(axis.strides[0] / ByteWidth(to));
      target_strides.push_back(axis.strides[1] / ByteWidth(to));
    }
    copy_ = StridedCopy(target, ByteWidth(to), dims, source_strides,
                        target_strides);
    num_tasks_ = WorkSplit::Tasks(target.product_grain, copy_.nanoseconds(),
                                  num_threads);
    return absl::OkStatus();
  }
  rows_ = axes;
  const Axis columns = rows_.back();
  columns_ = columns.size;
  rows_.pop_back();
  rows_ = Collapse(rows_, {0, 1});
  // A lone element has no stride of its own.
  const int64_t target_column = std::max(columns.strides[1], ByteWidth(to));
  const BlockStrides strides{rows_.back().strides[0], columns.strides[0],
                             rows_.back().strides[1], target_column};
  ASSIGN_OR_RETURN(conversion_, gemm::ConvertingCopy::Create(
                                    settings, from, to, strides, columns_));
  column_strides_ = {columns.strides[0], target_column};
  num_tasks_ =
      WorkSplit::Tasks(target.product_grain,
                       Count(axes) * 2 * target.costs.copied_byte, num_threads);
  return absl::OkStatus();
}

int64_t Staging::task_scratch_bytes() const {
  return conversion_ ? conversion_->scratch_bytes() : 0;
}

void Staging::Run(const ExecuteParams& params, const std::byte* source,
                  std::byte* target) const {
  const int64_t tasks = std::max<int64_t>(num_tasks_, 1);
  params.ParallelFor(tasks, [&](int64_t task, std::byte* scratch) {
    for (const Zeros& zeros : borders_) {
      const int64_t end = PartBegin(zeros.repeats, tasks, task + 1);
      for (int64_t i = PartBegin(zeros.repeats, tasks, task); i < end; ++i) {
        std::memset(target + zeros.offset + i * zeros.stride, 0, zeros.bytes);
      }
    }
    if (triples_ > 0) {
      SpreadTriples(source + source_offset_, target + target_offset_, task);
    } else if (conversion_) {
      Convert(source + source_offset_, target + target_offset_, task, scratch);
    } else if (num_tasks_ > 0) {
      copy_.Run(source + source_offset_, target + target_offset_, task, tasks);
    }
  });
}

// A pixel takes the next one's first byte along, into its gap.
void Staging::SpreadTriples(const std::byte* source, std::byte* target,
                            int64_t task) const {
  const int64_t all = Count(rows_) * triples_;
  const int64_t end = PartBegin(all, num_tasks_, task + 1);
  for (int64_t next = PartBegin(all, num_tasks_, task); next < end;) {
    const int64_t row = next / triples_, first = next % triples_;
    const int64_t last = std::min(triples_ - first, end - next) - 1;
    const std::byte* from = source + OffsetOf(rows_, row, 0) + 3 * first;
    std::byte* to = target + OffsetOf(rows_, row, 1) + 4 * first;
#pragma GCC unroll 4
    for (int64_t i = 0; i < last; ++i) std::memcpy(to + 4 * i, from + 3 * i, 4);
    std::memcpy(to + 4 * last, from + 3 * last, 3);
    next += last + 1;
  }
}

// Tasks share out the rows, or the columns if there are too few rows.
void Staging::Convert(const std::byte* source, std::byte* target, int64_t task,
                      std::byte* scratch) const {
  int64_t row = 0;
  int64_t end = Count(rows_);
  int64_t column = 0;
  int64_t columns = columns_;
  if (end >= num_tasks_) {
    row = PartBegin(end, num_tasks_, task);
    end = PartBegin(end, num_tasks_, task + 1);
  } else {
    column = PartBegin(columns_, num_tasks_, task);
    columns = PartBegin(columns_, num_tasks_, task + 1) - column;
  }
  const int64_t run = rows_.back().size;
  while (row < end && columns > 0) {
    const int64_t rows = std::min(end - row, run - row % run);
    conversion_->Run(
        source + OffsetOf(rows_, row, 0) + column * column_strides_[0],
        target + OffsetOf(rows_, row, 1) + column * column_strides_[1], rows,
        columns, scratch);
    row += rows;
  }
}

}  // namespace thunkrt
