#include "backends/highway/index_offsets.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/index_offsets.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Outweighs any offset, and cannot overflow even if kMaxRank indices add it.
constexpr int64_t kOutside = -2 * kMaxBytes;

template <typename T, int kBits>
int64_t Widen(T stored) {
  if constexpr (kBits == 4) {
    return std::is_signed_v<T> ? ((stored & 15) ^ 8) - 8 : stored & 15;
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return std::min<uint64_t>(stored, INT64_MAX);
  } else {
    return stored;
  }
}

// Does the indices that fill whole vectors, if they are adjacent or in pairs
// and the products are of 32-bit numbers, and returns how many that was.
template <bool kClamp, bool kStart, typename T>
HWY_INLINE int64_t MoveVectors([[maybe_unused]] const IndexSpan span,
                               [[maybe_unused]] int64_t first,
                               [[maybe_unused]] int64_t step,
                               [[maybe_unused]] int64_t* offsets) {
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  if (span.limit > INT32_MAX || span.stride > INT32_MAX) return 0;
  const hn::ScalableTag<int64_t> d;
  const hn::Repartition<int32_t, decltype(d)> halves;
  const int64_t lanes = hn::Lanes(d);
  const T* indices = reinterpret_cast<const T*>(span.indices);
  const auto limit = hn::Set(d, span.limit);
  const auto stride = hn::Set(halves, span.stride);
  auto start =
      hn::Add(hn::Set(d, first), hn::Mul(hn::Iota(d, 0), hn::Set(d, step)));
  const auto move = [&](auto index) HWY_ATTR {
    // Of s32 indices, only the low half of each lane counts.
    const hn::DFromV<decltype(index)> di;
    const auto clamped =
        hn::Min(hn::Max(index, hn::Zero(di)), hn::BitCast(di, limit));
    auto distance = hn::MulEven(hn::BitCast(halves, clamped), stride);
    if constexpr (!kClamp) {
      const auto change = hn::ShiftLeft<64 - 8 * sizeof(T)>(
          hn::BitCast(d, hn::Xor(clamped, index)));
      distance = hn::IfThenElse(hn::Eq(change, hn::Zero(d)), distance,
                                hn::Set(d, kOutside));
    }
    hn::StoreU(hn::Add(kStart ? start : hn::LoadU(d, offsets + i), distance), d,
               offsets + i);
    start = hn::Add(start, hn::Set(d, lanes * step));
    i += lanes;
  };
  if constexpr (sizeof(T) == 8) {
    while (span.spacing == 1 && i + lanes <= span.count)
      move(hn::LoadU(d, indices + i));
  } else {
    const hn::Rebind<int32_t, decltype(d)> narrow;
    while (span.spacing == 1 && i + lanes <= span.count) {
      move(hn::BitCast(halves,
                       hn::PromoteTo(d, hn::LoadU(narrow, indices + i))));
    }
    // The last index of a pair has nothing after it to read.
    while (span.spacing == 2 && i + lanes < span.count)
      move(hn::LoadU(halves, indices + 2 * i));
  }
#endif
  return i;
}

template <bool kClamp, bool kStart, typename T, int kBits>
void MoveOffsets(const IndexSpan& span, int64_t first, int64_t step,
                 int64_t* offsets) {
  const auto [bytes, spacing, count, limit, stride] = span;
  int64_t i = 0;
  if constexpr (std::is_signed_v<T> && kBits >= 32) {
    i = MoveVectors<kClamp, kStart, T>(span, first, step, offsets);
  }
  for (; i < count; ++i) {
    const int64_t index =
        Widen<T, kBits>(reinterpret_cast<const T*>(bytes)[i * spacing]);
    const int64_t clamped = std::min(std::max<int64_t>(index, 0), limit);
    offsets[i] = (kStart ? first + i * step : offsets[i]) +
                 (kClamp || clamped == index ? clamped * stride : kOutside);
  }
}

template <bool kClamp, typename T, int kBits>
void MoveFurther(const IndexSpan& span, int64_t* offsets) {
  MoveOffsets<kClamp, false, T, kBits>(span, 0, 0, offsets);
}

template <typename T, int kBits = 8 * sizeof(T)>
IndexKernels KernelsOf(OutOfRange out_of_range) {
  if (out_of_range == OutOfRange::kClamp) {
    return {MoveOffsets<true, true, T, kBits>, MoveFurther<true, T, kBits>};
  }
  return {MoveOffsets<false, true, T, kBits>, MoveFurther<false, T, kBits>};
}

}  // namespace

IndexKernels SelectIndexKernels(ElementType type, OutOfRange out_of_range) {
  const bool is_signed = IsSignedInteger(type);
  switch (BitWidth(type)) {
    case 4:
      return (is_signed ? KernelsOf<int8_t, 4>
                        : KernelsOf<uint8_t, 4>)(out_of_range);
    case 8:
      return (is_signed ? KernelsOf<int8_t> : KernelsOf<uint8_t>)(out_of_range);
    case 16:
      return (is_signed ? KernelsOf<int16_t>
                        : KernelsOf<uint16_t>)(out_of_range);
    case 32:
      return (is_signed ? KernelsOf<int32_t>
                        : KernelsOf<uint32_t>)(out_of_range);
    default:
      return (is_signed ? KernelsOf<int64_t>
                        : KernelsOf<uint64_t>)(out_of_range);
  }
}

}  // namespace thunkrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt {

HWY_EXPORT(SelectIndexKernels);

IndexKernels FindIndexKernels(ElementType type, OutOfRange out_of_range) {
  return HWY_DYNAMIC_DISPATCH(SelectIndexKernels)(type, out_of_range);
}

}  // namespace thunkrt
#endif  // HWY_ONCE
