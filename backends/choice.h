#ifndef THUNKRT_BACKENDS_CHOICE_H_
#define THUNKRT_BACKENDS_CHOICE_H_

#include "backends/plan.h"
#include "backends/product.h"
#include "program/expression.h"

// The families of thunks that have more than one back end. One rule chooses:
// oneDNN runs a thunk if it is asked for, or thought faster, and can run the
// thunk rightly here. Our own kernels run all others.

namespace thunkrt {

// `product` is not empty.
PlanOrError PlanProduct(const ProductSpec& product,
                        const PrepareParams& params);

// For a thunk that computes `op`, which is kConvert for a reorder or a copy.
// Null if our own kernels are to, which need no plan but the thunk's.
PlanOrError PlanElementwise(ScalarOp op, const ThunkSetup& thunk,
                            int num_threads);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_CHOICE_H_
