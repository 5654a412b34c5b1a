#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_PANEL_PACKER_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_PANEL_PACKER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "backends/highway/gemm/converting_copy.h"
#include "backends/highway/gemm/microkernels.h"
#include "base/axes.h"

namespace thunkrt::gemm {

// Copies a right operand of any type and strides into panels, one after the
// other, each with its steps contiguous. Columns and steps are completed with
// zeros.
class PanelPacker {
 public:
  // `depth` is over the operand alone. Steps never straddle its last axis.
  static absl::StatusOr<PanelPacker> Create(const ThunkSettings& settings,
                                            const Microkernels& kernels,
                                            ElementType from, ElementType to,
                                            const Axes& depth,
                                            int64_t column_stride);

  int64_t scratch_bytes() const;

  // `source` is at depth 0 of the first column that is wanted.
  void Pack(const std::byte* source, int64_t first_step, int64_t steps,
            int64_t columns, std::byte* panels, std::byte* scratch) const;
  // The reverse, for all the steps, if no type was converted.
  void Unpack(const std::byte* panels, int64_t columns,
              std::byte* source) const;

 private:
  enum class Layout : uint8_t { kRows, kPairs, kQuads };

  void PackRun(const std::byte* source, int64_t depth, int64_t columns,
               std::byte* target, std::byte* scratch) const;

  Layout layout_ = Layout::kRows;
  bool spreads_ = false;  // Whether whole panels are plain copies.
  Axes outer_;            // All of the depth but its last axis.
  int64_t width_ = 0;     // Of a packed element.
  int64_t run_depth_ = 0;
  int64_t depth_stride_ = 0;
  int64_t column_stride_ = 0;
  int64_t steps_at_once_ = 0;
  int64_t panel_columns_ = 0;
  int64_t step_depth_ = 1;
  int64_t step_bytes_ = 0;
  ConvertingCopy copy_;
};

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_PANEL_PACKER_H_
