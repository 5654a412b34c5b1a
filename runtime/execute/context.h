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

class Executor;
class HostBuffers;

// Zeroed memory for temporaries and scratch space. Contexts that share one
// take turns: a run that finds it in use is refused.
class Arena {
 public:
  static absl::StatusOr<std::shared_ptr<Arena>> Create(int64_t size);
  int64_t size() const { return size_; }

 private:
  friend class Context;
  Arena() = default;

  std::shared_ptr<std::byte> bytes_;
  int64_t size_ = 0;
  std::atomic<bool> in_use_ = false;
};

// All that changes while an executable runs. It serves one call at a time, from
// any thread, and stays usable after a failure.
class Context {
 public:
  // `arena` must hold executable->arena_bytes(); by default it is a new one.
  static absl::StatusOr<std::unique_ptr<Context>> Create(
      std::shared_ptr<const Executable> executable,
      std::shared_ptr<Arena> arena = nullptr);
  ~Context();

  const Executable& executable() const { return *executable_; }

  // Takes one buffer for each port of the signature, of its size and in its
  // host layout. Passing one pointer for both halves of an alias donates the
  // parameter; otherwise it is copied first. Buffers that are null (unless
  // empty), misaligned for their elements, or results that overlap any other
  // buffer, are refused. After any other failure, results are unspecified. No
  // thread touches a buffer once this has returned.
  absl::Status Run(absl::Span<const void* const> parameters,
                   absl::Span<void* const> results,
                   const RunOptions& options = {});

 private:
  Context();

  std::shared_ptr<const Executable> executable_;
  std::shared_ptr<Arena> arena_;
  std::unique_ptr<HostBuffers> buffers_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_EXECUTE_CONTEXT_H_
