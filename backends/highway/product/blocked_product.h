#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_BLOCKED_PRODUCT_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_BLOCKED_PRODUCT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "backends/highway/gemm/block_product.h"
#include "backends/highway/gemm/panel_packer.h"
#include "backends/highway/product/blocking.h"
#include "backends/highway/product/epilogue.h"
#include "backends/product.h"

namespace thunkrt {

// Which micro-kernels compute a product.
struct KernelChoice {
  gemm::Method method = gemm::Method::kOuterProducts;
  ElementType rhs_type = ElementType::kF32;  // Once packed.
};

// Keeps the right operand, number `rhs`, as narrow as it is where that can be.
KernelChoice ChooseKernels(const ProductSpec& product, int rhs,
                           const PrepareParams& params);

// A contraction on our micro-kernels. Its left operand has their type, and its
// depth ends in a whole number of steps that can be read.
class BlockedProduct {
 public:
  // It is `alone` if no other contraction of its thunk reads the operands.
  static absl::StatusOr<BlockedProduct> Create(const ProductSpec& product,
                                               const Contraction& contraction,
                                               KernelChoice choice, bool alone,
                                               const PrepareParams& params);

  std::string implementation() const;
  int64_t task_scratch_bytes() const { return task_scratch_bytes_; }
  double nanoseconds() const { return nanoseconds_; }  // Roughly, on one core.
  KernelChoice choice() const { return choice_; }
  const gemm::Microkernels& kernels() const { return multiplier_.kernels(); }
  const DepthPlan& depth() const { return depth_; }
  // Every batch's panels, if they were packed in advance.
  const PackedConstant& prepacked() const { return packed_; }
  bool HasFiniteFloats() const;  // In those panels.
  const gemm::PanelPacker& packer() const { return packer_; }

  // `data` is the operands' table.
  void Run(const ExecuteParams& params, const std::byte* lhs,
           std::byte* const* data) const;

 private:
  // Where the kernels find the right operand.
  enum class Source : uint8_t {
    kPrepacked,
    kPackedByTask,
    kInPlace,  // Except for a last, partial panel, which the task packs.
    kColumns,  // In place, for dot products.
  };
  struct Work;

  void ChooseSource(const ProductSpec& product, const Contraction& contraction,
                    const PrepareParams& params);
  int64_t MaxChunkSteps() const;
  absl::Status Prepack(const ProductSpec& product,
                       const Contraction& contraction, bool alone,
                       const PrepareParams& params);
  bool PacksEveryBit(const Operand& operand, int64_t columns) const;
  void LayOutScratch();

  void RunBlock(int64_t index, const std::byte* lhs, const std::byte* packed,
                std::byte* const* data, std::byte* scratch) const;
  void Carry(const Work& work, size_t next_chunk) const;
  void RunChunk(const Work& work, const Chunk& chunk) const;
  void Multiply(const Work& work, const Chunk& chunk, int64_t column,
                gemm::Block& block) const;

  KernelChoice choice_;
  gemm::BlockProduct multiplier_;
  Source source_ = Source::kPackedByTask;
  int rhs_ = 1;
  int64_t lhs_origin_ = 0;
  int64_t rhs_origin_ = 0;
  Axes batch_;  // Of the left and the right operand.
  Axes lhs_rows_;
  int64_t lhs_column_stride_ = 0;
  Axes rhs_depth_;
  int64_t rhs_column_stride_ = 0;
  Blocking blocking_;
  DepthPlan depth_;
  gemm::PanelPacker packer_;
  PackedConstant packed_;
  int64_t packed_bytes_ = 0;
  int64_t starts_offset_ = 0;  // Where the panels end.
  bool prefetch_ = false;
  bool streams_ = false;
  bool carries_ = false;  // Whether there are f64 totals.
  double nanoseconds_ = 0;

  Epilogue epilogue_;
  // A task's scratch has the row offsets, then these.
  int64_t sums_offset_ = 0;
  int64_t sums_stride_ = 0;
  int64_t totals_offset_ = 0;
  int64_t panels_offset_ = 0;
  int64_t rest_offset_ = 0;
  int64_t task_scratch_bytes_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_BLOCKED_PRODUCT_H_
