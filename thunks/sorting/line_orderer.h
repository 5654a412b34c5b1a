#ifndef THUNKRT_THUNKS_SORTING_LINE_ORDERER_H_
#define THUNKRT_THUNKS_SORTING_LINE_ORDERER_H_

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

// Finds the stable order of each line of some arrays, which are seen as
// [outer, length, inner]. Lines are numbered row-major over [outer, inner].
class LineOrderer {
 public:
  enum class By : uint8_t { kKeyFunction, kComparator };

  // Only the first `k` places of each order are wanted.
  LineOrderer(const ThunkSettings& settings, std::vector<Shape> arrays,
              int64_t dimension, int64_t k, By by, Expression function);

  int64_t num_lines() const { return num_lines_; }
  int64_t length() const { return length_; }
  int64_t inner() const { return inner_; }
  bool uses_keys() const { return by_ == By::kKeyFunction; }
  // `cost` with the time that ordering takes.
  ThunkCost Cost(ThunkCost cost) const;

  // Adds what Run needs to the layout of each task's scratch.
  absl::Status Prepare(int num_threads, ScratchLayout& layout);

  // Calls `visit(line, offset, order, task_scratch)` for every line, from
  // several tasks. `offset` is that of the line's first element, and the
  // visitor may change `order`.
  using Visitor =
      absl::FunctionRef<void(int64_t, int64_t, int64_t*, std::byte*)>;
  void Run(const ExecuteParams& params, const std::byte* const* arrays,
           Visitor visit) const;

 private:
  double nanoseconds() const;
  void RunLines(const std::byte* const* arrays, int64_t begin, int64_t end,
                std::byte* scratch, Visitor visit) const;
  int64_t OffsetOf(int64_t line) const;
  void ComputeKeys(const std::byte* const* arrays, int64_t offset,
                   int64_t lines, std::byte* scratch) const;
  int64_t* MergeSort(const std::byte* const* arrays, int64_t offset,
                     std::byte* scratch) const;

  ThunkSettings settings_;
  std::vector<Shape> arrays_;
  By by_;
  Expression function_;
  int64_t k_;
  int64_t length_ = 0;
  int64_t inner_ = 0;
  int64_t num_lines_ = 0;
  int64_t block_ = 1;  // The lines whose keys are computed together.

  WorkSplit split_;
  TileProgram program_;
  ScratchArray<const std::byte*> arguments_;
  ScratchArray<int32_t> words_;
  ScratchArray<int64_t> order_;
  ScratchArray<std::byte> program_scratch_;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_SORTING_LINE_ORDERER_H_
