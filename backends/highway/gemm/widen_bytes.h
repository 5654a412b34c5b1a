#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_WIDEN_BYTES_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_WIDEN_BYTES_H_

#include <cstddef>
#include <cstdint>

#include "backends/highway/block_copy.h"
#include "base/element_type.h"

namespace thunkrt::gemm {

// Converts rows of contiguous 8-bit integers to s16.
using WidenKernel = void (*)(const std::byte* source, std::byte* target,
                             const BlockStrides& strides, int64_t rows,
                             int64_t columns);

// `from` is s8 or u8.
WidenKernel SelectWidenKernel(ElementType from);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_WIDEN_BYTES_H_
