#ifndef THUNKRT_BACKENDS_HIGHWAY_FUSED_LOOP_H_
#define THUNKRT_BACKENDS_HIGHWAY_FUSED_LOOP_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "backends/highway/tile/plan.h"
#include "backends/highway/tile/runner.h"
#include "base/shape.h"
#include "program/expression.h"

namespace thunkrt {

// How an array lies in the index space of a FusedLoop.
struct LoopAccess {
  ElementType type = ElementType::kF32;
  Dims strides;  // In elements, for each dimension; 0 broadcasts.
  // An output with one element for each row, whose result is the same along it.
  bool reduced = false;
  // Inputs and outputs that have the same elements share a number.
  int alias = -1;
};

// An expression evaluated at every index of strided arrays, in tiles.
class FusedLoop {
 public:
  // `expression` is valid, and no dimension is 0. Its reductions combine the
  // last `row_rank` dimensions.
  static absl::StatusOr<FusedLoop> Compile(
      const ThunkSettings& settings, Expression expression, DimsView dims,
      int row_rank, absl::Span<const LoopAccess> inputs,
      absl::Span<const LoopAccess> outputs);

  // An estimate of the time on one core.
  double nanoseconds() const { return nanoseconds_; }
  int64_t max_tasks() const;
  bool is_generated() const { return plan_.is_generated; }
  // Null unless the arrays are small.
  const tile::Recipe* recipe() const { return plan_.recipe.get(); }

  // Until this is called, there is one task. The results depend only on their
  // number, not on who runs them.
  void SetNumTasks(int64_t num_tasks);
  int64_t shared_scratch_bytes() const;
  int64_t task_scratch_bytes() const { return plan_.scratch_bytes; }

  // `address(i)` gives the first element of operand i: inputs, then outputs.
  template <typename Address>
  void Run(Address address, std::byte* shared_scratch, std::byte* task_scratch,
           tile::ParallelFor parallel_for) const {
    tile::Slot* slots =
        tile::OperandSlots(num_tasks_ == 1 ? task_scratch : shared_scratch);
    for (int64_t i = 0; i < plan_.num_operands; ++i) {
      slots[i] = i < num_arrays_ ? reinterpret_cast<tile::Slot>(address(i)) : 0;
    }
    if (num_tasks_ > 1) return RunTasks(shared_scratch, parallel_for);
    tile::Runner(plan_, task_scratch, plan_.rows, plan_.columns).RunAll();
  }

 private:
  FusedLoop() = default;
  void RunTasks(std::byte* shared_scratch,
                tile::ParallelFor parallel_for) const;

  int64_t num_arrays_ = 0;
  int64_t num_tasks_ = 1;
  bool splits_rows_ = false;
  double nanoseconds_ = 0;
  tile::Plan plan_;
};

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_FUSED_LOOP_H_
