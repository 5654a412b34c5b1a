#ifndef THUNKRT_THUNKS_THUNK_DEF_H_
#define THUNKRT_THUNKS_THUNK_DEF_H_

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "base/expression.h"
#include "base/operations.h"
#include "runtime/thunk.h"

// Thunks as plain data: what a compiler emits and a file stores.
//
// Unless a kind says otherwise its operands are dense and row-major, with any
// dynamic offsets, and no output overlaps another operand. Where a kind works
// "in place", an output may have the same elements as an input; where operands
// are "strided", they may also interleave without sharing an element.

namespace thunkrt {

struct ThunkDef;
using SequenceDef = std::vector<ThunkDef>;

namespace spec {

// Evaluates `expression` at every index of `dims`. Inputs broadcast to `dims`,
// and output i takes result i. The last `row_rank` dimensions form the row that
// row reductions combine; an output of size 1 in all of them takes a result
// that is the same along the row. Strided, and in place: at each index every
// input is read before any output is written.
struct Fusion {
  Dims dims;
  int32_t row_rank = 0;
  Expression expression;
  bool operator==(const Fusion&) const = default;
};

// One unary or broadcasting binary operation. Strided, and in place.
struct Eltwise {
  ScalarOp op = ScalarOp::kAdd;
  bool operator==(const Eltwise&) const = default;
};

// Changes an array's layout, type or both, converting as kConvert. Strided.
struct Reorder {
  bool operator==(const Reorder&) const = default;
};

// Copies an array's bits: a slice, reversal or broadcast too. Strided.
struct Copy {
  bool operator==(const Copy&) const = default;
};

// `op`, then `epilogue` on each element. The epilogue's input 0 is the product,
// its others are the thunk's inputs after the op's own, broadcast to the
// product's dimensions, and output i takes its result i. An empty epilogue
// gives the product. Strided; in place on the epilogue's inputs only.
template <typename Op>
struct WithEpilogue {
  Op op;
  Expression epilogue;
  bool operator==(const WithEpilogue&) const = default;
};
using Matmul = WithEpilogue<op::Matmul>;
using Convolution = WithEpilogue<op::Convolution>;

// Runs `body` until `condition` leaves false in input 0, a scalar pred. With a
// `trip_count` there is neither condition nor input, and output 0, if there is
// one, is an integer scalar set to 0, 1, 2... before each trip.
struct While {
  std::optional<int64_t> trip_count;
  SequenceDef condition;
  SequenceDef body;
  bool operator==(const While&) const;
};

// Runs the branch that input 0, an s32 scalar, names, or the last if there is
// no such branch. A pred picks branch 0 if true and branch 1 if false.
struct Conditional {
  std::vector<SequenceDef> branches;
  bool operator==(const Conditional&) const;
};

struct Call {
  SequenceDef body;
  bool operator==(const Call&) const;
};

}  // namespace spec

// Attention and concatenate are strided. Scatter works in place, and only so:
// its first inputs are its outputs.
using ThunkSpec =
    std::variant<spec::Fusion, spec::Eltwise, spec::Reorder, spec::Copy,
                 spec::Matmul, spec::Convolution, op::Attention,
                 op::Concatenate, op::Reduce, op::ReduceWindow, op::Cumulative,
                 op::SelectAndScatter, op::Gather, op::Scatter, op::Sort,
                 op::TopK, op::Fft, op::TriangularSolve, op::Decomposition,
                 op::CustomCall, spec::While, spec::Conditional, spec::Call>;

struct ThunkDef {
  ThunkInfo info;
  ThunkSpec spec;

  // Out of line, so that each user does not compile the variant's again.
  ThunkDef();
  ThunkDef(ThunkInfo info, ThunkSpec spec);
  ThunkDef(const ThunkDef&);
  ThunkDef(ThunkDef&&) noexcept;
  ThunkDef& operator=(const ThunkDef&);
  ThunkDef& operator=(ThunkDef&&) noexcept;
  ~ThunkDef();
  bool operator==(const ThunkDef&) const;

  // "matmul", "reduce-window" and so on.
  std::string_view kind() const;
  // The nested sequences, in the order of Thunk::sequences().
  std::vector<const SequenceDef*> sequences() const;
  std::vector<SequenceDef*> sequences();
};

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_THUNK_DEF_H_
