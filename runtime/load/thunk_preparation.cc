#include "runtime/load/thunk_preparation.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/catch_exceptions.h"
#include "base/status.h"
#include "machine/float_mode.h"
#include "machine/thread_pool.h"

namespace thunkrt {
namespace {

// Preparing fewer thunks than this is not worth waking a worker, unless they
// have this many bytes of constants to pack.
constexpr size_t kMinThunksForParallelPrepare = 16;
constexpr int64_t kMinConstantBytesForParallelPrepare = 256 << 10;

// Prepares one thunk, whose constants are held from construction on. One that
// shares a plan sees to its own.
class ThunkPreparation final : public PrepareParams {
 public:
  ThunkPreparation(const Executable& executable, Thunk& thunk,
                   SharedByBindings* shared)
      : executable_(executable), thunk_(thunk), shared_(shared) {
    if (thunk.shares_plan()) return;
    thunk.ForEachUse([&](const MemoryUse& use) {
      const Allocation& allocation =
          executable.allocations()[use.slice.allocation];
      if (allocation.kind != Allocation::Kind::kConstant) return;
      store().Hold(held_.emplace_back(allocation.index));
    });
  }

  void Run() noexcept {
    status_ = CatchExceptions([&]() -> absl::Status {
      RETURN_IF_ERROR(thunk_.Prepare(*this));
      for (const int32_t constant : held_) {
        const auto use = std::ranges::find(forgone_, constant);
        if (use == forgone_.end()) {
          store().Restore(constant);
        } else {
          forgone_.erase(use);
          store().Release(constant);
        }
      }
      return absl::OkStatus();
    });
  }

  const Thunk& thunk() const { return thunk_; }
  const absl::Status& status() const { return status_; }

  int num_threads() const override { return executable_.num_threads(thunk_); }
  const Runtime& runtime() const override { return executable_.runtime(); }

  bool IsConstant(const Operand& operand) const override {
    return AllocationOf(operand).kind == Allocation::Kind::kConstant &&
           operand.dynamic_offsets.empty() &&
           (shared_ == nullptr ||
            !shared_->is_cut_by_sizes[operand.allocation]);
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
    if (shared_ != nullptr) {
      const std::lock_guard lock(shared_->mutex);
      shared_->packed.insert(copy);
    }
    return PackedConstant({std::move(copy)});
  }

  void Forgo(const Operand& operand) const override {
    if (IsConstant(operand)) forgone_.push_back(AllocationOf(operand).index);
  }

 private:
  ConstantStore& store() const { return executable_.constants(); }
  const Allocation& AllocationOf(const Operand& operand) const {
    return executable_.allocations()[operand.allocation];
  }

  const Executable& executable_;
  Thunk& thunk_;
  SharedByBindings* const shared_;
  std::vector<int32_t> held_;  // These two have one for each use.
  mutable std::vector<int32_t> forgone_;
  absl::Status status_;
};

bool IsWorthWorkers(const Executable& executable) {
  double constant_bytes = 0;
  for (const Allocation& allocation : executable.allocations()) {
    if (allocation.kind == Allocation::Kind::kConstant) {
      constant_bytes += allocation.size;
    }
  }
  return executable.thunks().size() >= kMinThunksForParallelPrepare ||
         constant_bytes >= kMinConstantBytesForParallelPrepare;
}

// The first of the thunks that share a plan makes it for all, so they wait.
void RunInParallel(const Executable& executable,
                   std::vector<ThunkPreparation>& preparations) {
  std::vector<ThunkPreparation*> first, later;
  for (ThunkPreparation& preparation : preparations) {
    (preparation.thunk().instance() > 0 ? later : first)
        .push_back(&preparation);
  }
  Team& team = executable.runtime().pool().team();
  const ScopedCaller caller(team);
  const auto run = [&](int64_t i, std::byte*) { first[i]->Run(); };
  const std::vector<std::byte*> no_scratch(team.size());
  team.ParallelFor(0, {run, std::ssize(first), executable.num_threads(),
                       executable.signature().denormals, no_scratch.data()});
  for (ThunkPreparation* preparation : later) preparation->Run();
}

}  // namespace

absl::Status PrepareThunks(const Executable& executable,
                           absl::Span<Thunk* const> thunks,
                           SharedByBindings* shared) {
  // All at first, so that no constant is dropped before its last use.
  std::vector<ThunkPreparation> preparations;
  preparations.reserve(thunks.size());
  for (Thunk* thunk : thunks)
    preparations.emplace_back(executable, *thunk, shared);

  const bool is_first = shared == nullptr || shared->is_first;
  if (is_first && executable.num_threads() > 1)
    executable.runtime().pool().StartWorkers();
  const ScopedFloatMode mode(executable.signature().denormals);
  if (is_first && IsWorthWorkers(executable)) {
    RunInParallel(executable, preparations);
  } else {
    for (ThunkPreparation& preparation : preparations) preparation.Run();
  }
  for (const ThunkPreparation& preparation : preparations) {
    if (preparation.status().ok()) continue;
    const Thunk& thunk = preparation.thunk();
    return Annotate(preparation.status(),
                    DescribeThunk(thunk.kind(), thunk.info()));
  }
  return absl::OkStatus();
}

}  // namespace thunkrt
