#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPLIT_DEPTH_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPLIT_DEPTH_H_

#include <cstdint>
#include <optional>

#include "backends/highway/product/blocked_product.h"
#include "backends/highway/product/staging.h"
#include "backends/product.h"

// A small result with a huge depth has too few blocks for the threads, and each
// would read most of the operands. Its depth is cut into parts instead, which
// are computed as a batch and then added up in order.

namespace thunkrt {

// 1 if the depth is better left whole.
int64_t ChooseDepthParts(const ProductSpec& product,
                         const Contraction& contraction, KernelChoice choice,
                         const PrepareParams& params);

// As PlanBlocked.
PlanOrError PlanSplitDepth(const ProductSpec& product,
                           const Contraction& contraction, int64_t parts,
                           KernelChoice choice, std::optional<Staging> staging,
                           const PrepareParams& params);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPLIT_DEPTH_H_
