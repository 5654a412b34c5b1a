#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINOGRAD_PLAN_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINOGRAD_PLAN_H_

#include <memory>

#include "backends/product.h"

// Winograd's method takes 2.25 or 4 times fewer multiplications for a 3 by 3
// window. But it mixes the inputs of neighbouring outputs, and lets them cancel
// again. So each run first measures its input, and leaves to a direct plan one
// that is not finite, or has elements that dwarf the rest.

namespace thunkrt {

// Gives `direct` back if the method does not apply, or would not pay.
PlanOrError WithWinograd(const ProductSpec& product,
                         std::unique_ptr<ThunkPlan> direct,
                         const PrepareParams& params);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_WINOGRAD_PLAN_H_
