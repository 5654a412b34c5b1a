#ifndef THUNKRT_THUNKS_INDEXING_INDEX_WALK_H_
#define THUNKRT_THUNKS_INDEXING_INDEX_WALK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "backends/highway/index_offsets.h"
#include "program/operations.h"

namespace thunkrt {

// Pairs the elements of a gather's result or a scatter's updates (the
// "windows") with the operand's, in runs that are consecutive in both.
class IndexWalk {
 public:
  // The most runs that one visit gets. Their offsets stay in L1.
  static constexpr int64_t kMaxRuns = 256;

  // The shapes have passed InferShapes. A gather clamps its indices; a scatter
  // gives negative offsets to the windows that do not fit.
  IndexWalk(const op::Gather& op, const Shape& operand, const Shape& indices,
            const Shape& result);
  IndexWalk(const op::Scatter& op, const Shape& operand, const Shape& indices,
            const Shape& updates);

  int64_t num_runs() const { return num_runs_; }
  int64_t run_length() const { return run_length_; }
  // False if two runs of the operand can overlap without being the same.
  bool runs_are_aligned() const { return runs_are_aligned_; }

  // Visits the runs [begin, end), so that each element of the operand meets its
  // updates in index order. `offsets` are the operand's, of runs that follow
  // one another from `windows_offset`; the visitor may change them.
  using Visitor = absl::FunctionRef<void(absl::Span<int64_t> offsets,
                                         int64_t windows_offset)>;
  void Visit(const std::byte* indices, int64_t begin, int64_t end,
             Visitor visitor) const;

  // One level of the loop nest. Strides are in elements.
  struct Loop {
    int64_t size = 1;
    std::array<int64_t, 3> strides{};  // The operand's, indices' and windows'.
    bool indexed = false;  // A window's dimension that an index also moves.
  };

 private:
  struct Attributes;
  // One number of an index vector.
  struct Component {
    int64_t position = 0;  // In the indices, from the vector's start.
    int64_t limit = 0;
    int64_t operand_stride = 0;
  };

  void Plan(const Attributes& op, const Shape& operand, const Shape& indices,
            const Shape& windows);
  void SetLoops(const std::vector<Loop>& loops);
  // Finds the offsets of consecutive steps of the innermost loop.
  void Decode(const std::byte* indices, int64_t operand_offset,
              absl::Span<int64_t> offsets) const;

  std::vector<Loop> loops_;  // Outermost first, and never empty.
  std::vector<Component> components_;
  IndexKernels kernels_;
  int64_t index_bytes_ = 0;
  int64_t num_runs_ = 0;
  int64_t run_length_ = 1;
  bool runs_are_aligned_ = true;
  bool windows_in_order_ = true;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_INDEXING_INDEX_WALK_H_
