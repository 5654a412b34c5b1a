#include "runtime/execute/executor.h"

#include <utility>

#include "base/catch_exceptions.h"
#include "base/status.h"
#include "machine/float_mode.h"
#include "runtime/nested_run.h"

namespace thunkrt {
namespace {

constexpr std::atomic<bool> kNeverCancelled = false;

}  // namespace

Executor::Executor(const Executable& executable)
    : executable_(executable), pool_(executable.runtime().pool()) {}

absl::StatusOr<std::unique_ptr<Executor>> Executor::Create(
    const Executable& executable) {
  std::unique_ptr<Executor> self(new Executor(executable));
  const std::vector<Allocation>& allocations = executable.allocations();
  self->addresses_.resize(allocations.size());
  for (int32_t index = 0; index < allocations.size(); ++index) {
    const Allocation& allocation = allocations[index];
    if (allocation.kind == Allocation::Kind::kConstant) {
      self->addresses_[index] = const_cast<std::byte*>(
          executable.constants().address(allocation.index));
    }
  }
  self->workers_.resize(executable.lanes().size());
  self->task_scratch_.resize(executable.lanes().size());
  self->states_.reserve(executable.thunks().size());
  for (const Thunk* thunk : executable.thunks()) {
    auto state = thunk->CreateState();
    if (!state.ok()) {
      return Annotate(state.status(),
                      DescribeThunk(thunk->kind(), thunk->info()));
    }
    self->states_.push_back(*std::move(state));
  }
  self->ReadyStretches();
  return self;
}

absl::Status Executor::Refit(absl::Span<Thunk* const> replanned) {
  arena_ = nullptr;
  for (const Thunk* thunk : replanned) {
    ASSIGN_OR_RETURN(states_[thunk->id()], thunk->CreateState());
  }
  return absl::OkStatus();
}

void Executor::MoveTo(std::byte* arena) {
  arena_ = arena;
  const std::vector<Allocation>& allocations = executable_.allocations();
  for (int32_t index = 0; index < allocations.size(); ++index) {
    if (allocations[index].kind == Allocation::Kind::kTemporary) {
      addresses_[index] = arena + executable_.arena_offset(index);
    }
  }
  for (int lane = 0; lane < workers_.size(); ++lane) {
    const Executable::Lane& place = executable_.lanes()[lane];
    Worker& worker = workers_[lane];
    worker.executor = this;
    worker.lane = lane;
    worker.params = {addresses_.data(), arena + place.scratch_offset,
                     arena + place.task_scratch_offset, &worker};
    task_scratch_[lane] = worker.params.task_scratch;
  }
}

void Executor::ReadyStretches() {
  for (const SequencePlan& plan : executable_.plans()) {
    std::vector<ReadyStretch>& ready_stages = ready_stretches_.emplace_back();
    for (const Stretch& stretch : plan.schedule) {
      const ThunkPtr* thunks = plan.thunks->data();
      ready_stages.push_back(
          {thunks + stretch.begin, thunks + stretch.end, stretch.num_threads});
      if (!stretch.overlaps()) continue;
      ready_stages.back().graph = std::make_unique<TaskGraph>(
          pool_, stretch, [this, &plan, &stretch](const Task& task, int lane) {
            RunTask(plan, stretch, task, lane);
          });
    }
  }
}

[[gnu::always_inline]] inline bool Executor::Execute(Worker& worker,
                                                     const Thunk& thunk) {
  try {
    const absl::Status status = thunk.Execute(worker.params);
    if (status.ok()) [[likely]] {
      return true;
    }
    return FailIn(thunk, status);
  } catch (...) {
    return FailIn(thunk, CurrentExceptionStatus());
  }
}

[[gnu::always_inline]] inline bool Executor::RunThunk(Worker& worker,
                                                      const Thunk& thunk) {
  if (NeedsAttention()) [[unlikely]] {
    return RunWatchedThunk(worker, thunk);
  }
  return Execute(worker, thunk);
}

bool Executor::RunWatchedThunk(Worker& worker, const Thunk& thunk) {
  if (!MayContinue()) return false;
  RunObserver* observer = options_->observer;
  if (observer == nullptr) return Execute(worker, thunk);
  const auto notify = [&](auto hook) {
    absl::Status status = CatchExceptions(
        [&] { return (observer->*hook)(thunk, worker.lane, worker.params); });
    return status.ok() || Fail(std::move(status));
  };
  return notify(&RunObserver::BeforeThunk) && Execute(worker, thunk) &&
         notify(&RunObserver::AfterThunk);
}

// Inlined into RunSequence, which a small loop calls every few nanoseconds.
[[gnu::always_inline]] inline bool Executor::RunPlan(Worker& worker,
                                                     int32_t index) {
  if (NeedsAttention()) [[unlikely]] {
    // Checked here too, so that a loop with an empty body can be stopped.
    if (!MayContinue()) return false;
    if (options_->shuffle_seed) {
      return RunShuffled(worker, executable_.plans()[index]);
    }
  }
  for (const ReadyStretch& ready : ready_stretches_[index]) {
    if (ready.graph != nullptr && use_workers_ && ready.graph->TryRun()) {
      if (failed_.load(std::memory_order_relaxed)) return false;
      continue;
    }
    for (const ThunkPtr* thunk = ready.begin; thunk != ready.end; ++thunk) {
      worker.num_threads = ready.num_threads;
      if (!RunThunk(worker, **thunk)) return false;
    }
  }
  return true;
}

absl::Status Executor::Run(std::byte* arena, const RunOptions& options) {
  if (arena != arena_) [[unlikely]]
    MoveTo(arena);
  // It may look at any operand.
  if (options.observer != nullptr) executable_.constants().KeepAll();
  options_ = &options;
  cancel_ = options.cancel != nullptr ? options.cancel : &kNeverCancelled;
  attention_.store(
      options.observer != nullptr || options.deadline || options.shuffle_seed,
      std::memory_order_relaxed);
  failed_.store(false, std::memory_order_relaxed);
  if (options.shuffle_seed) shuffle_.seed(*options.shuffle_seed);
  draws_ = {options.seed};

  // The clock decides only who does the work, never how it is divided, so it
  // cannot change a result.
  const bool has_workers = workers_.size() > 1;
  const auto start = has_workers ? Clock::now() : Clock::time_point();
  const std::chrono::duration<double, std::nano> wake(
      executable_.target().thread_costs.wake);
  use_workers_ =
      has_workers && (last_duration_ >= wake ||
                      executable_.scheduling() == Scheduling::kTaskGraph ||
                      pool_.IsBusy(start));
  try {
    const ScopedCaller caller(pool_.team());
    const ScopedFloatMode mode(executable_.signature().denormals);
    RunPlan(workers_.front(), 0);
  } catch (...) {
    Fail(CurrentExceptionStatus());
  }
  if (has_workers) {
    const auto end = Clock::now();
    last_duration_ = end - start;
    pool_.NoteRunEnded(end);
    pool_.team().LingerAfter(last_duration_);
  }
  if (!failed_.load(std::memory_order_relaxed)) return absl::OkStatus();
  return std::exchange(failure_, absl::OkStatus());
}

void Executor::RunTask(const SequencePlan& plan, const Stretch& stretch,
                       const Task& task, int lane) noexcept {
  const ScopedFloatMode mode(executable_.signature().denormals);
  Worker& worker = workers_[lane];
  try {
    for (const int32_t position : task.thunks) {
      worker.num_threads = stretch.num_threads;
      if (!RunThunk(worker, *(*plan.thunks)[position])) return;
    }
  } catch (...) {
    Fail(CurrentExceptionStatus());
  }
}

bool Executor::RunShuffled(Worker& worker, const SequencePlan& plan) {
  const DependencyGraph& graph = executable_.graph(plan);
  std::vector<size_t> waiting_for(graph.size());
  std::vector<int32_t> ready;
  for (int32_t node = 0; node < graph.size(); ++node) {
    waiting_for[node] = graph.predecessors[node].size();
    if (waiting_for[node] == 0) ready.push_back(node);
  }
  while (!ready.empty()) {
    shuffle_.discard(1);  // The first number after a small seed is small.
    std::swap(ready[shuffle_() % ready.size()], ready.back());
    const int32_t node = ready.back();
    ready.pop_back();
    const Thunk& thunk = *(*plan.thunks)[node];
    worker.num_threads = executable_.num_threads(thunk);
    if (!RunThunk(worker, thunk)) return false;
    for (const int32_t next : graph.successors[node]) {
      if (--waiting_for[next] == 0) ready.push_back(next);
    }
  }
  return true;
}

[[gnu::always_inline]] inline absl::Status Executor::RunNested(
    Worker& worker, const Thunk& owner, int sequence) {
  if (RunPlan(worker, executable_.plan_index(owner, sequence))) {
    return absl::OkStatus();
  }
  // The cause is already recorded; this only unwinds the owner.
  return absl::CancelledError();
}

bool Executor::Poll() noexcept {
  try {
    return !NeedsAttention() || MayContinue();
  } catch (...) {
    return Fail(CurrentExceptionStatus());
  }
}

bool Executor::RunNestedThunk(Worker& worker, const Thunk& thunk) noexcept {
  worker.num_threads = executable_.num_threads(thunk);
  return Poll() && Execute(worker, thunk);
}

void Executor::ParallelFor(const Worker& worker, int64_t count,
                           absl::FunctionRef<void(int64_t, std::byte*)> body) {
  const bool splits = count > 1 && worker.num_threads > 1;
  if (splits && NeedsAttention() && options_->observer != nullptr)
      [[unlikely]] {
    options_->observer->BeforeTasks(worker.lane, count);
  }
  if (!splits || !use_workers_) {
    std::byte* task_scratch = worker.params.task_scratch;
    for (int64_t task = 0; task < count; ++task) body(task, task_scratch);
    return;
  }
  pool_.team().ParallelFor(
      worker.lane, {body, count, worker.num_threads,
                    executable_.signature().denormals, task_scratch_.data()});
}

bool Executor::MayContinue() {
  if (failed_.load(std::memory_order_relaxed)) return false;
  if (cancel_->load(std::memory_order_relaxed)) {
    return Fail(absl::CancelledError("the run was cancelled"));
  }
  if (options_->deadline && Clock::now() >= *options_->deadline) {
    return Fail(absl::DeadlineExceededError("the run passed its deadline"));
  }
  return true;
}

bool Executor::Fail(absl::Status status) noexcept {
  if (!failed_.exchange(true)) failure_ = std::move(status);
  attention_.store(true);
  return false;
}

bool Executor::FailIn(const Thunk& thunk, const absl::Status& status) noexcept {
  if (failed_.load(std::memory_order_relaxed)) return false;
  return Fail(CatchExceptions([&] {
    return absl::Status(absl::IsResourceExhausted(status)
                            ? status.code()
                            : absl::StatusCode::kAborted,
                        absl::StrCat(DescribeThunk(thunk.kind(), thunk.info()),
                                     ": ", status.message()));
  }));
}

// Defined here, where the executor's members can be inlined into them.

void ExecuteParams::ParallelFor(
    int64_t count, absl::FunctionRef<void(int64_t, std::byte*)> body) const {
  worker->executor->ParallelFor(*worker, count, body);
}

ThunkState* ExecuteParams::StateOf(const Thunk& thunk) const {
  return worker->executor->StateOf(sharer != nullptr ? *sharer : thunk);
}

RandomDraws& ExecuteParams::random_draws() const {
  return worker->executor->random_draws();
}

absl::Status ExecuteParams::RunSequence(const Thunk& owner,
                                        int sequence) const {
  return worker->executor->RunNested(*worker, owner, sequence);
}

bool IsObserved(const ExecuteParams& params) {
  return params.worker->executor->IsObserved();
}

bool MayContinue(const ExecuteParams& params) noexcept {
  return params.worker->executor->Poll();
}

bool RunNestedThunk(const ExecuteParams& params, const Thunk& thunk) noexcept {
  return params.worker->executor->RunNestedThunk(*params.worker, thunk);
}

}  // namespace thunkrt
