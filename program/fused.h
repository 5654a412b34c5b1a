#ifndef THUNKRT_PROGRAM_FUSED_H_
#define THUNKRT_PROGRAM_FUSED_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "program/expression.h"
#include "program/operations/products.h"
#include "program/thunk_info.h"

// The kinds of thunk that lowering makes of elementwise operations, views and
// products. Where one works "in place", an output may have the same elements as
// an input. VerifyShapes is given valid shapes, which may have formulas.
// VerifyMemory follows it once sizes are bound, and is given operands that are
// in range.

namespace thunkrt::spec {

// Evaluates `expression` at every index of `dims`. Inputs broadcast to `dims`,
// and output i takes result i. The last `row_rank` dimensions form the row that
// row reductions combine; an output of size 1 in all of them takes a result
// that is the same along the row. Strided, and in place: at each index every
// input is read before any output is written.
struct Fusion {
  static constexpr op::Traits kTraits = {.name = "fusion", .tag = 1};
  Sizes dims;
  int32_t row_rank = 0;
  Expression expression;
  friend THUNKRT_FIELDS(Fusion, dims, row_rank, expression);
  bool operator==(const Fusion&) const = default;

  absl::Status VerifyShapes(op::Inputs inputs, op::Inputs outputs) const;
  absl::Status VerifyMemory(const ThunkInfo& info) const;
  int first_row_dimension() const {
    return static_cast<int>(dims.size()) - row_rank;
  }
  // The dimensions of an output that has one element for each row.
  Sizes ReducedDims() const;
};

// One unary or broadcasting binary operation. Strided, and in place.
struct Eltwise {
  static constexpr op::Traits kTraits = {.name = "eltwise", .tag = 2};
  ScalarOp op = ScalarOp::kAdd;
  friend THUNKRT_FIELDS(Eltwise, op);
  bool operator==(const Eltwise&) const = default;

  absl::Status VerifyShapes(op::Inputs inputs, op::Inputs outputs) const;
  static absl::Status VerifyMemory(const ThunkInfo& info);
  static bool Takes(ScalarOp op);
  Fusion AsFusion(op::Inputs inputs, const SymbolicShape& output) const;
};

// Changes an array's layout, type or both, converting as kConvert. Strided.
struct Reorder {
  static constexpr op::Traits kTraits = {.name = "reorder", .tag = 3};
  friend THUNKRT_FIELDS(Reorder);
  bool operator==(const Reorder&) const = default;

  static absl::Status VerifyShapes(op::Inputs inputs, op::Inputs outputs);
  static absl::Status VerifyMemory(const ThunkInfo& info);
};

// Copies an array's bits: a slice, reversal or broadcast too. Strided.
struct Copy {
  static constexpr op::Traits kTraits = {.name = "copy", .tag = 4};
  friend THUNKRT_FIELDS(Copy);
  bool operator==(const Copy&) const = default;

  static absl::Status VerifyShapes(op::Inputs inputs, op::Inputs outputs);
  static absl::Status VerifyMemory(const ThunkInfo& info);
};

// `op`, then `epilogue` on each element. The epilogue's input 0 is the product,
// its others are the thunk's inputs after the op's own, broadcast to the
// product's dimensions, and output i takes its result i. An empty epilogue
// gives the product. Strided; in place on the epilogue's inputs only.
template <typename Op>
struct WithEpilogue {
  static constexpr op::Traits kTraits = Op::kTraits;
  Op op;
  Expression epilogue;
  friend THUNKRT_FIELDS(WithEpilogue, op, epilogue);
  bool operator==(const WithEpilogue&) const = default;

  absl::Status VerifyShapes(op::Inputs inputs, op::Inputs outputs) const;
  absl::Status VerifyMemory(const ThunkInfo& info) const;
  // The shape before the epilogue.
  absl::StatusOr<SymbolicShape> ProductShape(op::Inputs inputs) const;
  // And after it.
  op::Inferred OutputShapes(op::Inputs inputs) const;
};
using Matmul = WithEpilogue<op::Matmul>;
using Convolution = WithEpilogue<op::Convolution>;

}  // namespace thunkrt::spec

#endif  // THUNKRT_PROGRAM_FUSED_H_
