#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/create_thunk.h"
#include "thunks/control_flow/control_flow_thunk.h"

namespace thunkrt {
namespace {

class CallThunk final : public ControlFlowThunk {
 public:
  CallThunk(ThunkSetup info, std::vector<Body> body)
      : ControlFlowThunk(std::move(info), std::move(body), 1) {}

  absl::Status Execute(const ExecuteParams& params) const override {
    return params.RunSequence(*this, 0);
  }

  int64_t unrolled_size() const override {
    return UnrolledSizeGiven(SizeOf(0));
  }
  void Unroll(generated::ScalarWriter& writer) const override {
    UnrollSequence(writer, 0);
  }
};

}  // namespace

template <>
absl::StatusOr<ThunkPtr> CreateThunk(ThunkSetup info, const spec::Call& spec) {
  std::vector<Body> sequences(1);
  ASSIGN_OR_RETURN(sequences[0], Body::Create(spec.body, info.settings));
  return std::make_unique<CallThunk>(std::move(info), std::move(sequences));
}

}  // namespace thunkrt
