#ifndef THUNKRT_KERNELS_GEMM_OCTET_REPAIR_H_
#define THUNKRT_KERNELS_GEMM_OCTET_REPAIR_H_

#include <cstddef>
#include <cstdint>

#include "kernels/gemm/block_product.h"
#include "kernels/gemm/sparse_kernels.h"

// Makes Method::kOctets exact. That adds four products in 16 bits, which cannot
// overflow if their four bytes of the left operand add up to at most a
// `safe_sum` that the weights set. Any other octet is at risk.

namespace thunkrt::gemm {

inline constexpr int64_t kOctetBytes = 8;

struct OctetRepair {
  // Among the first `bytes` of each row.
  int64_t (*count_risks)(const SliceRows&, int64_t bytes,
                         int16_t safe_sum) = nullptr;
  // For each octet at risk, takes what the kernel added off the block's sums,
  // and adds the true products. It changes whole panels of sums.
  void (*repair)(const Block&, int16_t safe_sum, std::byte* sums,
                 int64_t sums_stride) = nullptr;
};

// Both are null on a CPU without vectors.
OctetRepair SelectOctetRepair();

}  // namespace thunkrt::gemm

#endif  // THUNKRT_KERNELS_GEMM_OCTET_REPAIR_H_
