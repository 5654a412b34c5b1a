#include "thunks/call_thunk.h"

#include <utility>
#include <vector>

#include "thunks/checks.h"
#include "thunks/control_flow_thunk.h"

namespace thunkrt {
namespace {

class CallThunk final : public ControlFlowThunk {
 public:
  CallThunk(ThunkInfo info, std::vector<ThunkSequence> body)
      : ControlFlowThunk(std::move(info), std::move(body), 1) {}

  std::string_view kind() const override { return "call"; }

  absl::Status Execute(const ExecuteParams& params) const override {
    return params.RunSequence(*this, 0);
  }
};

}  // namespace

absl::StatusOr<ThunkPtr> CreateCallThunk(ThunkInfo info, ThunkSequence body) {
  RETURN_IF_ERROR(ExpectCounts(info, 0, 0));
  std::vector<ThunkSequence> sequences;
  sequences.push_back(std::move(body));
  return std::make_unique<CallThunk>(std::move(info), std::move(sequences));
}

}  // namespace thunkrt
