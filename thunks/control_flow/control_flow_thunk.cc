#include "thunks/control_flow/control_flow_thunk.h"

#include <algorithm>
#include <utility>

namespace thunkrt {
namespace {

// Keeps the product of nested trip counts finite.
constexpr double kMaxCost = 1e30;

// Instructions that hand a thunk to the executor.
constexpr int64_t kCallSize = 8;
// Unrolling saves about a call for each thunk. It is not worth its code, or the
// loss of task graphs, beside thunks that take so many times as long.
constexpr double kMostCalledShare = 20;

}  // namespace

ControlFlowThunk::ControlFlowThunk(ThunkSetup info, std::vector<Body> bodies,
                                   double runs)
    : Thunk(std::move(info)) {
  double called = 0;
  for (Body& body : bodies) {
    int64_t& size = sizes_.emplace_back(1);
    for (size_t i = 0; i < body.parts.size(); ++i) {
      const Body::Part& part = body.parts[i];
      const Thunk& thunk = *body.thunks[i];
      size += part.size > 0 ? part.size : kCallSize;
      (part.size > 0 ? saved_ : called) +=
          std::max(thunk.cost().nanoseconds, costs().call);
      is_straight_ &= part.size > 0 && thunk.sequences().empty();
    }
    sequences_.push_back(std::move(body.thunks));
    parts_.push_back(std::move(body.parts));
  }
  pays_to_unroll_ =
      MayUnroll(settings()) && generated::ScalarWriter::Takes(this->info()) &&
      (called <= kMostCalledShare * saved_ || generated::IsEager(settings()));

  set_implementation("runtime");
  ThunkCost once;
  double splitting_nanoseconds = 0;
  for (const ThunkSequence& sequence : sequences_) {
    for (const ThunkPtr& thunk : sequence) {
      const ThunkCost cost = thunk->cost();
      once.flops += cost.flops;
      once.bytes += cost.bytes;
      once.nanoseconds += cost.nanoseconds;
      // A short thunk gains little from splitting, however often it is
      // repeated.
      if (cost.splits && cost.nanoseconds >= target().grain.least_nanoseconds) {
        splitting_nanoseconds += cost.nanoseconds;
      }
    }
  }
  cost_ = {.flops = std::min(runs * once.flops, kMaxCost),
           .bytes = std::min(runs * once.bytes, kMaxCost),
           .nanoseconds = std::min(runs * once.nanoseconds, kMaxCost),
           .splits = 2 * splitting_nanoseconds > once.nanoseconds};
}

int64_t ControlFlowThunk::UnrolledSizeGiven(int64_t size) const {
  return pays_to_unroll_ && size < kLargestUnrolled ? size + 1 : 0;
}

void ControlFlowThunk::UnrollSequence(generated::ScalarWriter& writer,
                                      int sequence) const {
  for (size_t i = 0; i < parts_[sequence].size(); ++i) {
    const Body::Part& part = parts_[sequence][i];
    if (part.size > 0) {
      part.unrollable->Unroll(writer);
    } else {
      writer.CallThunk(*sequences_[sequence][i]);
    }
  }
}

void ControlFlowThunk::set_generates(bool generates) {
  generates_ = generates;
  if (generates) AbsorbNested();
}

void ControlFlowThunk::AbsorbNested() {
  for (size_t s = 0; s < sequences_.size(); ++s) {
    for (size_t i = 0; i < parts_[s].size(); ++i) {
      auto* nested = dynamic_cast<ControlFlowThunk*>(sequences_[s][i].get());
      if (nested == nullptr || parts_[s][i].size == 0) continue;
      // One that generated has absorbed its own.
      if (!std::exchange(nested->generates_, false)) nested->AbsorbNested();
    }
  }
}

}  // namespace thunkrt
