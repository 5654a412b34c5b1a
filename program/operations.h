#ifndef THUNKRT_PROGRAM_OPERATIONS_H_
#define THUNKRT_PROGRAM_OPERATIONS_H_

#include <variant>

#include "program/operations/assembly.h"
#include "program/operations/detection.h"
#include "program/operations/effects.h"
#include "program/operations/elementwise.h"
#include "program/operations/indexing.h"
#include "program/operations/linear_algebra.h"
#include "program/operations/ordering.h"
#include "program/operations/products.h"
#include "program/operations/random.h"
#include "program/operations/reductions.h"
#include "program/operations/searching.h"
#include "program/operations/trees.h"
#include "program/operations/views.h"

namespace thunkrt {

// The one list of the operations that are both a node of the IR and a kind of
// thunk, after the `Own` kinds of either. Its order means nothing.
template <typename... Own>
using WithSharedOperations =
    std::variant<Own..., op::Assert, op::Attention, op::Concatenate,
                 op::Cumulative, op::CustomCall, op::Decomposition, op::Fft,
                 op::FindTrue, op::Gather, op::GroupRows, op::RandomKey,
                 op::Log, op::MultiplyByQ, op::Reduce, op::ReduceWindow,
                 op::RoiPool, op::Scatter, op::SelectAndScatter, op::SizeValues,
                 op::Sort, op::SuppressOverlaps, op::TopK, op::TreeEnsemble,
                 op::TriangularSolve, op::TridiagonalSolve>;

static_assert([]<op::Defined... Op>(std::variant<Op...>*) {
  return ((Op::kTraits.tag != 0) && ...);
}(static_cast<WithSharedOperations<>*>(nullptr)));

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_OPERATIONS_H_
