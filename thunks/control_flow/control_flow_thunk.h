#ifndef THUNKRT_THUNKS_CONTROL_FLOW_CONTROL_FLOW_THUNK_H_
#define THUNKRT_THUNKS_CONTROL_FLOW_CONTROL_FLOW_THUNK_H_

#include <vector>

#include "runtime/thunk.h"

namespace thunkrt {

// A thunk that runs nested sequences.
class ControlFlowThunk : public Thunk {
 public:
  ThunkCost cost() const final { return cost_; }
  absl::Span<const ThunkSequence> sequences() const final { return sequences_; }

 protected:
  // `runs` is how often each sequence is expected to run.
  ControlFlowThunk(ThunkSetup info, std::vector<ThunkSequence> sequences,
                   double runs);

 private:
  const std::vector<ThunkSequence> sequences_;
  ThunkCost cost_;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_CONTROL_FLOW_CONTROL_FLOW_THUNK_H_
