#ifndef THUNKRT_BACKENDS_HIGHWAY_GEMM_BLOCK_PRODUCT_H_
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_BLOCK_PRODUCT_H_

#include <cstddef>
#include <cstdint>

#include "backends/highway/gemm/finish.h"
#include "backends/highway/gemm/microkernels.h"
#include "machine/target.h"

namespace thunkrt::gemm {

// So many panels meet a tile's rows while those are in L1. Two also write whole
// pairs of cache lines; more would have to be prefetched too far ahead.
inline constexpr int64_t kPanelsTogether = 2;

// A product that is small enough for its operands to stay in cache.
struct Block {
  // The first panel, but with all the block's columns. Its one addend, if any,
  // is what the sums start from, in whole panels, and may be the Finish's
  // output.
  Panel panel;
  const int64_t* row_offsets;
  int64_t rows;
  // If not 0, each panel has so many steps, and is fetched into cache while the
  // ones before are multiplied. `next_rhs` follows the last.
  int64_t prefetch_steps;
  const std::byte* next_rhs;
  bool streams;  // Whether it is one row, by packed panels that are unlikely to
                 // be in L2.
};

// Covers blocks with tiles.
class BlockProduct {
 public:
  BlockProduct() = default;
  BlockProduct(const Target& target, Method method, ElementType rhs_type);

  const Microkernels& kernels() const { return kernels_; }

  // Writes no column beyond the block's.
  void Run(const Block& block, const Finish& finish) const;

 private:
  class Walk;

  Microkernels kernels_;
  FinishKernel finish_ = nullptr;
  int64_t sum_bytes_ = 0;
  // Panels that all stay in L1 go together, so that rows are written in order.
  int64_t resident_bytes_ = 0;
};

}  // namespace thunkrt::gemm

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_BLOCK_PRODUCT_H_
