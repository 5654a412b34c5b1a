#include "thunks/product/backend.h"

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "thunks/requested_backend.h"

namespace thunkrt {
namespace {

using enum ElementType;

// Below these a call's fixed cost of 1 to 2 us shows, or memory sets the pace
// and wider vectors gain nothing.
constexpr double kMinMultiplyAdds = 1 << 22;
constexpr int64_t kMinRows = 16;

// oneDNN may pass an integer sum through f32, which is exact up to this.
constexpr int64_t kLargestExactSum = 1 << 24;
constexpr int64_t kLargestByte = 255;
constexpr int64_t kLargestWeight = 128;
// Without VNNI it adds pairs of products in 16 bits, which these cannot exceed.
constexpr int64_t kLargestUnsaturatedWeight = 64;

bool Has(dnnl_cpu_isa_t wanted) {
  return (dnnl_get_effective_cpu_isa() & wanted) == wanted;
}

bool HasVnni() {
  return Has(dnnl_cpu_isa_avx2_vnni) || Has(dnnl_cpu_isa_avx512_core_vnni);
}

// The magnitudes of s8 weights.
struct WeightBounds {
  int64_t largest = 0;
  int64_t largest_column_sum = 0;
};

WeightBounds MeasureWeights(const Operand& weights, const std::byte* data) {
  const int rank = weights.shape.rank();
  const DimsView rows = DimsView(weights.shape.dims).first(rank - 1);
  const int64_t stride = weights.strides.back();
  std::vector<int64_t> sums(weights.shape.dims.back());
  WeightBounds bounds;
  Dims index(rank - 1);
  do {
    const auto* row = reinterpret_cast<const int8_t*>(data);
    for (int d = 0; d < rank - 1; ++d) row += index[d] * weights.strides[d];
    for (int64_t column = 0; column < std::ssize(sums); ++column) {
      const int64_t magnitude = std::abs(row[column * stride]);
      bounds.largest = std::max(bounds.largest, magnitude);
      sums[column] += magnitude;
    }
  } while (NextIndex(rows, absl::MakeSpan(index)));
  bounds.largest_column_sum = std::ranges::max(sums);
  return bounds;
}

bool IsExactOnOneDnn(const ProductSpec& product, int64_t depth,
                     const PrepareParams& params) {
  const ElementType lhs = product.type(0);
  if (product.type(1) != kS8 || (lhs != kU8 && lhs != kS8)) return false;
  const std::byte* weights = params.ConstantData(product.operand(1));
  const WeightBounds bounds =
      weights == nullptr ? WeightBounds{kLargestWeight, kLargestWeight * depth}
                         : MeasureWeights(product.operand(1), weights);
  return bounds.largest_column_sum <= kLargestExactSum / kLargestByte &&
         (HasVnni() ||
          (lhs == kU8 && bounds.largest <= kLargestUnsaturatedWeight));
}

bool KeepsNumerics(const ProductSpec& product, int64_t depth,
                   const PrepareParams& params) {
  if (product.block_size != 0 || depth == 0) return false;
  if (product.SumType() == kS32) return IsExactOnOneDnn(product, depth, params);
  const ElementType lhs = product.type(0);
  const ElementType rhs = product.type(1);
  return product.SumType() == kF32 && (lhs == kF32 || lhs == rhs) &&
         (rhs == kF32 || rhs == kBF16 || rhs == kF16);
}

bool IsLikelyFaster(const ProductSpec& product, int64_t depth) {
  const int64_t elements = product.shape.num_elements();
  if (1.0 * elements * depth < kMinMultiplyAdds ||
      elements / product.shape.dims.back() < kMinRows) {
    return false;
  }
  if (product.SumType() == kS32) return HasVnni();
  return !Has(dnnl_cpu_isa_avx2) || Has(dnnl_cpu_isa_avx512_core);
}

}  // namespace

bool PrefersOneDnn(const ProductSpec& product, int64_t depth,
                   const PrepareParams& params) {
  const std::string_view wish = RequestedBackend();
  if (wish == "highway") return false;
  return (wish == "onednn" || IsLikelyFaster(product, depth)) &&
         KeepsNumerics(product, depth, params);
}

}  // namespace thunkrt
