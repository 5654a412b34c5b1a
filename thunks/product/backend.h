#ifndef THUNKRT_THUNKS_PRODUCT_BACKEND_H_
#define THUNKRT_THUNKS_PRODUCT_BACKEND_H_

#include "thunks/product/product.h"

namespace thunkrt {

// The one rule that says whether a product is offered to oneDNN, which may
// still have no fast implementation of it. `depth` is the number of terms in
// each sum. docs/kernels.md has the measurements behind it.
//
// THUNKRT_BACKEND=onednn or =highway in the environment overrides what the rule
// says about speed, but never what it says about exactness.
bool PrefersOneDnn(const ProductSpec& product, int64_t depth,
                   const PrepareParams& params);

}  // namespace thunkrt

#endif  // THUNKRT_THUNKS_PRODUCT_BACKEND_H_
