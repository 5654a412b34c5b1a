// The ways to multiply four weights in each lane by four s8, and add them up:
//   kName
//   kByteShift            what it wants taken off weights of eight bits
//   AddBytes(w, a, sum)   `a` points at the four s8
//   AddNibbles(low, high, a, sum)   and here at eight; only if it is faster

#if defined(THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_QUADS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_QUADS_INL_H_
#undef THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_QUADS_INL_H_
#else
#define THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_QUADS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstring>

#if HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

#include "backends/highway/gemm/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::quantized::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using DI = hn::ScalableTag<int32_t>;
using VI = hn::Vec<DI>;

HWY_INLINE VI Repeat(const std::byte* quad) {
  int32_t bits = 0;
  std::memcpy(&bits, quad, sizeof bits);
  return hn::Set(DI(), bits);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

struct DotQuads {
  static constexpr const char* kName = "vnni";
  static constexpr int kByteShift = 0;
  static bool IsAvailable() { return gemm::HasVnni(); }

  static HWY_INLINE void AddBytes(VI w, const std::byte* a, VI& sum) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0"
        : "+x"(sum.raw)
        : "x"(w.raw), "x"(Repeat(a).raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(w.raw), "v"(Repeat(a).raw));
#endif
  }
};

// Adds pairs of products in s16, where none of these can saturate.
struct PlainQuads {
  static constexpr const char* kName = "pairs";
  static constexpr int kByteShift = 128;
  using D8 = hn::Repartition<int8_t, DI>;
  using D16 = hn::Repartition<int16_t, DI>;

  static HWY_INLINE hn::Vec<D16> Pairs(VI w, VI a) {
    return hn::SatWidenMulPairwiseAdd(
        D16(), hn::BitCast(hn::RebindToUnsigned<D8>(), w),
        hn::BitCast(D8(), a));
  }
  static HWY_INLINE void AddPairs(hn::Vec<D16> pairs, VI& sum) {
    sum = hn::Add(sum, hn::WidenMulPairwiseAdd(DI(), pairs, hn::Set(D16(), 1)));
    asm("" : "+v"(sum.raw));  // Or GCC defers the additions, and spills.
  }
  // The weights' signs move to `a`, which is never -128.
  static HWY_INLINE void AddBytes(VI w, const std::byte* a, VI& sum) {
    const auto bytes = hn::BitCast(D8(), w);
    const auto signed_a =
        hn::IfNegativeThenNegOrUndefIfZero(bytes, hn::BitCast(D8(), Repeat(a)));
    AddPairs(
        Pairs(hn::BitCast(DI(), hn::Abs(bytes)), hn::BitCast(DI(), signed_a)),
        sum);
  }
  static HWY_INLINE void AddNibbles(VI low, VI high, const std::byte* a,
                                    VI& sum) {
    AddPairs(hn::Add(Pairs(low, Repeat(a)), Pairs(high, Repeat(a + 4))), sum);
  }
};

#elif HWY_ARCH_ARM_A64 && HWY_TARGET_IS_NEON

struct DotQuads {
  static constexpr const char* kName = "sdot";
  static constexpr int kByteShift = 128;
  static bool IsAvailable() {
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  }

  static HWY_INLINE void AddBytes(VI w, const std::byte* a, VI& sum) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(w.raw), "w"(Repeat(a).raw));
  }
};

struct PlainQuads {
  static constexpr const char* kName = "pairs";
  static constexpr int kByteShift = 128;

  static HWY_INLINE void AddBytes(VI w, const std::byte* a, VI& sum) {
    const int8x16_t x = vreinterpretq_s8_s32(w.raw);
    const int8x16_t y = vreinterpretq_s8_s32(Repeat(a).raw);
    // Pairs fit in s16, since `a` is never -128.
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)),
                                       vmull_high_s8(x, y));
    sum.raw = vpadalq_s16(sum.raw, pairs);
  }
};

#else

struct PlainQuads {
  static constexpr const char* kName = "bytes";
  static constexpr int kByteShift = 0;
  static bool IsAvailable() { return true; }

  static HWY_INLINE void AddBytes(VI w, const std::byte* a, VI& sum) {
    for (int j = 0; j < 4; ++j) {
      const VI byte = hn::And(hn::ShiftRightSame(w, 8 * j), hn::Set(DI(), 255));
      sum = hn::MulAdd(byte, hn::Set(DI(), static_cast<int8_t>(a[j])), sum);
    }
  }
};
using DotQuads = PlainQuads;

#endif

}  // namespace thunkrt::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // THUNKRT_BACKENDS_HIGHWAY_QUANTIZED_QUADS_INL_H_
