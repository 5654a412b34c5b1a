// The formats of panels of 8-bit integers, as formats-inl.h describes them. A
// step interleaves several rows, since an instruction multiplies and adds
// neighbouring lanes.

#if defined(THUNKRT_BACKENDS_HIGHWAY_GEMM_BYTE_FORMATS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef THUNKRT_BACKENDS_HIGHWAY_GEMM_BYTE_FORMATS_INL_H_
#undef THUNKRT_BACKENDS_HIGHWAY_GEMM_BYTE_FORMATS_INL_H_
#else
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_BYTE_FORMATS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstring>

#include "backends/highway/gemm/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

struct ByteFormat : Plain<int32_t> {
  using Words = hn::Repartition<int16_t, D>;
  using Bytes = hn::Repartition<int8_t, D>;
  using UnsignedBytes = hn::Repartition<uint8_t, D>;

  // The four bytes at `data`, over and over.
  template <class Tag>
  static HWY_INLINE hn::Vec<Tag> Repeat(Tag tag, const std::byte* data) {
    float bits = 0;  // GCC addresses a float's broadcast in fewer instructions.
    std::memcpy(&bits, data, sizeof(bits));
    return hn::BitCast(tag, hn::Set(hn::RebindToFloat<D>(), bits));
  }
  static HWY_INLINE hn::Vec<Bytes> LoadBytes(const std::byte* step, int i) {
    return hn::LoadU(Bytes(), As<int8_t>(step) + i * 4 * kLanes);
  }
  static HWY_INLINE void AddProducts(hn::Vec<Words> a, hn::Vec<Words> b,
                                     V& sum) {
    AddInPlace(sum, hn::WidenMulPairwiseAdd(D(), a, b));
  }
  static HWY_INLINE void AddNeighbours(hn::Vec<Words> words, V& sum) {
#if HWY_TARGET == HWY_AVX2  // No register is free for the ones.
    constexpr int64_t kFourOnes = 0x0001'0001'0001'0001;
    static constexpr decltype(words.raw) kOnes = {kFourOnes, kFourOnes,
                                                  kFourOnes, kFourOnes};
    asm("vpmaddwd %1, %0, %0" : "+x"(words.raw) : "m"(kOnes));
    AddInPlace(sum, hn::BitCast(D(), words));
#else
    AddProducts(words, hn::Set(Words(), 1), sum);
#endif
  }
};

// Pairs of s16 times pairs of T, which cannot saturate.
template <typename T>
struct Pairs : ByteFormat {
  struct PanelRow {
    hn::Vec<Words> first, second;
  };
  static constexpr int kStepBytes = 4 * kLanes * sizeof(T);

  static HWY_INLINE hn::Vec<Words> Widen(const T* elements) {
    const auto loaded = hn::LoadU(hn::Rebind<T, Words>(), elements);
    if constexpr (sizeof(T) == 1) {
      return hn::PromoteTo(Words(), loaded);
    } else {
      return loaded;
    }
  }
  HWY_INLINE PanelRow Load(const std::byte* step) const {
    return {Widen(As<T>(step)), Widen(As<T>(step) + 2 * kLanes)};
  }
  static HWY_INLINE void Accumulate(const std::byte* lhs, const PanelRow& step,
                                    V& first, V& second) {
    const auto pair = Repeat(Words(), lhs);
    AddProducts(pair, step.first, first);
    AddProducts(pair, step.second, second);
  }
};

// Four u8 times four s8, with each two products added in 16 bits.
struct Quads : ByteFormat {
  struct PanelRow {
    hn::Vec<Bytes> first, second;
  };
  static constexpr bool kUnrolled = false;

  HWY_INLINE PanelRow Load(const std::byte* step) const {
    return {LoadBytes(step, 0), LoadBytes(step, 1)};
  }
  static HWY_INLINE void Accumulate(const std::byte* lhs, const PanelRow& step,
                                    V& first, V& second) {
    const auto quad = Repeat(UnsignedBytes(), lhs);
    AddNeighbours(hn::SatWidenMulPairwiseAdd(Words(), quad, step.first), first);
    AddNeighbours(hn::SatWidenMulPairwiseAdd(Words(), quad, step.second),
                  second);
  }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
// The same panels, in one instruction that cannot saturate. It is spelt in
// assembly, since a Highway target that has it would compile every kernel
// again.
struct VnniQuads : Quads {
  static constexpr bool kUnrolled = true;

  static HWY_INLINE void AddQuads(hn::Vec<UnsignedBytes> a, hn::Vec<Bytes> b,
                                  V& sum) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
  }
  static HWY_INLINE void Accumulate(const std::byte* lhs, const PanelRow& step,
                                    V& first, V& second) {
    const auto quad = Repeat(UnsignedBytes(), lhs);
    AddQuads(quad, step.first, first);
    AddQuads(quad, step.second, second);
  }
};

// Flipping the sign bit of an s8 gives the u8 that is kSignedQuadOffset more.
struct SignedVnniQuads : VnniQuads {
  static constexpr bool kUnrolled = false;

  static HWY_INLINE void Accumulate(const std::byte* lhs, const PanelRow& step,
                                    V& first, V& second) {
    const auto quad = hn::Xor(Repeat(UnsignedBytes(), lhs),
                              hn::Set(UnsignedBytes(), kSignedQuadOffset));
    AddQuads(quad, step.first, first);
    AddQuads(quad, step.second, second);
  }
};
#endif

// The same panels, with the even and the odd bytes widened apart.
struct WidenedQuads : ByteFormat {
  struct PanelRow {
    hn::Vec<Words> even[2], odd[2];
  };
  static constexpr bool kUnrolled = false;

  HWY_INLINE PanelRow Load(const std::byte* step) const {
    const hn::Vec<Bytes> first = LoadBytes(step, 0);
    const hn::Vec<Bytes> second = LoadBytes(step, 1);
    return {
        {hn::PromoteEvenTo(Words(), first), hn::PromoteEvenTo(Words(), second)},
        {hn::PromoteOddTo(Words(), first), hn::PromoteOddTo(Words(), second)}};
  }
  static HWY_INLINE void Accumulate(const std::byte* lhs, const PanelRow& step,
                                    V& first, V& second) {
    const auto quad = Repeat(UnsignedBytes(), lhs);
    const auto even = hn::PromoteEvenTo(Words(), quad);
    AddProducts(even, step.even[0], first);
    AddProducts(even, step.even[1], second);
    const auto odd = hn::PromoteOddTo(Words(), quad);
    AddProducts(odd, step.odd[0], first);
    AddProducts(odd, step.odd[1], second);
  }
};

#else  // The same for vectors of one lane, which cannot be reinterpreted.

template <typename Left, typename T>
struct Interleaved : Plain<uint32_t> {
  using PanelRow = const T*;
  static constexpr int kDepth = sizeof(Lhs) / sizeof(Left);
  static constexpr int kStepBytes = 2 * kDepth * sizeof(T);

  PanelRow Load(const std::byte* step) const { return As<T>(step); }
  static void Accumulate(const std::byte* lhs, PanelRow step, V& first,
                         V& second) {
    for (int k = 0; k < kDepth; ++k) {
      first = hn::Add(first, hn::Set(D(), As<Left>(lhs)[k] * step[k]));
      second =
          hn::Add(second, hn::Set(D(), As<Left>(lhs)[k] * step[kDepth + k]));
    }
  }
};
template <typename T>
using Pairs = Interleaved<int16_t, T>;
using Quads = Interleaved<uint8_t, int8_t>;
using WidenedQuads = Quads;

#endif

}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_BYTE_FORMATS_INL_H_
