#ifndef THUNKRT_THUNKS_ELEMENTWISE_FUSION_THUNK_H_
#define THUNKRT_THUNKS_ELEMENTWISE_FUSION_THUNK_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/generated/scalar_writer.h"
#include "backends/highway/fused_loop.h"
#include "program/thunk_def.h"
#include "runtime/thunk.h"

namespace thunkrt {

// Evaluates an expression over strided arrays on the tile machine.
class FusionThunk final : public Thunk, public generated::Unrollable {
 public:
  static absl::StatusOr<ThunkPtr> Create(ThunkSetup info,
                                         const spec::Fusion& spec);

  ThunkCost cost() const override;
  absl::Status Prepare(const PrepareParams& params) override;
  absl::Status Execute(const ExecuteParams& params) const override;
  int64_t unrolled_size() const override;
  void Unroll(generated::ScalarWriter& writer) const override;

 private:
  FusionThunk(ThunkSetup info, const std::vector<size_t>& written,
              std::optional<FusedLoop> loop, double flops);

  // What Execute needs of an operand, packed into few cache lines.
  struct Address {
    int32_t allocation = 0;
    int64_t offset = 0;
    const Operand* dynamic = nullptr;  // Set if it has dynamic offsets.
  };

  std::vector<Address> addresses_;  // Of the loop's operands.
  std::optional<FusedLoop> loop_;   // None if no output has an element.
  double flops_;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_ELEMENTWISE_FUSION_THUNK_H_
