#ifndef THUNKRT_RUNTIME_EXECUTE_CONTEXT_H_
#define THUNKRT_RUNTIME_EXECUTE_CONTEXT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/execute/run_options.h"
#include "runtime/load/executable.h"

namespace thunkrt {

struct Argument;
class Binding;
struct BoundCase;
class PreparedEntry;
struct Runner;

// Zeroed memory for temporaries and scratch space. Contexts that share one
// take turns: a run that finds it in use is refused. It grows for a run with
// free sizes that needs more, and never shrinks.
class Arena {
 public:
  static absl::StatusOr<std::shared_ptr<Arena>> Create(int64_t size);
  int64_t size() const { return size_.load(std::memory_order_relaxed); }

 private:
  friend class Context;
  Arena() = default;

  absl::Status Grow(int64_t needed, int64_t limit);

  std::shared_ptr<std::byte> bytes_;
  std::atomic<int64_t> size_ = 0;
  std::atomic<bool> in_use_ = false;
};

// All that changes while an entry point runs. It serves one call at a time,
// from any thread, and stays usable after a failure.
class Context {
 public:
  // `arena` must hold executable->arena_bytes(); by default it is a new one.
  static absl::StatusOr<std::unique_ptr<Context>> Create(
      std::shared_ptr<const Executable> executable,
      std::shared_ptr<Arena> arena = nullptr);
  // The same if `entry` is fixed. Otherwise it must be bound before it runs.
  static absl::StatusOr<std::unique_ptr<Context>> Create(
      std::shared_ptr<const PreparedEntry> entry,
      std::shared_ptr<Arena> arena = nullptr);
  ~Context();

  // Gives the sizes for the runs that follow, by an argument for each
  // parameter. For fixed sizes it only checks them. Sizes that the entry still
  // has a binding for allocate nothing. After a failure, free sizes are
  // unbound.
  absl::Status Bind(absl::Span<const Argument> arguments);
  void Unbind() {
    if (has_free_sizes_) executable_ = nullptr;
  }
  bool is_bound() const { return executable_ != nullptr; }

  // Once it is bound. Its signature has the shapes of the results.
  const Executable& executable() const { return *executable_; }

  // Takes one buffer for each port of the signature, of its size and in its
  // host layout. Passing one pointer for both halves of an alias donates the
  // parameter; otherwise it is copied first. Buffers that are null (unless
  // empty), misaligned for their elements, or results that overlap any other
  // buffer, are refused, and so are elements that decide a shape but are not
  // those that were bound. After any other failure, results are unspecified. No
  // thread touches a buffer once this has returned.
  absl::Status Run(absl::Span<const void* const> parameters,
                   absl::Span<void* const> results,
                   const RunOptions& options = {});

 private:
  Context();

  absl::Status Rebind(absl::Span<const Argument> arguments);
  absl::Status TakeShared(absl::Span<const Argument> arguments,
                          const Dims* key);
  absl::Status MoveOwn(absl::Span<const Argument> arguments);
  absl::Status ReadyFreeSizes(absl::Span<const void* const> parameters);

  std::shared_ptr<const PreparedEntry> entry_;  // May be null if it is fixed.
  bool has_free_sizes_ = false;
  std::shared_ptr<Arena> arena_;
  std::unique_ptr<BoundCase> own_;  // If the entry grows.
  std::shared_ptr<Binding> binding_;
  std::unique_ptr<Runner> runner_;
  const Executable* executable_ = nullptr;
  Dims key_;  // Of the binding.
  Dims next_key_;
};

// The error for running an entry whose sizes are not bound.
absl::Status SizesAreUnbound(std::string_view entry);

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_EXECUTE_CONTEXT_H_
