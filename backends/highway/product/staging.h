#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_STAGING_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_STAGING_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "backends/highway/gemm/converting_copy.h"
#include "backends/highway/strided_copy.h"
#include "base/axes.h"
#include "runtime/execute_params.h"

namespace thunkrt {

// A dense copy of a left operand that the micro-kernels cannot read where it
// is, because of its type or strides, or because it needs a border of zeros.
class Staging {
 public:
  // The copy has the source's indices [first, first + count), with zeros for
  // those that the source lacks, and then `gap` places that are left unset.
  struct Dimension {
    int64_t size = 1;
    int64_t stride = 0;  // In bytes.
    int64_t first = 0;
    int64_t count = size;
    int64_t gap = 0;

    void PadTo(int64_t multiple) { gap = RoundUp(count, multiple) - count; }
  };

  static absl::StatusOr<Staging> Create(const ThunkSettings& settings,
                                        ElementType from, ElementType to,
                                        absl::Span<const Dimension> dimensions,
                                        int num_threads);

  const Dims& strides() const { return strides_; }  // The copy's, in bytes.
  // With room for a columnwise kernel to read a whole panel at the very end.
  int64_t bytes() const { return bytes_; }
  int64_t task_scratch_bytes() const;

  void Run(const ExecuteParams& params, const std::byte* source,
           std::byte* target) const;

 private:
  struct Zeros {
    int64_t offset;
    int64_t bytes;
    int64_t repeats;
    int64_t stride;
  };

  absl::Status PlanCopy(const ThunkSettings& settings, ElementType from,
                        ElementType to, const Axes& axes, int num_threads);
  void SpreadTriples(const std::byte* source, std::byte* target,
                     int64_t task) const;
  void Convert(const std::byte* source, std::byte* target, int64_t task,
               std::byte* scratch) const;

  Dims strides_;
  int64_t bytes_ = 0;
  std::vector<Zeros> borders_;
  int64_t source_offset_ = 0;
  int64_t target_offset_ = 0;
  int64_t num_tasks_ = 0;
  StridedCopy copy_;
  // If not 0, `rows_` are copied instead, each of so many pixels of three bytes
  // that become quads.
  int64_t triples_ = 0;
  // Used instead if the type changes.
  std::optional<gemm::ConvertingCopy> conversion_;
  Axes rows_;
  int64_t columns_ = 0;
  Dims column_strides_;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_STAGING_H_
