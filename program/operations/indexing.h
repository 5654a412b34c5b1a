#ifndef THUNKRT_PROGRAM_OPERATIONS_INDEXING_H_
#define THUNKRT_PROGRAM_OPERATIONS_INDEXING_H_

#include <cstdint>

#include "program/expression.h"
#include "program/operation.h"

namespace thunkrt::op {

// (operand, indices) -> array.
struct Gather {
  static constexpr Traits kTraits = {.name = "gather", .tag = 13};
  Dims offset_dims;
  Dims collapsed_slice_dims;
  Dims operand_batching_dims;
  Dims indices_batching_dims;
  Dims start_index_map;
  int64_t index_vector_dim = 0;
  Sizes slice_sizes;
  friend THUNKRT_FIELDS(Gather, offset_dims, collapsed_slice_dims,
                        operand_batching_dims, indices_batching_dims,
                        start_index_map, index_vector_dim, slice_sizes);
  bool operator==(const Gather&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  static double Work(Inputs, Inputs) { return 0; }
  void Evaluate(In in, Out out) const;
};

// (operands..., indices, updates...) -> arrays. Updates apply in index order,
// and a window that does not fit is skipped whole, as in XLA.
struct Scatter {
  static constexpr Traits kTraits = {
      .name = "scatter", .tag = 14, .operands = Operands::kUpdated};
  Dims update_window_dims;
  Dims inserted_window_dims;
  Dims operand_batching_dims;
  Dims indices_batching_dims;
  Dims scatter_dims_to_operand_dims;
  int64_t index_vector_dim = 0;
  Expression combiner;
  friend THUNKRT_FIELDS(Scatter, update_window_dims, inserted_window_dims,
                        operand_batching_dims, indices_batching_dims,
                        scatter_dims_to_operand_dims, index_vector_dim,
                        combiner);
  bool operator==(const Scatter&) const = default;

  Inferred InferShapes(Inputs inputs) const;
  double Work(Inputs inputs, Inputs results) const;
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_INDEXING_H_
