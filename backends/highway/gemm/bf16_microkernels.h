#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_BF16_MICROKERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_BF16_MICROKERNELS_H_

#include "backends/highway/gemm/microkernels.h"

namespace thunkrt::gemm {

// SelectMicrokernels for Method::kBf16Pairs.
Microkernels SelectBf16Microkernels();

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_BF16_MICROKERNELS_H_
