#ifndef THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPARSITY_H_
#define THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPARSITY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/highway/gemm/sparse_kernels.h"
#include "backends/highway/product/blocked_product.h"

namespace thunkrt {

// Weights that are not constant are packed again for every so many rows.
inline constexpr int64_t kMaxPackingBlockRows = 192;

// Says on each run whether a left operand is sparse enough for a SparseProduct
// to be faster than its BlockedProduct.
class SparsityTest {
 public:
  // Gives nothing if no operand could be.
  static std::optional<SparsityTest> Create(const ThunkSettings& settings,
                                            const BlockedProduct& dense,
                                            const Contraction& contraction);

  // Reads the same few places every time.
  bool Passes(const std::byte* lhs) const;

 private:
  void ChooseSamples(const Contraction& contraction, const DepthPlan& depth);

  gemm::SparseKernels kernels_;
  int16_t safe_sum_ = 0;
  std::vector<int64_t> samples_;  // Offsets in the left operand.
  double most_steps_ = 0;
};

// For a gemm::Slice of the weights that `choice` was made for.
int16_t SafeSumFor(KernelChoice choice);

}  // namespace thunkrt

#endif  // THUNKRT_BACKENDS_HIGHWAY_PRODUCT_SPARSITY_H_
