#ifndef THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PLAN_H_
#define THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PLAN_H_

#include "backends/product.h"

namespace thunkrt {

// Any matmul that has a block size.
PlanOrError PlanQuantized(const ProductSpec& product,
                          const PrepareParams& params);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_PLAN_H_
