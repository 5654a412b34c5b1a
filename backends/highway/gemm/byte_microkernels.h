#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_BYTE_MICROKERNELS_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_BYTE_MICROKERNELS_H_

#include "backends/highway/gemm/microkernels.h"

namespace thunkrt::gemm {

// The part of SelectMicrokernels that has integer products of s8 or u8 panels.
Microkernels SelectByteMicrokernels(Method method, ElementType rhs_type);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_BYTE_MICROKERNELS_H_
