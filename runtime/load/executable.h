#ifndef THUNKRT_RUNTIME_LOAD_EXECUTABLE_H_
#define THUNKRT_RUNTIME_LOAD_EXECUTABLE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "program/operand.h"
#include "program/signature.h"
#include "runtime/load/constant_store.h"
#include "runtime/load/executable_options.h"
#include "runtime/runtime.h"
#include "runtime/schedule/dependency_graph.h"
#include "runtime/schedule/schedule.h"
#include "runtime/thunk.h"

namespace thunkrt {

struct SharedByBindings;

// How one sequence runs. The schedule refers to `thunks` by position.
struct SequencePlan {
  const ThunkSequence* thunks = nullptr;
  Schedule schedule;
};

// One entry point, prepared for this CPU and one set of sizes. Any number of
// contexts may run it at once, and it changes only while it has one owner.
class Executable {
 public:
  // The parts must agree with each other, as those of a verified program do.
  // Checks them against the runtime's limits.
  static absl::StatusOr<std::shared_ptr<Executable>> Create(
      std::shared_ptr<const Runtime> runtime, Signature signature,
      std::vector<Allocation> allocations, ThunkSequence thunks,
      std::shared_ptr<ConstantStore> constants,
      const ExecutableOptions& options = {},
      SharedByBindings* shared = nullptr);

  // For a binder, which has given the ports and thunks other sizes, but for
  // results that have no alias.
  Signature& mutable_signature() { return signature_; }
  Thunk* Replace(size_t position, ThunkPtr thunk);  // In a flat sequence.
  absl::Status Refit(const std::vector<Allocation>& allocations,
                     absl::Span<Thunk* const> replanned,
                     SharedByBindings& shared);

  const Runtime& runtime() const { return *runtime_; }
  const Target& target() const { return *options_.target; }
  Scheduling scheduling() const { return options_.scheduling; }
  const Signature& signature() const { return signature_; }
  const std::vector<Allocation>& allocations() const { return allocations_; }
  ConstantStore& constants() const { return *constants_; }
  int num_threads() const { return num_threads_; }

  // What a context needs: temporaries, kernels' scratch space, and their sum.
  int64_t temp_bytes() const { return temp_bytes_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }
  int64_t arena_bytes() const { return temp_bytes_ + scratch_bytes_; }

  // Every thunk, nested ones included, at the position of its id.
  const std::vector<const Thunk*>& thunks() const { return thunks_by_id_; }
  // The plan of the top-level sequence, and of a control-flow thunk's.
  const SequencePlan& plan() const { return plans_.front(); }
  const SequencePlan& plan(const Thunk& owner, int sequence) const {
    return plans_[plan_index(owner, sequence)];
  }
  const std::vector<SequencePlan>& plans() const { return plans_; }
  // The dependencies in one of those plans, which are found when first needed.
  const DependencyGraph& graph(const SequencePlan& plan) const;
  int32_t plan_index(const Thunk& owner, int sequence) const {
    return first_plan_[owner.id()] + sequence;
  }
  // The threads that a thunk was prepared for.
  int num_threads(const Thunk& thunk) const {
    return thunk_threads_[thunk.id()];
  }

  // Where a temporary allocation starts in the arena.
  int64_t arena_offset(int32_t allocation) const {
    return arena_offsets_[allocation];
  }
  // The results that each run zeroes first: see FindUnwrittenResults.
  const std::vector<int32_t>& unwritten_results() const {
    return unwritten_results_;
  }
  // A lane is one thread's place in a context: lane 0 is the caller's. Offsets
  // are from the start of the arena.
  struct Lane {
    int64_t scratch_offset = 0;
    int64_t task_scratch_offset = 0;
  };
  const std::vector<Lane>& lanes() const { return lanes_; }

 private:
  struct LazyGraph {
    std::once_flag built;
    DependencyGraph graph;
  };

  Executable() = default;

  absl::Status PlaceTemporaries();
  absl::Status NumberThunks(const ThunkSequence& sequence, int depth,
                            std::vector<Thunk*>& all);
  Schedule ScheduleOf(const SequencePlan& plan, int num_threads,
                      Scheduling scheduling, SharedByBindings* shared) const;
  void PlanSequence(int32_t index, const ThunkSequence& sequence,
                    int num_threads, Scheduling scheduling,
                    SharedByBindings* shared);
  absl::Status PlaceScratch();

  std::shared_ptr<const Runtime> runtime_;
  ExecutableOptions options_;
  std::shared_ptr<ConstantStore> constants_;
  Signature signature_;
  std::vector<Allocation> allocations_;
  ThunkSequence sequence_;
  int num_threads_ = 1;
  int64_t temp_bytes_ = 0;
  int64_t scratch_bytes_ = 0;
  std::vector<SequencePlan> plans_;
  mutable std::vector<LazyGraph> graphs_;  // By plan.
  std::vector<int64_t> arena_offsets_;
  std::vector<int32_t> unwritten_results_;
  std::vector<Lane> lanes_;
  // By thunk id.
  std::vector<const Thunk*> thunks_by_id_;
  std::vector<int32_t> first_plan_;
  std::vector<int> thunk_threads_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_LOAD_EXECUTABLE_H_
