#ifndef THUNKRT_THUNKS_ELEMENTWISE_COPY_THUNK_H_
#define THUNKRT_THUNKS_ELEMENTWISE_COPY_THUNK_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/generated/scalar_writer.h"
#include "backends/highway/strided_copy.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Copies the bits of each input into its own part of the one output.
class CopyThunk final : public Thunk, public generated::Unrollable {
 public:
  struct Part {
    StridedCopy copy;
    int64_t target_offset = 0;  // In bytes.
  };

  // Of one input, which broadcasts to the output.
  static absl::StatusOr<ThunkPtr> Create(ThunkSetup info);
  // There is a part for each input.
  CopyThunk(ThunkSetup info, std::vector<Part> parts);

  ThunkCost cost() const override;
  absl::Status Prepare(const PrepareParams& params) override;
  absl::Status Execute(const ExecuteParams& params) const override;
  int64_t unrolled_size() const override;
  void Unroll(generated::ScalarWriter& writer) const override;

 private:
  const Dims& DimsOf(size_t part) const;

  std::vector<Part> parts_;
  double nanoseconds_ = 0;
  int64_t num_tasks_ = 1;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_ELEMENTWISE_COPY_THUNK_H_
