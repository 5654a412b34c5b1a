#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPARSE_PRODUCT_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPARSE_PRODUCT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/highway/gemm/finish.h"
#include "backends/highway/gemm/panel_packer.h"
#include "backends/highway/gemm/sparse_kernels.h"
#include "backends/highway/gemm/widen_bytes.h"
#include "backends/highway/product/blocked_product.h"
#include "backends/highway/product/blocking.h"
#include "backends/highway/product/epilogue.h"
#include "backends/highway/product/sparsity.h"

namespace thunkrt {

// A second way to compute a BlockedProduct, which skips the zeros of the left
// operand. It is right for any operand, but faster only for some, such as a
// relu's output.
class SparseProduct {
 public:
  // Gives nothing if it could never be faster.
  static absl::StatusOr<std::optional<SparseProduct>> Create(
      const ProductSpec& product, const Contraction& contraction,
      const BlockedProduct& dense, int num_threads);

  int64_t task_scratch_bytes() const { return task_scratch_bytes_; }

  bool IsFasterFor(const std::byte* lhs) const { return test_.Passes(lhs); }

  // As BlockedProduct::Run.
  void Run(const ExecuteParams& params, const std::byte* lhs,
           std::byte* const* data) const;

 private:
  // The steps of one slice.
  struct Stretch {
    int64_t lhs_offset = 0;
    int64_t first_step = 0;
    int64_t steps = 0;
  };
  class Walk;

  void CutDepth(const std::vector<gemm::Segment>& segments);
  BlockShape ShapeOfBlocks(int64_t panels) const;
  void LayOutScratch();

  SparsityTest test_;
  gemm::SparseKernels kernels_;
  gemm::FinishKernel finish_ = nullptr;
  int16_t safe_sum_ = 0;
  int64_t panel_columns_ = 0;
  int64_t step_bytes_ = 0;
  int64_t lhs_origin_ = 0;
  Axes batch_;  // Of the left and the right operand.
  Axes lhs_rows_;
  std::vector<Stretch> stretches_;
  Blocking blocking_;
  Epilogue epilogue_;

  // A slice is read from prepacked panels, widened from them, or else packed.
  PackedConstant prepacked_;
  int64_t panel_stride_ = 0;
  gemm::WidenKernel widen_ = nullptr;
  gemm::PanelPacker packer_;
  int rhs_ = 1;
  int64_t rhs_origin_ = 0;
  int64_t rhs_column_stride_ = 0;

  // A task's scratch has the row offsets, then these.
  int64_t masks_offset_ = 0;
  int64_t sums_offset_ = 0;
  int64_t sums_stride_ = 0;
  int64_t slice_offset_ = 0;
  int64_t rest_offset_ = 0;
  int64_t task_scratch_bytes_ = 0;
};

// A BlockedProduct with its SparseProduct, if it has one. Each run takes the
// faster.
class DenseOrSparse {
 public:
  // As BlockedProduct::Create.
  static absl::StatusOr<DenseOrSparse> Create(const ProductSpec& product,
                                              const Contraction& contraction,
                                              KernelChoice choice, bool alone,
                                              const PrepareParams& params);

  std::string implementation() const;
  int64_t task_scratch_bytes() const;
  void Run(const ExecuteParams& params, const std::byte* lhs,
           std::byte* const* data) const;

 private:
  BlockedProduct dense_;
  std::optional<SparseProduct> sparse_;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPARSE_PRODUCT_H_
