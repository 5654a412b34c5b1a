#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_TINY_PRODUCT_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_TINY_PRODUCT_H_

#include <cstddef>
#include <cstdint>

#include "base/element_type.h"

namespace thunkrt::gemm {

// The right operand is copied to the stack unless its rows are contiguous.
inline constexpr int64_t kMaxTinyRhsElements = 256;

// Matrices so small that packing or masking would cost more than multiplying.
// Strides are in elements.
struct TinyShape {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t lhs_row_stride = 0;
  int64_t lhs_depth_stride = 0;
  int64_t rhs_depth_stride = 0;
  int64_t rhs_column_stride = 0;
};

// `out_stride` is in bytes.
using TinyKernel = void (*)(const TinyShape& shape, const std::byte* lhs,
                            const std::byte* rhs, std::byte* out,
                            int64_t out_stride);

// For f32 or f64.
TinyKernel SelectTinyKernel(ElementType type);

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_TINY_PRODUCT_H_
