#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_EPILOGUE_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_EPILOGUE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/highway/gemm/finish.h"
#include "backends/highway/product/blocking.h"
#include "backends/highway/product/folding.h"
#include "backends/highway/tile_program.h"
#include "backends/product.h"

namespace thunkrt {

// Takes blocks of sums to a product's outputs. A chain of simple operations at
// the start of the expression is folded into a gemm::Finish, and what remains
// runs as a tile program while the block is in cache.
class Epilogue {
 public:
  struct Blocks {
    ElementType sum_type = ElementType::kF32;
    int64_t max_columns = 0;
    int64_t sums_stride = 0;  // In bytes.
    int64_t row_span = 0;     // No block crosses a multiple of so many rows.
    bool fold = true;         // If not, Begin need not be called.
  };

  static absl::StatusOr<Epilogue> Create(const ProductSpec& product,
                                         const Contraction& contraction,
                                         const Blocks& blocks);

  int64_t scratch_bytes() const { return scratch_bytes_; }

  // Says in a new `finish` how to store the block at `row` and `column`: to the
  // output if nothing remains to be done, else to `sums`. `data` is the
  // operands' table.
  void Begin(std::byte* const* data, int64_t row, int64_t column,
             std::byte* sums, gemm::Finish& finish) const;

  // Does what remains.
  void Complete(std::byte* const* data, const BlockPlace& place,
                const std::byte* sums, std::byte* scratch) const {
    if (remainder_) RunRemainder(data, place, sums, scratch);
  }

 private:
  void ChooseUpcoming(const ProductSpec& product);
  absl::Status CompileRemainder(const ProductSpec& product,
                                const Expression& expression, int32_t start,
                                int64_t max_columns);
  std::byte* Locate(std::byte* const* data, int array, int64_t row,
                    int64_t column) const;
  void RunRemainder(std::byte* const* data, const BlockPlace& place,
                    const std::byte* sums, std::byte* scratch) const;

  // Arrays are the epilogue's operands: its inputs, then the outputs.
  int first_operand_ = 0;
  int num_inputs_ = 0;
  Axes rows_;
  Dims column_strides_;
  Dims origin_;
  int64_t sums_stride_ = 0;
  std::vector<FoldedStep> steps_;
  bool narrows_ = false;
  std::vector<int> upcoming_;  // The arrays that are worth prefetching.
  std::optional<TileProgram> remainder_;
  int64_t table_bytes_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_EPILOGUE_H_
