#include "runtime/load/executable.h"

#include <algorithm>
#include <utility>

#include "base/catch_exceptions.h"
#include "base/status.h"
#include "machine/float_mode.h"
#include "machine/thread_pool.h"
#include "runtime/load/thunk_preparation.h"
#include "runtime/load/unwritten_results.h"

namespace thunkrt {
namespace {

// Under AddressSanitizer, tests poison the space between an arena's blocks.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kGapBytes = 4 * kAlignment;
#else
constexpr int64_t kGapBytes = 0;
#endif

// Adds a block of `size` bytes to the end of an arena.
absl::Status Extend(int64_t& arena_bytes, int64_t size, const Limits& limits) {
  const int64_t limit = std::min(limits.max_context_bytes, kMaxBytes);
  RETURN_IF_ERROR(CheckLimit("max_context_bytes", size, limit));
  arena_bytes += RoundUp(size, kAlignment) + (size > 0 ? kGapBytes : 0);
  return CheckLimit("max_context_bytes", arena_bytes, limit);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Executable>> Executable::Create(
    std::shared_ptr<const Runtime> runtime, Signature signature,
    std::vector<Allocation> allocations, ThunkSequence thunks,
    std::shared_ptr<ConstantStore> constants, const ExecutableOptions& options,
    SharedByBindings* shared) {
  using Result = absl::StatusOr<std::shared_ptr<Executable>>;
  return CatchExceptions([&]() -> Result {
    if (options.num_threads < 0) {
      return InvalidArgument("the number of threads cannot be ",
                             options.num_threads);
    }
    const std::shared_ptr<Executable> self(new Executable);
    self->options_ = options;
    const int cores = options.target->cores > 0 ? options.target->cores
                                                : runtime->num_threads();
    self->num_threads_ =
        options.num_threads == 0 ? cores : std::min(options.num_threads, cores);
    self->runtime_ = std::move(runtime);
    self->constants_ = std::move(constants);
    self->signature_ = std::move(signature);
    self->allocations_ = std::move(allocations);
    self->sequence_ = std::move(thunks);

    const ScopedFloatMode mode(Denormals::kKeep);
    RETURN_IF_ERROR(self->PlaceTemporaries());
    self->plans_.emplace_back();
    std::vector<Thunk*> all;
    all.reserve(self->sequence_.size());
    RETURN_IF_ERROR(self->NumberThunks(self->sequence_, 0, all));
    self->thunks_by_id_.assign(all.begin(), all.end());
    self->thunk_threads_.resize(all.size());
    self->graphs_ = std::vector<LazyGraph>(self->plans_.size());
    self->unwritten_results_ = FindUnwrittenResults(
        self->signature_, self->allocations_, self->sequence_);
    self->PlanSequence(0, self->sequence_, self->num_threads_,
                       options.scheduling, shared);
    RETURN_IF_ERROR(PrepareThunks(*self, all, shared));
    RETURN_IF_ERROR(self->PlaceScratch());
    return self;
  });
}

Thunk* Executable::Replace(size_t position, ThunkPtr thunk) {
  thunk->set_id(static_cast<int32_t>(position));
  thunks_by_id_[position] = thunk.get();
  return (sequence_[position] = std::move(thunk)).get();
}

absl::Status Executable::Refit(const std::vector<Allocation>& allocations,
                               absl::Span<Thunk* const> replanned,
                               SharedByBindings& shared) {
  allocations_ = allocations;
  graphs_ = std::vector<LazyGraph>(plans_.size());
  RETURN_IF_ERROR(PlaceTemporaries());
  RETURN_IF_ERROR(PrepareThunks(*this, replanned, &shared));
  return PlaceScratch();
}

absl::Status Executable::PlaceTemporaries() {
  temp_bytes_ = 0;
  arena_offsets_.clear();
  arena_offsets_.reserve(allocations_.size());
  for (const Allocation& allocation : allocations_) {
    arena_offsets_.push_back(temp_bytes_);
    if (allocation.kind == Allocation::Kind::kTemporary) {
      RETURN_IF_ERROR(Extend(temp_bytes_, allocation.size, runtime_->limits()));
    }
  }
  return absl::OkStatus();
}

absl::Status Executable::NumberThunks(const ThunkSequence& sequence, int depth,
                                      std::vector<Thunk*>& all) {
  const Limits& limits = runtime_->limits();
  RETURN_IF_ERROR(CheckLimit("max_nesting", depth, limits.max_nesting));
  for (const ThunkPtr& thunk : sequence) {
    thunk->set_id(static_cast<int32_t>(all.size()));
    all.push_back(thunk.get());
    first_plan_.push_back(static_cast<int32_t>(plans_.size()));
    plans_.resize(plans_.size() + thunk->sequences().size());
    for (const ThunkSequence& nested : thunk->sequences()) {
      RETURN_IF_ERROR(NumberThunks(nested, depth + 1, all));
    }
  }
  return CheckLimit("max_thunks", std::ssize(all), limits.max_thunks);
}

const DependencyGraph& Executable::graph(const SequencePlan& plan) const {
  LazyGraph& lazy = graphs_[&plan - plans_.data()];
  std::call_once(lazy.built, [&] {
    lazy.graph = BuildDependencyGraph(*plan.thunks, allocations_);
  });
  return lazy.graph;
}

Schedule Executable::ScheduleOf(const SequencePlan& plan, int num_threads,
                                Scheduling scheduling,
                                SharedByBindings* shared) const {
  std::vector<ThunkCost> costs;
  costs.reserve(plan.thunks->size());
  for (const ThunkPtr& thunk : *plan.thunks) costs.push_back(thunk->cost());
  const auto build = [&](const DependencyGraph& dependencies) {
    return BuildSchedule(target(), dependencies, costs, num_threads,
                         num_threads < runtime_->num_threads(), scheduling);
  };
  if (num_threads == 1 || scheduling == Scheduling::kInOrder) return build({});
  if (shared != nullptr) {
    if (!shared->likely_graph) shared->likely_graph = graph(plan);
    // File order is right whatever the dependencies are.
    Schedule likely = build(*shared->likely_graph);
    if (std::ranges::none_of(likely, &Stretch::overlaps)) return likely;
  }
  return build(graph(plan));
}

void Executable::PlanSequence(int32_t index, const ThunkSequence& sequence,
                              int num_threads, Scheduling scheduling,
                              SharedByBindings* shared) {
  SequencePlan& plan = plans_[index];
  plan.thunks = &sequence;
  plan.schedule = ScheduleOf(plan, num_threads, scheduling, shared);
  for (const Stretch& stretch : plan.schedule) {
    for (int32_t position = stretch.begin; position < stretch.end; ++position) {
      const Thunk& thunk = *sequence[position];
      thunk_threads_[thunk.id()] = stretch.num_threads;
      // Flow graphs never nest, so a thread has one thunk's scratch in use.
      for (int nested = 0; nested < thunk.sequences().size(); ++nested) {
        PlanSequence(plan_index(thunk, nested), thunk.sequences()[nested],
                     stretch.num_threads,
                     stretch.overlaps() ? Scheduling::kInOrder : scheduling,
                     nullptr);
      }
    }
  }
}

absl::Status Executable::PlaceScratch() {
  // Workers run whole thunks only in flow graphs, but may help with any.
  int64_t caller_scratch = 0;
  int64_t worker_scratch = 0;
  int64_t task_scratch = 0;
  std::vector<bool> on_workers(plans_.size());  // Owners' plans come first.
  for (size_t index = 0; index < plans_.size(); ++index) {
    for (const Stretch& stretch : plans_[index].schedule) {
      const bool on_worker = on_workers[index] || stretch.overlaps();
      for (int32_t position = stretch.begin; position < stretch.end;
           ++position) {
        const Thunk& thunk = *(*plans_[index].thunks)[position];
        std::fill_n(on_workers.begin() + plan_index(thunk, 0),
                    thunk.sequences().size(), on_worker);
        task_scratch = std::max(task_scratch, thunk.task_scratch_bytes());
        caller_scratch = std::max(caller_scratch, thunk.scratch_bytes());
        if (on_worker) {
          worker_scratch = std::max(worker_scratch, thunk.scratch_bytes());
        }
      }
    }
  }

  const Limits& limits = runtime_->limits();
  int64_t end = temp_bytes_;
  lanes_.resize(num_threads_ == 1 ? 1 : runtime_->pool().num_lanes());
  for (Lane& lane : lanes_) {
    const bool is_caller = &lane == &lanes_.front();
    lane.scratch_offset = end;
    RETURN_IF_ERROR(
        Extend(end, is_caller ? caller_scratch : worker_scratch, limits));
    lane.task_scratch_offset = end;
    RETURN_IF_ERROR(Extend(end, task_scratch, limits));
  }
  scratch_bytes_ = end - temp_bytes_;
  return absl::OkStatus();
}

}  // namespace thunkrt
