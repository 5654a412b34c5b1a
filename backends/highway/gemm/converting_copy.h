#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_CONVERTING_COPY_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_CONVERTING_COPY_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "backends/highway/block_copy.h"
#include "backends/highway/gemm/widen_bytes.h"
#include "backends/highway/tile_program.h"
#include "base/element_type.h"

namespace thunkrt::gemm {

// A BlockCopy that may also change the elements' type.
class ConvertingCopy {
 public:
  // `columns` is the most that Run will be given.
  static absl::StatusOr<ConvertingCopy> Create(const ThunkSettings& settings,
                                               ElementType from, ElementType to,
                                               const BlockStrides& strides,
                                               int64_t columns);

  int64_t scratch_bytes() const;

  void Run(const std::byte* source, std::byte* target, int64_t rows,
           int64_t columns, std::byte* scratch) const {
    if (widen_ != nullptr)
      return widen_(source, target, strides_, rows, columns);
    if (!conversion_) return copy_.Run(source, target, rows, columns);
    conversion_->Run(&source, &target, rows, columns, scratch);
  }

 private:
  BlockCopy copy_;
  WidenKernel widen_ = nullptr;
  BlockStrides strides_;
  std::optional<TileProgram> conversion_;
};

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_CONVERTING_COPY_H_
