#include "runtime/execute/context.h"

#include <algorithm>
#include <utility>

#include "base/catch_exceptions.h"
#include "base/status.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/host_buffers.h"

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
    self->executable_ = executable;
    self->arena_ = arena;
    self->buffers_ = std::make_unique<HostBuffers>(*executable);
    ASSIGN_OR_RETURN(self->executor_,
                     Executor::Create(*executable, arena->bytes_.get()));
    return self;
  });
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
    RETURN_IF_ERROR(
        buffers_->Bind(parameters, results, executor_->addresses()));
    for (int32_t index : executable_->unwritten_results()) {
      std::fill_n(static_cast<std::byte*>(results[index]),
                  executable_->signature().results[index].shape.num_bytes(),
                  std::byte{});
    }
    return executor_->Run(options);
  });
  arena_->in_use_.store(false, std::memory_order_release);
  return status;
}

}  // namespace thunkrt
