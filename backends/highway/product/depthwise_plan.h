#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_DEPTHWISE_PLAN_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_DEPTHWISE_PLAN_H_

#include "backends/product.h"

// A depthwise convolution does so little with each element that a padded copy
// of its input would double its time. This plan reads it in place.

namespace thunkrt {

// One output for each contiguous channel, in groups that a kernel takes, in one
// or two dimensions, without base dilation.
bool IsPlainDepthwise(const ProductSpec& product, const PrepareParams& params);

// Whether such a convolution has one of the faster kernels, for usual windows.
bool HasSlidingKernel(const ProductSpec& product);

PlanOrError PlanDepthwise(const ProductSpec& product,
                          const PrepareParams& params);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_DEPTHWISE_PLAN_H_
