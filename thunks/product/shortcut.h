#ifndef THUNKRT_THUNKS_PRODUCT_SHORTCUT_H_
#define THUNKRT_THUNKS_PRODUCT_SHORTCUT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/gemm/finish.h"
#include "kernels/gemm/sparse_kernels.h"
#include "thunks/product/blocked_product.h"
#include "thunks/product/blocking.h"
#include "thunks/product/epilogue.h"

namespace thunkrt {

// A second way to compute a BlockedProduct from its prepacked weights. It is
// right for any left operand, but faster only for some, such as a relu's
// output. So each run asks a sample of that operand first.
class Shortcut {
 public:
  // The weights that `dense` has packed must outlive the shortcut.
  struct Problem {
    const ProductSpec& product;
    const Contraction& contraction;
    const BlockedProduct& dense;
    int num_threads;
  };

  virtual ~Shortcut() = default;

  virtual std::string_view name() const = 0;
  int64_t task_scratch_bytes() const { return task_scratch_bytes_; }

  // The sample lies in the same places on every run.
  bool Pays(const std::byte* lhs) const {
    return samples_.empty() ||
           PaysFor({lhs, samples_.data(), std::ssize(samples_)});
  }

  // As BlockedProduct::Run.
  void Run(const ExecuteParams& params, const std::byte* lhs,
           std::byte* const* data) const;

 protected:
  static constexpr int64_t kSumBytes = 4;
  // So many samples of so many bytes tell a share to within about 0.03.
  static constexpr int64_t kSamples = 48;
  static constexpr int64_t kSampleBytes = 64;

  // One block, and where its operands are.
  struct Work {
    gemm::SliceRows rows;
    gemm::SlicePanels panels;
    int64_t columns;
    std::byte* sums;  // With room for whole panels.
    int64_t sums_stride;
    std::byte* scratch;
    gemm::Finish finish;
  };

  // Whether the product is large enough to repay a sample.
  static bool IsWorthSampling(const Problem& problem);

  absl::Status Plan(const Problem& problem, const BlockShape& shape,
                    int64_t scratch_bytes);

  // Finishes a part of the block's sums.
  void Finish(const Work& work, int64_t row, int64_t rows, int64_t column,
              int64_t columns) const {
    finish_(work.finish,
            {work.sums + row * work.sums_stride + column * kSumBytes,
             work.sums_stride, row, column, rows, columns});
  }

 private:
  // Each row has kSampleBytes.
  virtual bool PaysFor(const gemm::SliceRows& samples) const = 0;
  // Computes and finishes every sum.
  virtual void Compute(const Work& work) const = 0;

  void ChooseSamples(const DepthPlan& depth);
  void RunBlock(int64_t block, const std::byte* lhs, std::byte* const* data,
                std::byte* scratch) const;

  gemm::SlicePanels panels_ = {};
  int64_t panel_columns_ = 0;
  int64_t lhs_origin_ = 0;
  gemm::Axes batch_;
  gemm::Axes lhs_rows_;
  std::vector<int64_t> samples_;  // Offsets in the left operand.
  Blocking blocking_;
  gemm::FinishKernel finish_ = gemm::SelectFinishKernel(kSumBytes);
  Epilogue epilogue_;

  // A task's scratch has the row offsets, then these.
  int64_t sums_offset_ = 0;
  int64_t sums_stride_ = 0;
  int64_t rest_offset_ = 0;
  int64_t task_scratch_bytes_ = 0;
};

// Each gives null unless it applies to the problem.
using ShortcutOrError = absl::StatusOr<std::unique_ptr<Shortcut>>;
// Skips the zeros of the left operand.
ShortcutOrError PlanSparseShortcut(const Shortcut::Problem& problem);
// Adds products of small bytes in 16 bits, and repairs the sums of large ones.
ShortcutOrError PlanOctetShortcut(const Shortcut::Problem& problem);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_PRODUCT_SHORTCUT_H_
