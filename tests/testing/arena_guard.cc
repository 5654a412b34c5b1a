#include "tests/testing/arena_guard.h"

#include <sanitizer/asan_interface.h>

namespace thunkrt::testing {
namespace {

void SetPoisoned([[maybe_unused]] const std::byte* start,
                 [[maybe_unused]] int64_t size, bool poisoned) {
  if (poisoned) {
    ASAN_POISON_MEMORY_REGION(start, size);
    return;
  }
  ASAN_UNPOISON_MEMORY_REGION(start, size);
}

class ArenaGuard final : public RunObserver {
 public:
  explicit ArenaGuard(const Executable& executable) : executable_(executable) {}
  ~ArenaGuard() override { Release(); }

  absl::Status BeforeThunk(const Thunk& thunk, int /*thread*/,
                           const ExecuteParams& params) override {
    // Control flow reads its operands between its nested thunks.
    if (!thunk.sequences().empty()) return absl::OkStatus();
    arena_ = params.scratch - executable_.lanes().front().scratch_offset;
    SetPoisoned(arena_, executable_.arena_bytes(), true);
    for (const auto* operands : {&thunk.inputs(), &thunk.outputs()}) {
      for (const Operand& operand : *operands) {
        Allow(operand.slice());
        for (const DynamicOffset& index : operand.dynamic_offsets) {
          Allow(index.slice());
        }
      }
    }
    SetPoisoned(params.scratch, thunk.scratch_bytes(), false);
    for (const Executable::Lane& lane : executable_.lanes()) {
      SetPoisoned(arena_ + lane.task_scratch_offset, thunk.task_scratch_bytes(),
                  false);
    }
    return absl::OkStatus();
  }

  absl::Status AfterThunk(const Thunk&, int, const ExecuteParams&) override {
    Release();
    return absl::OkStatus();
  }

 private:
  void Allow(const Slice& slice) const {
    const Allocation& allocation = executable_.allocations()[slice.allocation];
    if (allocation.kind != Allocation::Kind::kTemporary) return;
    SetPoisoned(
        arena_ + executable_.arena_offset(slice.allocation) + slice.offset,
        slice.size, false);
  }

  void Release() const {
    if (arena_ != nullptr)
      SetPoisoned(arena_, executable_.arena_bytes(), false);
  }

  const Executable& executable_;
  const std::byte* arena_ = nullptr;
};

}  // namespace

absl::Status RunWithArenaGuard(Context& context,
                               absl::Span<const void* const> parameters,
                               absl::Span<void* const> results,
                               thunkrt::RunOptions options) {
  ArenaGuard guard(context.executable());
  options.observer = &guard;
  options.shuffle_seed = 0;  // Poison is the same for every thread.
  return context.Run(parameters, results, options);
}

}  // namespace thunkrt::testing
