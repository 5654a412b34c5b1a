#include "backends/highway/product/winograd_product.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "absl/strings/ascii.h"
#include "backends/highway/gemm/panel_packer.h"
#include "base/status.h"
#include "base/tensor.h"
#include "runtime/scratch_layout.h"

namespace thunkrt {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kTaps = 9;

// A block has enough tiles to repay fetching the weights, if L2 holds them.
constexpr int64_t kMinBlockTiles = 12;
constexpr int64_t kMaxBlockTiles = 54;
// For choosing blocks: fetching a weight takes as long as multiplying so many
// tiles by it, and transforming an input as multiplying it by so many columns.
constexpr double kTilesPerFetch = 5;
constexpr double kColumnsPerTransform = 12;
// The outputs of so many pixels of each line wait in L1 for the epilogue.
constexpr int64_t kRunPixels = 16;

// An odd number of cache lines, so that the points fall in different sets.
int64_t PointStride(int64_t bytes) {
  return (CeilDiv(bytes, gemm::kCacheLine) | 1) * gemm::kCacheLine;
}

}  // namespace

absl::StatusOr<WinogradProduct> WinogradProduct::Create(
    const ProductSpec& product, int side, const PrepareParams& params) {
  WinogradProduct self;
  self.side_ = side;
  self.kernels_ = gemm::SelectWinogradKernels(side);
  self.multiplier_ =
      gemm::BlockProduct(product.target(), gemm::Method::kOuterProducts, kF32);
  self.finish_ = gemm::SelectFinishKernel(kFloatBytes);
  self.input_dims_ = product.operand(0).shape.dims;
  self.input_strides_ = ByteStrides(product.operand(0), product.shape.rank());
  self.output_dims_ = product.shape.dims;
  self.top_padding_ = product.convolution->window[0].padding_low;
  self.left_padding_ = product.convolution->window[1].padding_low;
  self.channels_ = self.input_dims_[3];
  self.tiles_down_ = CeilDiv(self.output_dims_[1], side);
  self.tiles_across_ = CeilDiv(self.output_dims_[2], side);
  self.group_columns_ =
      gemm::kPanelsTogether * self.multiplier_.kernels().panel_columns;
  RETURN_IF_ERROR(self.Pack(product, params));
  self.ChooseBlocks(product.target(), params.num_threads());
  ASSIGN_OR_RETURN(
      self.epilogue_,
      Epilogue::Create(
          product, ResultRows(product),
          {kF32, std::min(self.group_columns_, self.output_dims_[3]),
           self.group_columns_ * kFloatBytes, self.output_dims_[2]}));
  self.LayOutScratch();
  return self;
}

std::string WinogradProduct::implementation() const {
  return absl::StrCat("highway:winograd_", side_, "x", side_, ":",
                      absl::AsciiStrToLower(multiplier_.kernels().target));
}

WinogradProduct::Corner WinogradProduct::CornerOf(int64_t tile) const {
  const int64_t line = tile / tiles_across_;
  return {line / tiles_down_, line % tiles_down_ * side_,
          tile % tiles_across_ * side_};
}

int64_t WinogradProduct::OffsetOfWeights(int64_t column, int64_t point) const {
  const int64_t width = multiplier_.kernels().panel_columns;
  const int64_t panels =
      CeilDiv(std::min(group_columns_, output_dims_[3] - column), width);
  return (column / width * points() + point * panels) * panel_bytes();
}

absl::Status WinogradProduct::Pack(const ProductSpec& product,
                                   const PrepareParams& params) {
  const gemm::Microkernels& kernels = multiplier_.kernels();
  const Dims strides = ByteStrides(product.operand(1), 4);
  const int64_t columns = output_dims_[3];
  const int64_t width = kernels.panel_columns;
  if (1.0 * CeilDiv(columns, width) * points() * panel_bytes() > kMaxBytes) {
    return absl::ResourceExhaustedError("the packed weights are too large");
  }
  const auto pack = [&](const std::byte* first,
                        std::byte* packed) -> absl::Status {
    ASSIGN_OR_RETURN(
        const auto packer,
        gemm::PanelPacker::Create(
            product.settings(), kernels, kF32, kF32,
            {{channels_, {strides[2]}}, {3, {strides[0]}}, {3, {strides[1]}}},
            strides[3]));
    ASSIGN_OR_RETURN(const auto taps, AllocateBytes(kTaps * panel_bytes() +
                                                    packer.scratch_bytes()));
    for (int64_t column = 0; column < columns; column += width) {
      packer.Pack(first + column * strides[3], 0, kTaps * channels_,
                  std::min(width, columns - column), taps.get(),
                  taps.get() + kTaps * panel_bytes());
      const int64_t group = column / group_columns_ * group_columns_;
      const int64_t start = OffsetOfWeights(group, 0);
      std::byte* panel =
          packed + start + (column - group) / width * panel_bytes();
      for (int64_t c = 0; c < channels_; ++c) {
        kernels_.transform_window(
            taps.get() + c * kTaps * kernels.step_bytes, kernels.step_bytes,
            panel + c * kernels.step_bytes, OffsetOfWeights(group, 1) - start);
      }
    }
    return absl::OkStatus();
  };
  const int64_t bytes = CeilDiv(columns, width) * points() * panel_bytes();
  prefetch_ = 4 * bytes >= product.target().l2_bytes;
  ASSIGN_OR_RETURN(
      packed_, params.PackConstant(product.operand(1),
                                   absl::StrCat("winograd:", side_, ":", width),
                                   bytes, pack, /*unpack=*/nullptr));
  return absl::OkStatus();
}

// Each cut between tiles fetches the weights again, and each between columns
// transforms the inputs again.
void WinogradProduct::ChooseBlocks(const Target& target, int num_threads) {
  const int64_t tiles = output_dims_[0] * tiles_down_ * tiles_across_;
  const int64_t columns = output_dims_[3];
  const int64_t tile_bytes =
      points() * (channels_ + std::min(columns, group_columns_)) * kFloatBytes;
  const int64_t weight_bytes = points() * channels_ * columns * kFloatBytes;
  const int64_t room = target.l2_bytes * 3 / 4;
  const bool weights_stay = weight_bytes + kMinBlockTiles * tile_bytes <= room;
  const int64_t most_tiles =
      std::clamp((weights_stay ? room - weight_bytes : room) / tile_bytes,
                 kMinBlockTiles, kMaxBlockTiles);
  const int64_t threads = std::min<int64_t>(
      num_threads,
      WorkSplit::Tasks(
          target.product_grain,
          MultiplyAddNanoseconds(
              target, 1.0 * tiles * weight_bytes / kFloatBytes, kF32),
          num_threads));
  double least = std::numeric_limits<double>::infinity();
  Partition across{columns, group_columns_};
  for (; across.parts <= std::min(across.units(), threads); ++across.parts) {
    Partition down{tiles, 1, CeilDiv(tiles, most_tiles)};
    for (int64_t i = 0; i < threads && down.parts <= tiles; ++i, ++down.parts) {
      const double cost = CeilDiv(down.parts * across.parts, threads) *
                          (std::min(columns, across.max_size()) *
                               (down.max_size() + kTilesPerFetch) +
                           down.max_size() * kColumnsPerTransform);
      if (cost >= least) continue;
      least = cost;
      blocking_.rows = down;
      blocking_.columns = across;
    }
  }
  const int64_t blocks = blocking_.rows.parts * blocking_.columns.parts;
  blocking_.rows_inner = true;
  blocking_.split = WorkSplit(
      blocks,
      threads == 1 ? 1 : threads * target.product_grain.max_tasks_per_thread);
}

void WinogradProduct::LayOutScratch() {
  const int64_t tiles = blocking_.rows.max_size();
  inputs_stride_ = PointStride(tiles * channels_ * kFloatBytes);
  products_stride_ = PointStride(tiles * group_columns_ * kFloatBytes);
  ScratchLayout layout;
  layout.Add<int64_t>(tiles);
  zeros_offset_ = layout.Add<float>(channels_).offset;
  inputs_offset_ = layout.Add(points() * inputs_stride_).offset;
  products_offset_ = layout.Add(points() * products_stride_).offset;
  sums_offset_ = layout.Add<float>(side_ * kRunPixels * group_columns_).offset;
  rest_offset_ = layout.Add(epilogue_.scratch_bytes()).offset;
  task_scratch_bytes_ = layout.bytes();
}

void WinogradProduct::Run(const ExecuteParams& params,
                          std::byte* const* data) const {
  blocking_.Run(params, [this, data, weights = packed_.Data(params)](
                            int64_t block, std::byte* scratch) {
    const BlockPlace place = blocking_.Place(block);
    TransformInputs(data[0], place, scratch);
    for (int64_t done = 0; done < place.columns; done += group_columns_) {
      const BlockPlace group{place.row, place.rows, place.column + done,
                             std::min(group_columns_, place.columns - done)};
      Multiply(weights, group, scratch);
      TransformOutputs(data, group, scratch);
    }
  });
}

void WinogradProduct::TransformInputs(const std::byte* input,
                                      const BlockPlace& place,
                                      std::byte* scratch) const {
  const int64_t row_bytes = channels_ * kFloatBytes;
  std::byte* zeros = scratch + zeros_offset_;
  std::memset(zeros, 0, row_bytes);
  const std::byte* pixels[gemm::kMaxPatchSide * gemm::kMaxPatchSide];
  for (int64_t i = 0; i < place.rows; ++i) {
    const Corner corner = CornerOf(place.row + i);
    const std::byte* image = input + corner.image * input_strides_[0];
    const int64_t top = corner.y - top_padding_;
    const int64_t left = corner.x - left_padding_;
    const std::byte** next = pixels;
    for (int64_t y = top; y < top + side_ + 2; ++y) {
      const int64_t width = y >= 0 && y < input_dims_[1] ? input_dims_[2] : 0;
      for (int64_t x = left; x < left + side_ + 2; ++x) {
        *next++ = x >= 0 && x < width
                      ? image + y * input_strides_[1] + x * input_strides_[2]
                      : zeros;
      }
    }
    reinterpret_cast<int64_t*>(scratch)[i] = i * row_bytes;
    kernels_.transform_patch(pixels, channels_,
                             scratch + inputs_offset_ + i * row_bytes,
                             inputs_stride_);
  }
}

void WinogradProduct::Multiply(const std::byte* weights,
                               const BlockPlace& group,
                               std::byte* scratch) const {
  const gemm::Microkernels& kernels = multiplier_.kernels();
  const gemm::Segment segment{0, channels_ * kFloatBytes};
  gemm::Block block = {};
  block.panel.segments = {&segment, 1};
  block.panel.step_stride = kernels.step_bytes;
  block.panel.panel_stride = panel_bytes();
  block.panel.columns = RoundUp(group.columns, kernels.panel_columns / 2);
  block.row_offsets = reinterpret_cast<const int64_t*>(scratch);
  block.rows = group.rows;
  block.prefetch_steps = prefetch_ ? channels_ : 0;
  block.next_rhs = weights + OffsetOfWeights(group.column, 0);
  const int64_t point_bytes =
      CeilDiv(group.columns, kernels.panel_columns) * panel_bytes();
  gemm::Finish finish;
  finish.out_stride = group_columns_ * kFloatBytes;
  for (int64_t point = 0; point < points(); ++point) {
    block.panel.lhs = scratch + inputs_offset_ + point * inputs_stride_;
    block.panel.rhs = block.next_rhs;
    block.next_rhs += point_bytes;
    finish.out = scratch + products_offset_ + point * products_stride_;
    multiplier_.Run(block, finish);
  }
}

void WinogradProduct::TransformOutputs(std::byte* const* data,
                                       const BlockPlace& group,
                                       std::byte* scratch) const {
  const int64_t pixel_bytes = group_columns_ * kFloatBytes;
  const int64_t line_bytes = kRunPixels * pixel_bytes;
  const int64_t height = output_dims_[1], width = output_dims_[2];
  std::byte* const sums = scratch + sums_offset_;
  for (int64_t done = 0, tiles = 0; done < group.rows; done += tiles) {
    const Corner corner = CornerOf(group.row + done);
    const int64_t pixels =
        std::min({kRunPixels, width - corner.x, (group.rows - done) * side_});
    tiles = CeilDiv(pixels, side_);
    const int64_t lines = std::min(side_, height - corner.y);
    const int64_t first = (corner.image * height + corner.y) * width + corner.x;
    gemm::Finish finishes[gemm::kMaxPatchSide - 2];
    for (int64_t y = 0; y < lines; ++y) {
      epilogue_.Begin(data, first + y * width, group.column,
                      sums + y * line_bytes, finishes[y]);
      gemm::PrefetchUpcoming(finishes[y], 0, pixels, 0, group.columns);
    }
    for (int64_t i = 0; i < tiles; ++i) {
      kernels_.transform_tile(
          scratch + products_offset_ + (done + i) * pixel_bytes,
          products_stride_, group.columns, sums + i * side_ * pixel_bytes,
          line_bytes, pixel_bytes);
    }
    for (int64_t y = 0; y < lines; ++y) {
      std::byte* line = sums + y * line_bytes;
      if (finishes[y].num_steps > 0 || finishes[y].out != line)
        finish_(finishes[y], {line, pixel_bytes, 0, 0, pixels, group.columns});
      epilogue_.Complete(
          data, {first + y * width, pixels, group.column, group.columns}, line,
          scratch + rest_offset_);
    }
  }
}

}  // namespace thunkrt
