#ifndef THUNKRT_BACKENDS_ONEDNN_PRIMITIVE_H_
#define THUNKRT_BACKENDS_ONEDNN_PRIMITIVE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/onednn_memory.h"
#include "runtime/thunk.h"

// oneDNN as thunks use it. Its header is slow to compile: include this one in
// .cc files only.

namespace thunkrt {

// The process's CPU engine. The first call may throw.
const dnnl::engine& OneDnnEngine();

// What one context needs to run a primitive: memory objects and a stream. It
// serves one call at a time, so concurrent tasks need one each.
class OneDnnCall : public ThunkState {
 public:
  // `data` has an address for each of the primitive's arguments, in order. Work
  // is split by params.ParallelFor; the scratchpad is params.scratch.
  virtual absl::Status Run(const ExecuteParams& params,
                           absl::Span<const void* const> data) = 0;
  // Stays on this thread, so it may be called from a task or from Prepare.
  virtual absl::Status RunOnThisThread(std::byte* scratchpad,
                                       absl::Span<const void* const> data) = 0;
};

// A primitive that any number of contexts may run at once.
class OneDnnPrimitive {
 public:
  // `describe` makes the descriptor from attributes that ask for a user
  // scratchpad, and to which it may add. It may throw. `arguments` are the
  // DNNL_ARG_* that calls will pass, the scratchpad aside.
  static absl::StatusOr<OneDnnPrimitive> Create(
      int num_threads, std::vector<int> arguments,
      absl::FunctionRef<dnnl::primitive_desc_base(dnnl::primitive_attr&)>
          describe);

  // The layout chosen for an argument.
  dnnl::memory::desc desc(int argument) const;
  std::string implementation() const;  // "onednn:brg_matmul:avx2"
  // True for oneDNN's slow fallbacks.
  bool is_reference() const;
  int64_t scratch_bytes() const;

  absl::StatusOr<std::unique_ptr<OneDnnCall>> CreateCall() const;

 private:
  OneDnnPrimitive() = default;

  int num_threads_ = 1;
  std::vector<int> arguments_;
  dnnl::primitive_desc_base descriptor_;
  dnnl::primitive primitive_;
};

// Reorders once, on this thread: for packing weights.
absl::Status OneDnnReorder(const dnnl::memory::desc& from, const void* source,
                           const dnnl::memory::desc& to, void* destination);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_ONEDNN_PRIMITIVE_H_
