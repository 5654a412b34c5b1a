#include "runtime/load/executable.h"

#include <algorithm>
#include <utility>

#include "base/catch_exceptions.h"
#include "base/status.h"
#include "machine/float_mode.h"
#include "machine/thread_pool.h"
#include "runtime/load/unwritten_results.h"

namespace thunkrt {
namespace {

// Preparing fewer thunks than this is not worth waking a worker, unless they
// have this many bytes of constants to pack.
constexpr size_t kMinThunksForParallelPrepare = 16;
constexpr int64_t kMinConstantBytesForParallelPrepare = 256 << 10;

// Under AddressSanitizer, tests poison the space between an arena's blocks.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kGapBytes = 4 * kAlignment;
#else
constexpr int64_t kGapBytes = 0;
#endif

// Prepares one thunk. Its constants are held from construction on, and for good
// unless it replaces them by packed copies.
class ThunkPreparation final : public PrepareParams {
 public:
  ThunkPreparation(const Executable& executable, Thunk& thunk)
      : executable_(executable), thunk_(thunk) {
    for (const auto* operands : {&thunk.inputs(), &thunk.outputs()}) {
      for (const Operand& operand : *operands) {
        HoldIfConstant(operand.allocation);
        for (const DynamicOffset& offset : operand.dynamic_offsets) {
          HoldIfConstant(offset.allocation);
        }
      }
    }
  }

  absl::Status Run() {
    RETURN_IF_ERROR(thunk_.Prepare(*this));
    for (const int32_t constant : held_) {
      if (const auto use = std::ranges::find(replaced_, constant);
          use != replaced_.end()) {
        replaced_.erase(use);
        store().Release(constant);
      } else {
        store().Restore(constant);
      }
    }
    return absl::OkStatus();
  }

  int num_threads() const override { return executable_.num_threads(thunk_); }
  const Runtime& runtime() const override { return executable_.runtime(); }

  bool IsConstant(const Operand& operand) const override {
    return AllocationOf(operand).kind == Allocation::Kind::kConstant &&
           operand.dynamic_offsets.empty();
  }

  bool ConstantPasses(const Operand& operand, std::string_view name,
                      ConstantTest test) const override {
    return IsConstant(operand) &&
           store().Passes(AllocationOf(operand).index, operand, name, test);
  }

  absl::StatusOr<PackedConstant> PackConstant(const Operand& operand,
                                              std::string_view format,
                                              int64_t size, Pack pack,
                                              Unpack unpack) const override {
    if (!IsConstant(operand)) {
      return absl::InternalError("only a constant can be packed");
    }
    // Strides can make a few bytes of a file stand for any amount.
    RETURN_IF_ERROR(
        CheckLimit("max_file_bytes", size, runtime().limits().max_file_bytes));
    if (unpack) Forgo(operand);
    ASSIGN_OR_RETURN(
        auto copy, store().PackedCopyOf(AllocationOf(operand).index, operand,
                                        format, size, pack, std::move(unpack)));
    return PackedConstant({std::move(copy)});
  }

  void Forgo(const Operand& operand) const override {
    if (IsConstant(operand)) replaced_.push_back(AllocationOf(operand).index);
  }

 private:
  ConstantStore& store() const { return executable_.constants(); }
  const Allocation& AllocationOf(const Operand& operand) const {
    return executable_.allocations()[operand.allocation];
  }

  void HoldIfConstant(int32_t index) {
    const Allocation& allocation = executable_.allocations()[index];
    if (allocation.kind != Allocation::Kind::kConstant) return;
    store().Hold(held_.emplace_back(allocation.index));
  }

  const Executable& executable_;
  Thunk& thunk_;
  std::vector<int32_t> held_;  // Once for each use.
  mutable std::vector<int32_t> replaced_;
};

// Adds a block of `size` bytes to the end of an arena.
absl::Status Extend(int64_t& arena_bytes, int64_t size, const Limits& limits) {
  const int64_t limit = std::min(limits.max_context_bytes, kMaxBytes);
  RETURN_IF_ERROR(CheckLimit("max_context_bytes", size, limit));
  arena_bytes += RoundUp(size, kAlignment) + (size > 0 ? kGapBytes : 0);
  return CheckLimit("max_context_bytes", arena_bytes, limit);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Executable>> Executable::Create(
    std::shared_ptr<const Runtime> runtime, Signature signature,
    std::vector<Allocation> allocations, ThunkSequence thunks,
    std::shared_ptr<ConstantStore> constants,
    const ExecutableOptions& options) {
  using Result = absl::StatusOr<std::shared_ptr<const Executable>>;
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
    RETURN_IF_ERROR(self->NumberThunks(self->sequence_, 0));
    self->unwritten_results_ = FindUnwrittenResults(
        self->signature_, self->allocations_, self->sequence_);
    self->PlanSequence(0, self->sequence_, self->num_threads_,
                       options.scheduling);
    RETURN_IF_ERROR(self->PrepareThunks());
    RETURN_IF_ERROR(self->PlaceScratch());
    return self;
  });
}

absl::Status Executable::PlaceTemporaries() {
  for (const Allocation& allocation : allocations_) {
    arena_offsets_.push_back(temp_bytes_);
    if (allocation.kind == Allocation::Kind::kTemporary) {
      RETURN_IF_ERROR(Extend(temp_bytes_, allocation.size, runtime_->limits()));
    }
  }
  return absl::OkStatus();
}

absl::Status Executable::NumberThunks(const ThunkSequence& sequence,
                                      int depth) {
  const Limits& limits = runtime_->limits();
  RETURN_IF_ERROR(CheckLimit("max_nesting", depth, limits.max_nesting));
  for (const ThunkPtr& thunk : sequence) {
    thunk->set_id(static_cast<int32_t>(thunks_by_id_.size()));
    thunks_by_id_.push_back(thunk.get());
    RETURN_IF_ERROR(
        CheckLimit("max_thunks", std::ssize(thunks_by_id_), limits.max_thunks));
    thunk_threads_.push_back(1);
    first_plan_.push_back(static_cast<int32_t>(plans_.size()));
    plans_.resize(plans_.size() + thunk->sequences().size());
    for (const ThunkSequence& nested : thunk->sequences()) {
      RETURN_IF_ERROR(NumberThunks(nested, depth + 1));
    }
  }
  return absl::OkStatus();
}

void Executable::PlanSequence(int32_t index, const ThunkSequence& sequence,
                              int num_threads, Scheduling scheduling) {
  std::vector<ThunkCost> costs;
  costs.reserve(sequence.size());
  for (const ThunkPtr& thunk : sequence) costs.push_back(thunk->cost());

  SequencePlan& plan = plans_[index];
  plan.thunks = &sequence;
  plan.graph = BuildDependencyGraph(sequence, allocations_);
  plan.schedule =
      BuildSchedule(target(), plan.graph, costs, num_threads,
                    num_threads < runtime_->num_threads(), scheduling);
  for (const Stage& stage : plan.schedule) {
    for (int32_t position = stage.begin; position < stage.end; ++position) {
      const Thunk& thunk = *sequence[position];
      thunk_threads_[thunk.id()] = stage.num_threads;
      // Flow graphs never nest, so a thread has one thunk's scratch in use.
      for (int nested = 0; nested < thunk.sequences().size(); ++nested) {
        PlanSequence(plan_index(thunk, nested), thunk.sequences()[nested],
                     stage.num_threads,
                     stage.overlaps() ? Scheduling::kInOrder : scheduling);
      }
    }
  }
}

absl::Status Executable::PrepareThunks() {
  std::vector<Thunk*> thunks(thunks_by_id_.size());
  for (const SequencePlan& plan : plans_) {
    for (const ThunkPtr& thunk : *plan.thunks)
      thunks[thunk->id()] = thunk.get();
  }
  double constant_bytes = 0;
  for (const Allocation& allocation : allocations_) {
    if (allocation.kind == Allocation::Kind::kConstant) {
      constant_bytes += allocation.size;
    }
  }
  const bool in_parallel =
      thunks.size() >= kMinThunksForParallelPrepare ||
      constant_bytes >= kMinConstantBytesForParallelPrepare;

  // All at first, so that no constant is dropped before its last use.
  std::vector<ThunkPreparation> preparations;
  preparations.reserve(thunks.size());
  for (Thunk* thunk : thunks) preparations.emplace_back(*this, *thunk);
  std::vector<absl::Status> statuses(thunks.size());
  if (num_threads_ > 1) runtime_->pool().StartWorkers();
  Team& team = runtime_->pool().team();
  const ScopedCaller caller(team);
  const ScopedFloatMode mode(signature_.denormals);
  const auto prepare = [&](int64_t id, std::byte*) {
    statuses[id] = CatchExceptions([&] { return preparations[id].Run(); });
  };
  const std::vector<std::byte*> no_scratch(team.size());
  team.ParallelFor(0,
                   {prepare, std::ssize(thunks), in_parallel ? num_threads_ : 1,
                    signature_.denormals, no_scratch.data()});
  for (const Thunk* thunk : thunks) {
    if (statuses[thunk->id()].ok()) continue;
    return Annotate(statuses[thunk->id()],
                    DescribeThunk(thunk->kind(), thunk->info()));
  }
  return absl::OkStatus();
}

absl::Status Executable::PlaceScratch() {
  // Workers run whole thunks only in flow graphs, but may help with any.
  int64_t caller_scratch = 0;
  int64_t worker_scratch = 0;
  int64_t task_scratch = 0;
  std::vector<bool> on_workers(plans_.size());  // Owners' plans come first.
  for (size_t index = 0; index < plans_.size(); ++index) {
    for (const Stage& stage : plans_[index].schedule) {
      const bool on_worker = on_workers[index] || stage.overlaps();
      for (int32_t position = stage.begin; position < stage.end; ++position) {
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
