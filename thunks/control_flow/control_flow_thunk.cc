#include "thunks/control_flow/control_flow_thunk.h"

#include <algorithm>
#include <utility>

namespace thunkrt {
namespace {

// Keeps the product of nested trip counts finite.
constexpr double kMaxCost = 1e30;

}  // namespace

ControlFlowThunk::ControlFlowThunk(ThunkSetup info,
                                   std::vector<ThunkSequence> sequences,
                                   double runs)
    : Thunk(std::move(info)), sequences_(std::move(sequences)) {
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

}  // namespace thunkrt
