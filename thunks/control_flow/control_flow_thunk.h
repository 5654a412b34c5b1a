#ifndef THUNKRT_THUNKS_CONTROL_FLOW_CONTROL_FLOW_THUNK_H_
#define THUNKRT_THUNKS_CONTROL_FLOW_CONTROL_FLOW_THUNK_H_

#include <vector>

#include "backends/generated/scalar_writer.h"
#include "runtime/thunk.h"
#include "thunks/control_flow/body.h"

namespace thunkrt {

// A thunk that runs nested sequences. A loop of small thunks also becomes one
// function, together with the control flow inside it.
class ControlFlowThunk : public Thunk, public generated::Unrollable {
 public:
  ThunkCost cost() const final { return cost_; }
  absl::Span<const ThunkSequence> sequences() const final { return sequences_; }

 protected:
  // Bounds the time that one function takes to write, at a few milliseconds.
  static constexpr int64_t kLargestUnrolled = 1 << 15;

  // `runs` is how often each sequence is expected to run.
  ControlFlowThunk(ThunkSetup info, std::vector<Body> bodies, double runs);

  // What a sequence adds to unrolled_size, with the thunks that it calls.
  int64_t SizeOf(int sequence) const { return sizes_[sequence]; }
  // unrolled_size, for a thunk that writes so much of its sequences.
  int64_t UnrolledSizeGiven(int64_t size) const;
  // Roughly, by unrolling one run of each sequence.
  double saved_nanoseconds() const { return saved_; }
  // Whether the sequences unroll without a call or control flow.
  bool is_straight() const { return is_straight_; }
  void UnrollSequence(generated::ScalarWriter& writer, int sequence) const;

  // Whether it has a function of its own. What it unrolls then has none.
  bool generates() const { return generates_; }
  void set_generates(bool generates);

 private:
  void AbsorbNested();

  std::vector<ThunkSequence> sequences_;
  std::vector<std::vector<Body::Part>> parts_;  // As the sequences.
  std::vector<int64_t> sizes_;
  double saved_ = 0;
  bool pays_to_unroll_ = false;
  bool is_straight_ = true;
  bool generates_ = false;
  ThunkCost cost_;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_CONTROL_FLOW_CONTROL_FLOW_THUNK_H_
