#ifndef THUNKRT_BACKENDS_ONEDNN_PLANS_H_
#define THUNKRT_BACKENDS_ONEDNN_PLANS_H_

#include "backends/plan.h"
#include "backends/product.h"
#include "program/expression.h"

// Each is Unimplemented unless oneDNN has an exact kernel for the thunk. Its
// slow reference code counts only if the settings ask for oneDNN.

namespace thunkrt {

// The epilogue is always ours, since post-ops lose NaN.
PlanOrError PlanOnOneDnn(const ProductSpec& product,
                         const PrepareParams& params);

PlanOrError PlanOnOneDnn(ScalarOp op, const ThunkSetup& thunk, int num_threads);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_ONEDNN_PLANS_H_
