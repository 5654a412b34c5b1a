#include "backends/onednn/exactness.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/match.h"
#include "program/widening.h"

namespace thunkrt {
namespace {

using enum ElementType;

// A row of an AMX tile holds so many 16-bit floats.
constexpr int64_t kAmxDepth = 32;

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
bool BytesAreExact(const ProductSpec& product, bool vnni,
                   const PrepareParams& params) {
  const ElementType lhs = product.type(0);
  if (product.type(1) != kS8 || (lhs != kU8 && (lhs != kS8 || !vnni))) {
    return false;
  }
  constexpr int64_t kLargestSum = kLargestExactSum / kLargestByte;
  const Operand& weights = product.operand(1);
  if (!params.IsConstant(weights))
    return vnni && product.depth() <= kLargestSum / kLargestWeight;
  const int64_t largest = vnni ? kLargestWeight : kLargestUnsaturatedWeight;
  return params.ConstantPasses(
      weights, absl::StrCat("exact on oneDNN up to ", largest),
      [&](const std::byte* first) {
        return WeightsAreWithin(weights, first, largest, kLargestSum);
      });
}

}  // namespace

bool OneDnnCanBeExact(const ProductSpec& product, const PrepareParams& params) {
  if (product.depth() == 0) return false;
  if (product.SumType() == kS32) {
    return BytesAreExact(product, product.target().has_vnni, params);
  }
  if (product.depth() > kMaxSerialProducts) return false;
  const ElementType lhs = product.type(0);
  const ElementType rhs = product.type(1);
  // The instructions that multiply pairs of bf16 flush in any mode.
  if (lhs == kBF16 && !FlushesDenormals()) return false;
  return product.SumType() == kF32 && (lhs == kF32 || lhs == rhs) &&
         (rhs == kF32 || rhs == kBF16 || rhs == kF16);
}

bool IsExactOn(std::string_view implementation, const ProductSpec& product,
               const PrepareParams& params) {
  const auto uses = [&](std::string_view set) {
    return absl::StrContains(implementation, set);
  };
  if (product.SumType() != kS32) {
    // AMX completes a short tile with the next row's elements, and multiplies
    // them by zero, which spreads a NaN or an infinity: oneDNN#5717.
    const int64_t run = product.operand(0).shape.dims.back() / product.groups();
    return !uses("amx") || run % kAmxDepth == 0;
  }
  // On a CPU with VNNI, oneDNN may still choose an older kernel.
  constexpr std::string_view kWithVnni[] = {
      "vnni", "avx10", "amx", "avx512_core_bf16", "avx512_core_fp16"};
  return !product.target().has_vnni || std::ranges::any_of(kWithVnni, uses) ||
         BytesAreExact(product, /*vnni=*/false, params);
}

}  // namespace thunkrt
