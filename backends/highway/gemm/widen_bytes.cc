#include "backends/highway/gemm/widen_bytes.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/widen_bytes.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
void WidenRows(const std::byte* source, std::byte* target,
               const BlockStrides& strides, int64_t rows, int64_t columns) {
  const hn::ScalableTag<int16_t> d;
  const hn::Rebind<T, decltype(d)> narrow;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (int64_t r = 0; r < rows; ++r) {
    const auto* from =
        reinterpret_cast<const T*>(source + r * strides.source_row);
    auto* to = reinterpret_cast<int16_t*>(target + r * strides.target_row);
    int64_t i = 0;
    HWY_UNROLL(4)
    for (; i + kLanes <= columns; i += kLanes)
      hn::StoreU(hn::PromoteTo(d, hn::LoadU(narrow, from + i)), d, to + i);
    std::copy(from + i, from + columns, to + i);
  }
}

WidenKernel SelectForTarget(ElementType from) {
  return from == ElementType::kU8 ? WidenRows<uint8_t> : WidenRows<int8_t>;
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(SelectForTarget);

WidenKernel SelectWidenKernel(ElementType from) {
  return HWY_DYNAMIC_DISPATCH(SelectForTarget)(from);
}

}  // namespace thunkrt::gemm
#endif
