#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_WEIGHT_RANGES_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_WEIGHT_RANGES_H_

#include <cstdint>

// Scans of constant weights, for kernels that are right only for some.

namespace thunkrt::gemm {

bool AreFinite(const float* values, int64_t count);

// Whether no magnitude exceeds `largest`.
bool AreWithin(const int8_t* values, int64_t count, int8_t largest);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_WEIGHT_RANGES_H_
