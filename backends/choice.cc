#include "backends/choice.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"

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

// Whether no s8 weight's magnitude exceeds `largest`, and no column's sum of
// them exceeds `largest_sum`.
bool WeightsAreWithin(const Operand& weights, const std::byte* data,
                      int64_t largest, int64_t largest_sum) {
  const int rank = weights.shape.rank();
  const DimsView rows = DimsView(weights.shape.dims).first(rank - 1);
  const int64_t stride = weights.strides.back();
  std::vector<int64_t> sums(weights.shape.dims.back());
  Dims index(rank - 1);
  do {
    const auto* row = reinterpret_cast<const int8_t*>(data);
    for (int d = 0; d < rank - 1; ++d) row += index[d] * weights.strides[d];
    for (int64_t column = 0; column < std::ssize(sums); ++column) {
      const int64_t magnitude = std::abs(row[column * stride]);
      sums[column] += magnitude;
      if (magnitude > largest || sums[column] > largest_sum) return false;
    }
  } while (NextIndex(rows, absl::MakeSpan(index)));
  return true;
}

// `vnni` says whether the kernel has those instructions.
bool BytesAreExact(const ProductSpec& product, int64_t depth, bool vnni,
                   const PrepareParams& params) {
  const ElementType lhs = product.type(0);
  if (product.type(1) != kS8 || (lhs != kU8 && (lhs != kS8 || !vnni))) {
    return false;
  }
  constexpr int64_t kLargestSum = kLargestExactSum / kLargestByte;
  const std::byte* weights = params.ConstantData(product.operand(1));
  if (weights == nullptr) return vnni && depth <= kLargestSum / kLargestWeight;
  return WeightsAreWithin(product.operand(1), weights,
                          vnni ? kLargestWeight : kLargestUnsaturatedWeight,
                          kLargestSum);
}

// Thunks are prepared in their program's floating-point mode.
bool FlushesDenormals() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  return least == 0;
}

bool KeepsNumerics(const ProductSpec& product, int64_t depth,
                   const PrepareParams& params) {
  if (product.block_size != 0 || depth == 0) return false;
  if (product.SumType() == kS32)
    return BytesAreExact(product, depth, product.target().has_vnni, params);
  const ElementType lhs = product.type(0);
  const ElementType rhs = product.type(1);
  // The instructions that multiply pairs of bf16 flush in any mode.
  if (lhs == kBF16 && !FlushesDenormals()) return false;
  return product.SumType() == kF32 && (lhs == kF32 || lhs == rhs) &&
         (rhs == kF32 || rhs == kBF16 || rhs == kF16);
}

bool IsLikelyFaster(const ProductSpec& product, const ProductTraits& traits) {
  const int64_t elements = product.shape.num_elements();
  if (1.0 * elements * traits.depth < kMinMultiplyAdds ||
      elements / product.shape.dims.back() < kMinRows) {
    return false;
  }
  const InstructionSet set = product.target().instruction_set;
  if (product.SumType() == kS32) {
    return product.target().has_vnni ||
           (traits.convolution && !traits.plain_depthwise &&
            (traits.groups > 1 || set == InstructionSet::kBaseline));
  }
  if (set != InstructionSet::kAvx2) return true;
  // On AVX2 it wins only where each group fills half a vector, or one.
  const int64_t outputs = product.shape.dims.back() / traits.groups;
  return traits.groups > 1 && !traits.plain_depthwise &&
         (outputs == 4 || outputs == 8);
}

}  // namespace

bool WantsOneDnn(const ThunkSettings& settings, bool is_faster) {
  if (settings.backend != Backend::kAuto)
    return settings.backend == Backend::kOneDnn;
  // On Arm it is untested, and writes a profiler's map to /tmp unless it is
  // told not to.
  return is_faster && settings.target->instruction_set != InstructionSet::kNeon;
}

bool PrefersOneDnn(const ProductSpec& product, const ProductTraits& traits,
                   const PrepareParams& params) {
  return WantsOneDnn(product.settings(), IsLikelyFaster(product, traits)) &&
         KeepsNumerics(product, traits.depth, params);
}

bool IsExactOn(std::string_view implementation, const ProductSpec& product,
               const PrepareParams& params) {
  // Without VNNI, PrefersOneDnn has already assumed the worst.
  if (product.SumType() != kS32 || !product.target().has_vnni) return true;
  for (const std::string_view set :
       {"vnni", "avx10", "amx", "avx512_core_bf16", "avx512_core_fp16"}) {
    if (absl::StrContains(implementation, set)) return true;
  }
  // Only constant weights can pass now, so the depth does not matter.
  return BytesAreExact(product, /*depth=*/0, /*vnni=*/false, params);
}

}  // namespace thunkrt
