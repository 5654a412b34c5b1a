#include "backends/highway/gemm/weight_ranges.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/gemm/weight_ranges.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// `test` must hold of zero.
template <typename T, class Test>
HWY_INLINE bool AllOf(const T* values, int64_t count, const Test& test) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    if (!hn::AllTrue(d, test(hn::LoadU(d, values + i)))) return false;
  }
  return hn::AllTrue(d, test(hn::LoadN(d, values + i, count - i)));
}

bool AllFinite(const float* values, int64_t count) {
  return AllOf(values, count, [](auto x) HWY_ATTR { return hn::IsFinite(x); });
}

bool AllWithin(const int8_t* values, int64_t count, int8_t largest) {
  const auto bound = hn::Set(hn::ScalableTag<int8_t>(), largest);
  return AllOf(values, count, [&](auto x) HWY_ATTR {
    return hn::Le(hn::SaturatedAbs(x), bound);
  });
}

}  // namespace
}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::gemm {

HWY_EXPORT(AllFinite);
HWY_EXPORT(AllWithin);

bool AreFinite(const float* values, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(AllFinite)(values, count);
}

bool AreWithin(const int8_t* values, int64_t count, int8_t largest) {
  return HWY_DYNAMIC_DISPATCH(AllWithin)(values, count, largest);
}

}  // namespace thunkrt::gemm
#endif
