#include "runtime/execute/context.h"

#include <algorithm>
#include <utility>

#include "base/catch_exceptions.h"
#include "base/status.h"
#include "runtime/bind/case_binder.h"
#include "runtime/bind/prepared_entry.h"
#include "runtime/execute/binding.h"

namespace thunkrt {

absl::StatusOr<std::shared_ptr<Arena>> Arena::Create(int64_t size) {
  return CatchExceptions([&]() -> absl::StatusOr<std::shared_ptr<Arena>> {
    if (size < 0) return InvalidArgument("an arena cannot have size ", size);
    std::shared_ptr<Arena> arena(new Arena);
    ASSIGN_OR_RETURN(arena->bytes_, AllocateBytes(size));
    arena->size_ = size;
    return arena;
  });
}

absl::Status Arena::Grow(int64_t needed, int64_t limit) {
  // By half at least, so that a rising size seldom pays for fresh pages. Those
  // that are never touched take no memory.
  int64_t grown = std::max(needed, std::min(size() + size() / 2, limit));
  absl::StatusOr<std::shared_ptr<std::byte>> bytes = AllocateBytes(grown);
  if (!bytes.ok()) bytes = AllocateBytes(grown = needed);
  ASSIGN_OR_RETURN(bytes_, std::move(bytes));
  size_ = grown;
  return absl::OkStatus();
}

Context::Context() = default;
Context::~Context() = default;

absl::StatusOr<std::unique_ptr<Context>> Context::Create(
    std::shared_ptr<const Executable> executable,
    std::shared_ptr<Arena> arena) {
  return CatchExceptions([&]() -> absl::StatusOr<std::unique_ptr<Context>> {
    if (arena == nullptr) {
      ASSIGN_OR_RETURN(arena, Arena::Create(executable->arena_bytes()));
    }
    if (arena->size() < executable->arena_bytes()) {
      return InvalidArgument(
          "the arena has ", arena->size(), " bytes, but entry '",
          executable->signature().name, "' needs ", executable->arena_bytes());
    }
    std::unique_ptr<Context> self(new Context);
    self->arena_ = arena;
    self->binding_ = std::make_shared<Binding>(executable);
    ASSIGN_OR_RETURN(self->runner_, self->binding_->NewRunner());
    self->executable_ = executable.get();
    return self;
  });
}

absl::StatusOr<std::unique_ptr<Context>> Context::Create(
    std::shared_ptr<const PreparedEntry> entry, std::shared_ptr<Arena> arena) {
  return CatchExceptions([&]() -> absl::StatusOr<std::unique_ptr<Context>> {
    std::unique_ptr<Context> self;
    if (entry->fixed() != nullptr) {
      ASSIGN_OR_RETURN(self, Create(entry->fixed(), arena));
    } else {
      if (arena == nullptr) {
        ASSIGN_OR_RETURN(arena, Arena::Create(0));
      }
      self.reset(new Context);
      self->arena_ = arena;
      self->has_free_sizes_ = true;
      if (entry->grows()) self->own_ = std::make_unique<BoundCase>();
    }
    self->entry_ = entry;
    return self;
  });
}

absl::Status Context::Bind(absl::Span<const Argument> arguments) {
  return CatchExceptions([&]() -> absl::Status {
    if (has_free_sizes_) return Rebind(arguments);
    if (entry_ != nullptr) return entry_->Bind(arguments).status();
    return SolveSizes({Symbolic(executable_->signature())}, arguments).status();
  });
}

absl::Status Context::Rebind(absl::Span<const Argument> arguments) {
  Unbind();
  const bool has_key = entry_->keys().Write(arguments, next_key_);
  if (!has_key || binding_ == nullptr || next_key_ != key_) {
    RETURN_IF_ERROR(
        own_ != nullptr && has_key
            ? MoveOwn(arguments)
            : TakeShared(arguments, has_key ? &next_key_ : nullptr));
    key_ = next_key_;
  }
  executable_ = binding_->executable().get();
  return absl::OkStatus();
}

absl::Status Context::TakeShared(absl::Span<const Argument> arguments,
                                 const Dims* key) {
  ASSIGN_OR_RETURN(std::shared_ptr<Binding> binding,
                   entry_->FindBinding(arguments, key));
  ASSIGN_OR_RETURN(std::unique_ptr<Runner> runner, binding->TakeRunner());
  if (binding_ != nullptr) binding_->LeaveRunner(std::move(runner_));
  runner_ = std::move(runner);
  binding_ = std::move(binding);
  return absl::OkStatus();
}

absl::Status Context::MoveOwn(absl::Span<const Argument> arguments) {
  // A failure leaves the context with neither.
  std::shared_ptr<Binding> binding = std::move(binding_);
  std::unique_ptr<Runner> runner = std::move(runner_);
  ASSIGN_OR_RETURN(const bool has_moved, entry_->BindOwn(arguments, *own_));
  if (has_moved && runner != nullptr) {
    runner->buffers.Refit(own_->replanned);
    RETURN_IF_ERROR(runner->executor->Refit(own_->replanned));
  } else {
    runner.reset();
    binding = std::make_shared<Binding>(own_->executable);
    ASSIGN_OR_RETURN(runner, binding->NewRunner());
  }
  binding_ = std::move(binding);
  runner_ = std::move(runner);
  return absl::OkStatus();
}

absl::Status Context::ReadyFreeSizes(absl::Span<const void* const> parameters) {
  if (!is_bound()) return SizesAreUnbound(entry_->def().signature.name);
  RETURN_IF_ERROR(entry_->keys().ExpectSameElements(parameters, key_));
  if (arena_->size() >= executable_->arena_bytes()) return absl::OkStatus();
  return arena_->Grow(executable_->arena_bytes(),
                      executable_->runtime().limits().max_context_bytes);
}

absl::Status Context::Run(absl::Span<const void* const> parameters,
                          absl::Span<void* const> results,
                          const RunOptions& options) {
  if (arena_->in_use_.exchange(true, std::memory_order_acquire)) {
    return CatchExceptions([] {
      return InvalidArgument(
          "the context, or another that shares its arena, is already running");
    });
  }
  absl::Status status = CatchExceptions([&]() -> absl::Status {
    if (has_free_sizes_) RETURN_IF_ERROR(ReadyFreeSizes(parameters));
    Executor& executor = *runner_->executor;
    RETURN_IF_ERROR(
        runner_->buffers.Bind(parameters, results, executor.addresses()));
    for (int32_t index : executable_->unwritten_results()) {
      std::fill_n(static_cast<std::byte*>(results[index]),
                  executable_->signature().results[index].shape.num_bytes(),
                  std::byte{});
    }
    return executor.Run(arena_->bytes_.get(), options);
  });
  arena_->in_use_.store(false, std::memory_order_release);
  return status;
}

absl::Status SizesAreUnbound(std::string_view entry) {
  return InvalidArgument("entry '", entry,
                         "' has free sizes, so bind the context to the shapes "
                         "of its arguments before running it");
}

}  // namespace thunkrt
