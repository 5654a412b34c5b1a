#include "backends/highway/gemm/panel_packer.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"

namespace thunkrt::gemm {
namespace {

// Rows of a row-major operand that are read side by side: few enough for the
// hardware to prefetch them all.
constexpr int64_t kRowsAtOnce = 16;
// Steps of a panel that are transposed in one go, within L1.
constexpr int64_t kTransposedSteps = 128;
constexpr int64_t kSpreadBytes = 64;

// Spreads contiguous rows over `panels` whole panels. The rows are far apart,
// so the hardware does not see the next one coming.
void SpreadRows(const std::byte* source, int64_t source_stride, int64_t rows,
                int64_t panels, int64_t step_bytes, std::byte* target,
                int64_t panel_bytes) {
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* from = source + row * source_stride;
    for (int64_t panel = 0; panel < panels; ++panel) {
      std::byte* to = target + panel * panel_bytes + row * step_bytes;
      for (int64_t i = 0; i < step_bytes; i += kSpreadBytes) {
        __builtin_prefetch(from + kRowsAtOnce * source_stride);
        std::memcpy(to + i, from, kSpreadBytes);
        from += kSpreadBytes;
      }
    }
  }
}

template <int kDepth, typename T = std::byte>
void Interleave(const T* __restrict rows, int64_t steps, int64_t width,
                T* __restrict target) {
  for (int64_t step = 0; step < steps; ++step) {
    // A loop of a fixed length becomes shuffles.
    constexpr int64_t kVector = 16;
    int64_t i = 0;
    for (; i + kVector <= width; i += kVector) {
      for (int64_t j = 0; j < kVector; ++j) {
#pragma GCC unroll 4
        for (int k = 0; k < kDepth; ++k)
          target[kDepth * (i + j) + k] = rows[k * width + i + j];
      }
    }
    for (; i < width; ++i) {
      for (int k = 0; k < kDepth; ++k)
        target[kDepth * i + k] = rows[k * width + i];
    }
    rows += kDepth * width;
    target += kDepth * width;
  }
}

}  // namespace

absl::StatusOr<PanelPacker> PanelPacker::Create(const ThunkSettings& settings,
                                                const Microkernels& kernels,
                                                ElementType from,
                                                ElementType to,
                                                const Axes& depth,
                                                int64_t column_stride) {
  PanelPacker packer;
  if (kernels.step_depth == 2) packer.layout_ = Layout::kPairs;
  if (kernels.step_depth == 4) packer.layout_ = Layout::kQuads;

  Axes axes = depth;
  if (axes.back().size % kernels.step_depth == 0) axes = Collapse(axes, {0});
  packer.run_depth_ = axes.back().size;
  packer.depth_stride_ = axes.back().strides[0];
  axes.pop_back();
  packer.outer_ = Collapse(axes, {0});
  packer.width_ = ByteWidth(to);
  packer.column_stride_ = column_stride;
  packer.steps_at_once_ =
      column_stride == ByteWidth(from) ? kRowsAtOnce : kTransposedSteps;
  packer.spreads_ = packer.layout_ == Layout::kRows && from == to &&
                    column_stride == ByteWidth(to) &&
                    kernels.step_bytes % kSpreadBytes == 0;
  packer.panel_columns_ = kernels.panel_columns;
  packer.step_depth_ = kernels.step_depth;
  packer.step_bytes_ = kernels.step_bytes;
  const BlockStrides strides{packer.depth_stride_, column_stride,
                             kernels.panel_columns * ByteWidth(to),
                             ByteWidth(to)};
  ASSIGN_OR_RETURN(packer.copy_,
                   ConvertingCopy::Create(settings, from, to, strides,
                                          kernels.panel_columns));
  return packer;
}

int64_t PanelPacker::scratch_bytes() const {
  const int64_t rows =
      layout_ == Layout::kRows ? 0 : steps_at_once_ * step_depth_;
  return copy_.scratch_bytes() + rows * panel_columns_ * width_;
}

void PanelPacker::Pack(const std::byte* source, int64_t first_step,
                       int64_t steps, int64_t columns, std::byte* panels,
                       std::byte* scratch) const {
  const int64_t run_steps = CeilDiv(run_depth_, step_depth_);
  const int64_t panel_bytes = steps * step_bytes_;
  // Goes along whichever way the source is contiguous.
  const int64_t group =
      steps_at_once_ == kRowsAtOnce ? columns : panel_columns_;
  for (int64_t first = 0; first < columns; first += group) {
    const int64_t last = std::min(columns, first + group);
    for (int64_t done = 0; done < steps;) {
      const int64_t step = (first_step + done) % run_steps;
      const int64_t count =
          std::min({steps - done, run_steps - step, steps_at_once_});
      const int64_t k = step * step_depth_;
      const std::byte* rows =
          source + OffsetOf(outer_, (first_step + done) / run_steps, 0) +
          k * depth_stride_;
      std::byte* target =
          panels + first / panel_columns_ * panel_bytes + done * step_bytes_;
      int64_t column = first;
      if (spreads_) {
        const int64_t whole = columns / panel_columns_;
        SpreadRows(rows, depth_stride_, count, whole, step_bytes_, target,
                   panel_bytes);
        column += whole * panel_columns_;
        target += whole * panel_bytes;
      }
      for (; column < last; column += panel_columns_) {
        PackRun(rows + column * column_stride_,
                std::min(count * step_depth_, run_depth_ - k),
                std::min(panel_columns_, last - column), target, scratch);
        target += panel_bytes;
      }
      done += count;
    }
  }
}

void PanelPacker::Unpack(const std::byte* panels, int64_t columns,
                         std::byte* source) const {
  const BlockCopy copy(width_, {step_bytes_, step_depth_ * width_,
                                step_depth_ * depth_stride_, column_stride_});
  for (int64_t first = 0; first < columns; first += panel_columns_) {
    const int64_t count = std::min(panel_columns_, columns - first);
    for (int64_t run = 0; run < Count(outer_); ++run) {
      std::byte* rows =
          source + OffsetOf(outer_, run, 0) + first * column_stride_;
      for (int64_t k = 0; k < std::min(step_depth_, run_depth_); ++k) {
        copy.Run(panels + k * width_, rows + k * depth_stride_,
                 CeilDiv(run_depth_ - k, step_depth_), count);
      }
      panels += CeilDiv(run_depth_, step_depth_) * step_bytes_;
    }
  }
}

void PanelPacker::PackRun(const std::byte* source, int64_t depth,
                          int64_t columns, std::byte* target,
                          std::byte* scratch) const {
  if (layout_ == Layout::kRows) {
    if (columns < panel_columns_) std::memset(target, 0, depth * step_bytes_);
    return copy_.Run(source, target, depth, columns, scratch);
  }
  std::byte* rows = scratch + copy_.scratch_bytes();
  const int64_t steps = CeilDiv(depth, step_depth_);
  if (columns < panel_columns_ || depth < steps * step_depth_) {
    std::memset(rows, 0, steps * step_depth_ * panel_columns_ * width_);
  }
  copy_.Run(source, rows, depth, columns, scratch);
  if (layout_ == Layout::kPairs && width_ == sizeof(uint16_t)) {
    Interleave<2>(reinterpret_cast<const uint16_t*>(rows), steps,
                  panel_columns_, reinterpret_cast<uint16_t*>(target));
  } else if (layout_ == Layout::kPairs) {
    Interleave<2>(rows, steps, panel_columns_, target);
  } else {
    Interleave<4>(rows, steps, panel_columns_, target);
  }
}

}  // namespace thunkrt::gemm
