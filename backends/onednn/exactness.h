#ifndef THUNKRT_BACKENDS_ONEDNN_EXACTNESS_H_
#define THUNKRT_BACKENDS_ONEDNN_EXACTNESS_H_

#include <string_view>

#include "backends/product.h"

// Which products oneDNN computes as rightly as our own kernels do.

namespace thunkrt {

// Whether the best of its kernels for the target does.
bool OneDnnCanBeExact(const ProductSpec& product, const PrepareParams& params);

// Whether the one that it then chose does.
bool IsExactOn(std::string_view implementation, const ProductSpec& product,
               const PrepareParams& params);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_ONEDNN_EXACTNESS_H_
