#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_SOFTMAX_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_SOFTMAX_H_

#include <cstdint>

namespace thunkrt::gemm {

// Replaces each x with exp(x - the maximum of its row), and gives each row's
// sum in `sums`, which is NaN if the row has a NaN or its maximum is not
// finite. Rows are aligned and padded to kAlignment, and `stride` floats apart;
// the padding is overwritten.
using SoftmaxKernel = void (*)(float* scores, int64_t stride, int64_t rows,
                               int64_t columns, float* sums);

SoftmaxKernel SelectSoftmaxKernel();

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_SOFTMAX_H_
