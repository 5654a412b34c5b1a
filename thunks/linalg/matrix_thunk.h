#ifndef THUNKRT_THUNKS_LINALG_MATRIX_THUNK_H_
#define THUNKRT_THUNKS_LINALG_MATRIX_THUNK_H_

#include <cstdint>
#include <string_view>

#include "backends/highway/linalg/routines.h"
#include "runtime/thunk.h"
#include "runtime/work_split.h"

namespace thunkrt {

// Runs a routine of linear algebra on every matrix of a batch. Threads share
// the batch, or the work on each matrix if there are too few to go round.
// Floats narrower than f32 are computed in f32.
class MatrixThunk final : public Thunk {
 public:
  struct Job {
    std::string_view name;  // Of the routine.
    linalg::Routine (*routine_for)(ElementType);
    linalg::Problem problem;
    double flops = 0;  // For each matrix, if it is real.
    // For each element, the scalar work that dominates a small matrix.
    double element_cycles = 6;
  };

  // The operands are dense, and all have the batch dimensions of input 0.
  static ThunkPtr Create(ThunkSetup info, const Job& job);

  ThunkCost cost() const override;
  absl::Status Prepare(const PrepareParams& params) override;
  absl::Status Execute(const ExecuteParams& params) const override;

 private:
  MatrixThunk(ThunkSetup info, const Job& job);

  void RunMatrices(linalg::Arrays arrays, int64_t begin, int64_t end,
                   std::byte* scratch, const linalg::Sharer& sharer) const;

  const Job job_;
  int64_t batch_ = 0;
  linalg::Routine routine_ = nullptr;
  Dims input_bytes_;  // Of one matrix's part of each operand.
  Dims output_bytes_;
  WorkSplit split_;
  int threads_per_matrix_ = 1;
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_LINALG_MATRIX_THUNK_H_
