// How depthwise kernels read their input. A reader gives each lane the input
// that its channel multiplies: its own, or else that of one member of its
// group.

#if defined(THUNKRT_BACKENDS_HIGHWAY_GEMM_CHANNEL_READERS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef THUNKRT_BACKENDS_HIGHWAY_GEMM_CHANNEL_READERS_INL_H_
#undef THUNKRT_BACKENDS_HIGHWAY_GEMM_CHANNEL_READERS_INL_H_
#else
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_CHANNEL_READERS_INL_H_
#endif

#include <hwy/highway.h>

#include "backends/highway/gemm/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {

template <typename T>
struct OwnChannel {
  using Element = T;
  static constexpr int kGroupSize = 1;

  template <class D>
  static HWY_INLINE hn::Vec<D> Read(D d, const T* channels, int) {
    const auto values = hn::LoadU(hn::Rebind<T, D>(), channels);
    if constexpr (hwy::IsFloat<T>()) {
      return values;
    } else {
      return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), values));
    }
  }
};

// A vector holds a whole number of groups.
template <int kSize>
struct Groups {
  using Element = float;
  static constexpr int kGroupSize = kSize;

  template <class D>
  static HWY_INLINE hn::Vec<D> Read(D d, const float* channels, int member) {
    const hn::RebindToUnsigned<D> du;
    if constexpr (kSize == hn::MaxLanes(d)) {
      return hn::Set(d, channels[member]);
    } else if constexpr (kSize == 4) {
      const auto bytes = hn::Set(du, 0x03020100 + member * 0x04040404);
      return hn::BitCast(
          d,
          hn::TableLookupBytes(hn::BitCast(du, hn::LoadU(d, channels)), bytes));
    } else {
      const auto firsts = hn::AndNot(hn::Set(du, kSize - 1), hn::Iota(du, 0));
      return hn::TableLookupLanes(
          hn::LoadU(d, channels),
          hn::IndicesFromVec(d, hn::Add(firsts, hn::Set(du, member))));
    }
  }
};

}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_CHANNEL_READERS_INL_H_
