#ifndef THUNKRT_BACKENDS_CHOICE_H_
#define THUNKRT_BACKENDS_CHOICE_H_

#include <string_view>

#include "backends/product.h"

namespace thunkrt {

struct ProductTraits {
  int64_t depth = 0;  // The number of terms in each sum.
  bool convolution = false;
  int64_t groups = 1;
  bool plain_depthwise = false;
};

// Whether the settings ask for oneDNN, where it `is_faster` or not.
bool WantsOneDnn(const ThunkSettings& settings, bool is_faster);

// The one rule that says whether a product is offered to oneDNN, which may
// still have no fast implementation of it. docs/kernels.md has the measurements
// behind it.
bool PrefersOneDnn(const ProductSpec& product, const ProductTraits& traits,
                   const PrepareParams& params);

// Whether the implementation that oneDNN chose for such a product is exact. On
// a CPU with VNNI it may still choose an older kernel, which saturates.
bool IsExactOn(std::string_view implementation, const ProductSpec& product,
               const PrepareParams& params);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_CHOICE_H_
