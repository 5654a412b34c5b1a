#ifndef THUNKRT_THUNKS_SORTING_ORDERING_THUNK_H_
#define THUNKRT_THUNKS_SORTING_ORDERING_THUNK_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "backends/highway/tile_program.h"
#include "program/expression.h"
#include "runtime/scratch_layout.h"
#include "runtime/work_split.h"

namespace thunkrt {

// What sort and top-k share: the stable order of each line of the inputs, which
// are seen as [outer, length, inner]. Lines are numbered row-major over [outer,
// inner].
class OrderingThunk : public Thunk {
 public:
  enum class By : uint8_t { kKeyFunction, kComparator };

  // Only the first `k` places of each order are wanted.
  OrderingThunk(ThunkSetup info, int64_t dimension, int64_t k, By by,
                Expression function);

  ThunkCost cost() const final;
  absl::Status Prepare(const PrepareParams& params) override;

 protected:
  int64_t num_lines() const { return num_lines_; }
  int64_t length() const { return length_; }
  int64_t inner() const { return inner_; }
  int64_t k() const { return k_; }

  // Adds to each task's scratch.
  template <typename T = std::byte>
  ScratchArray<T> AddScratch(int64_t count) {
    const ScratchArray<T> array = layout_.Add<T>(count);
    set_task_scratch_bytes(layout_.bytes());
    return array;
  }

  // Calls `visit(line, offset, order, task_scratch)` for every line, from
  // several tasks. `offset` is that of the line's first element, and the
  // visitor may change `order`.
  using Visitor =
      absl::FunctionRef<void(int64_t, int64_t, int64_t*, std::byte*)>;
  void Run(const ExecuteParams& params, const std::byte* const* arrays,
           Visitor visit) const;

 private:
  bool uses_keys() const { return by_ == By::kKeyFunction; }
  void RunLines(const std::byte* const* arrays, int64_t begin, int64_t end,
                std::byte* scratch, Visitor visit) const;
  int64_t OffsetOf(int64_t line) const;
  void ComputeKeys(const std::byte* const* arrays, int64_t offset,
                   int64_t lines, std::byte* scratch) const;
  int64_t* MergeSort(const std::byte* const* arrays, int64_t offset,
                     std::byte* scratch) const;

  By by_;
  Expression function_;
  int64_t k_;
  int64_t length_ = 0;
  int64_t inner_ = 0;
  int64_t num_lines_ = 0;
  int64_t block_ = 1;  // The lines whose keys are computed together.

  WorkSplit split_;
  ScratchLayout layout_;
  TileProgram program_;
  ScratchArray<const std::byte*> arguments_;
  ScratchArray<int32_t> words_;
  ScratchArray<int64_t> order_;
  ScratchArray<std::byte> program_scratch_;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_SORTING_ORDERING_THUNK_H_
