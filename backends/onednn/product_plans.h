#ifndef THUNKRT_BACKENDS_ONEDNN_PRODUCT_PLANS_H_
#define THUNKRT_BACKENDS_ONEDNN_PRODUCT_PLANS_H_

#include "backends/product.h"
#include "program/operations.h"

// Products on oneDNN, for the types that PrefersOneDnn accepts. The epilogue is
// always ours, since post-ops lose NaN. Each function is Unimplemented unless
// oneDNN has something better than its reference code for the operands.

namespace thunkrt {

PlanOrError PlanOneDnnMatmul(const ProductSpec& product,
                             const PrepareParams& params);
PlanOrError PlanOneDnnConvolution(const ProductSpec& product,
                                  const op::Convolution& op,
                                  const PrepareParams& params);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_ONEDNN_PRODUCT_PLANS_H_
