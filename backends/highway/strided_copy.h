#ifndef THUNKRT_BACKENDS_HIGHWAY_STRIDED_COPY_H_
#define THUNKRT_BACKENDS_HIGHWAY_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/highway/block_copy.h"
#include "base/shape.h"
#include "machine/target.h"

namespace thunkrt {

// A copy between two strided arrays, planned once and run any number of times.
// Source strides may be 0 (a broadcast or fill), and any may be negative.
class StridedCopy {
 public:
  StridedCopy() = default;  // Copies nothing.
  // `element_bytes` is 1, 2, 4, 8 or 16, and strides are in elements.
  StridedCopy(const Target& machine, int64_t element_bytes, DimsView dims,
              DimsView source_strides, DimsView target_strides);

  // Takes each array's first element; they must share none. Does part `task` of
  // `num_tasks` about equal parts, which may run at the same time.
  void Run(const std::byte* source, std::byte* target, int64_t task = 0,
           int64_t num_tasks = 1) const;

  // An estimate of the whole copy's time on one core.
  double nanoseconds() const { return nanoseconds_; }

 private:
  // Strides are in bytes.
  struct Loop {
    int64_t size = 1;
    int64_t source_stride = 0;
    int64_t target_stride = 0;
  };

  void ChooseBlocks(const Target& machine, int64_t element_bytes);

  std::vector<Loop> outer_;
  Loop rows_;
  Loop columns_;
  int64_t block_rows_ = 1;
  int64_t block_columns_ = 1;
  int64_t num_blocks_ = 0;
  int64_t source_offset_ = 0;
  int64_t target_offset_ = 0;
  BlockCopy copy_;
  double nanoseconds_ = 0;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_STRIDED_COPY_H_
