#include "kernels/gemm/block_product.h"

#include <algorithm>

#include "base/shape.h"
#include "base/tensor.h"

namespace thunkrt::gemm {

BlockProduct::BlockProduct(Method method, ElementType rhs_type)
    : kernels_(SelectMicrokernels(method, rhs_type)),
      finish_(SelectFinishKernel(ByteWidth(kernels_.sum_type))),
      sum_bytes_(ByteWidth(kernels_.sum_type)) {}

void BlockProduct::Run(const Block& block, const Finish& finish) const {
  const int64_t width = kernels_.panel_columns;
  const int64_t columns = block.panel.columns;
  // How the rows are shared among tiles: as evenly as can be, since a short
  // tile has too few sums to keep the multipliers busy.
  const int64_t tiles = CeilDiv(block.rows, kernels_.max_rows);
  const int64_t short_rows = block.rows / tiles;
  const int64_t tall_tiles = block.rows % tiles;
  const bool has_wide =
      block.rows <= kMaxWideRows && kernels_.wide_tiles[block.rows] != nullptr;
  const int64_t wide = has_wide ? WidePanels(block.rows) : 1;

  // Each tile prefetches its share of the next panel if that is contiguous.
  Panel panel = block.panel;
  const bool shared = panel.step_stride == kernels_.step_bytes;
  const int64_t prefetch_share =
      shared ? block.prefetch_steps * panel.step_stride / tiles : 0;
  if (block.prefetch_steps != 0) {
    panel.prefetch_stride =
        shared ? CeilDiv(panel.step_stride, tiles) : panel.step_stride;
  }
  alignas(kAlignment) std::byte buffer[kMaxTileBytes];
  for (int64_t column = 0; column < columns; column += panel.columns) {
    const int64_t panels = columns - column > (wide - 1) * width ? wide : 1;
    const int64_t stride = panels * width * sum_bytes_;
    const int64_t offset = column * sum_bytes_;
    panel.columns = std::min(panels * width, columns - column);
    const bool direct =
        finish.num_steps == 0 && panel.columns == panels * width;
    const std::byte* next = panel.rhs + panels * panel.panel_stride;
    Tile tile{block.row_offsets, nullptr, buffer, stride, panel.rhs};
    if (block.prefetch_steps != 0) {
      tile.prefetch = column + panel.columns < columns ? next : block.next_rhs;
    }
    for (int64_t t = 0, row = 0; t < tiles; ++t) {
      const int64_t rows = short_rows + (t < tall_tiles ? 1 : 0);
      if (block.partial != nullptr) {
        tile.partial = block.partial + row * panel.partial_stride + offset;
      }
      if (direct) {
        tile.sums = finish.out + row * finish.out_stride + offset;
        tile.sums_stride = finish.out_stride;
      }
      (panels > 1 ? kernels_.wide_tiles[rows] : kernels_.tiles[rows])(panel,
                                                                      tile);
      if (!direct) {
        finish_(finish, {buffer, stride, row, column, rows, panel.columns});
      }
      tile.row_offsets += rows;
      tile.prefetch += prefetch_share;
      row += rows;
    }
    panel.rhs = next;
    if (kernels_.columnwise) panel.lhs += stride;
    panel.scales.data += panel.columns * panel.scales.column_stride;
    panel.zero_points.data += panel.columns * panel.zero_points.column_stride;
  }
}

}  // namespace thunkrt::gemm
