#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_PLANS_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_PLANS_H_

#include <optional>

#include "absl/types/span.h"
#include "backends/highway/product/blocked_product.h"
#include "backends/highway/product/staging.h"
#include "backends/product.h"

// Products on our own kernels.

namespace thunkrt {

// Any matmul and any convolution, by way of the plans below.
PlanOrError PlanMatmul(const ProductSpec& product, const PrepareParams& params);
PlanOrError PlanConvolution(const ProductSpec& product,
                            const PrepareParams& params);

// Stages the left operand if there is a `staging`, whose copy the contractions
// then refer to, and computes each of them.
PlanOrError PlanBlocked(const ProductSpec& product,
                        absl::Span<const Contraction> contractions,
                        KernelChoice choice, std::optional<Staging> staging,
                        const PrepareParams& params);

// Whether PlanTiny takes a contraction, and is the faster for it.
bool IsTiny(const ProductSpec& product, const Contraction& contraction);
PlanOrError PlanTiny(const ProductSpec& product, const Contraction& contraction,
                     int num_threads);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_PLANS_H_
