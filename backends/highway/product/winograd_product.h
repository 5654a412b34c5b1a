#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINOGRAD_PRODUCT_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINOGRAD_PRODUCT_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "backends/highway/gemm/block_product.h"
#include "backends/highway/gemm/winograd_kernels.h"
#include "backends/highway/product/blocking.h"
#include "backends/highway/product/epilogue.h"
#include "backends/product.h"

namespace thunkrt {

// A plain 3 by 3 convolution of f32 by constant weights, as a matmul for each
// of Winograd's points. Its rows are tiles. A task takes a block of them from
// the input to the output while it is in L2.
class WinogradProduct {
 public:
  static absl::StatusOr<WinogradProduct> Create(const ProductSpec& product,
                                                int side,
                                                const PrepareParams& params);

  std::string implementation() const;
  int64_t task_scratch_bytes() const { return task_scratch_bytes_; }
  const gemm::WinogradKernels& kernels() const { return kernels_; }

  // `data` is the operands' table.
  void Run(const ExecuteParams& params, std::byte* const* data) const;

 private:
  // Where a tile's first output is.
  struct Corner {
    int64_t image, y, x;
  };

  int64_t points() const { return (side_ + 2) * (side_ + 2); }
  int64_t panel_bytes() const {
    return channels_ * multiplier_.kernels().step_bytes;
  }
  Corner CornerOf(int64_t tile) const;
  // Where a point's panels are, for the group that starts at `column`.
  int64_t OffsetOfWeights(int64_t column, int64_t point) const;

  absl::Status Pack(const ProductSpec& product, const PrepareParams& params);
  void ChooseBlocks(const Target& target, int num_threads);
  void LayOutScratch();

  void TransformInputs(const std::byte* input, const BlockPlace& place,
                       std::byte* scratch) const;
  void Multiply(const std::byte* weights, const BlockPlace& group,
                std::byte* scratch) const;
  void TransformOutputs(std::byte* const* data, const BlockPlace& group,
                        std::byte* scratch) const;

  int64_t side_ = 2;
  gemm::WinogradKernels kernels_;
  gemm::BlockProduct multiplier_;
  gemm::FinishKernel finish_ = nullptr;
  Dims input_dims_;
  Dims input_strides_;
  Dims output_dims_;
  int64_t top_padding_ = 0;
  int64_t left_padding_ = 0;
  int64_t channels_ = 0;
  int64_t tiles_down_ = 0;
  int64_t tiles_across_ = 0;
  int64_t group_columns_ = 0;  // Those that are multiplied together.
  PackedConstant packed_;
  bool prefetch_ = false;
  Blocking blocking_;
  Epilogue epilogue_;

  // A task's scratch has the row offsets, then these.
  int64_t zeros_offset_ = 0;
  int64_t inputs_offset_ = 0;
  int64_t inputs_stride_ = 0;  // Between points, as the next is.
  int64_t products_offset_ = 0;
  int64_t products_stride_ = 0;
  int64_t sums_offset_ = 0;
  int64_t rest_offset_ = 0;
  int64_t task_scratch_bytes_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINOGRAD_PRODUCT_H_
