// Kernels that convert elements, or bring them into and out of registers.

#include <cstring>

#include "backends/highway/tile/kernel_table.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/tile/movement_kernels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/highway/tile/map-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::tile::HWY_NAMESPACE {
namespace {

using enum ElementType;

constexpr int64_t BytesPerVector() { return kLanesOf<double> * sizeof(double); }

template <typename To, typename V>
using TagLike = hn::Rebind<To, hn::DFromV<V>>;

// Converts as C++ does, except that floats saturate and NaN gives 0.
template <typename To, typename V>
HWY_INLINE auto Cast(V x) {
  using From = hn::TFromV<V>;
  const TagLike<To, V> d;
  if constexpr (hwy::IsFloat<From>() && !hwy::IsFloat<To>()) {
    x = hn::IfThenZeroElse(hn::IsNaN(x), x);
  }
  if constexpr (sizeof(To) > sizeof(From)) {
    return hn::PromoteTo(d, x);
  } else if constexpr (sizeof(To) == sizeof(From)) {
    return hn::ConvertTo(d, x);
  } else if constexpr (hwy::IsFloat<From>()) {
    return hn::DemoteTo(d, x);
  } else {
    return hn::TruncateTo(d, x);
  }
}

template <typename From, typename To>
Kernel Casting() {
  return Map<To, From>([](auto x) HWY_ATTR { return Cast<To>(x); });
}

template <typename From>
Kernel CastingToFloat() {
  return Map<float, From>(
      [](auto x) HWY_ATTR { return Cast<float>(Cast<int32_t>(x)); });
}

// By hand, since the instructions for it flush denormals.
HWY_INLINE auto RoundToBfloat(Vec<float> x) {
  const Tag<uint32_t> d;
  const auto bits = hn::BitCast(d, x);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(d, 1));
  const auto rounded = hn::Add(hn::Add(bits, hn::Set(d, 0x7FFF)), odd);
  const auto quiet = hn::Or(bits, hn::Set(d, 0x400000));
  return Cast<uint16_t>(hn::ShiftRight<16>(
      hn::IfThenElse(hn::RebindMask(d, hn::IsNaN(x)), quiet, rounded)));
}

Kernel FindWidening(ElementType from, ElementType to) {
  if (from == kS8)
    return to == kF32 ? CastingToFloat<int8_t>() : Casting<int8_t, int32_t>();
  if (from == kU8)
    return to == kF32 ? CastingToFloat<uint8_t>() : Casting<uint8_t, int32_t>();
  if (from == kS16)
    return to == kF32 ? CastingToFloat<int16_t>() : Casting<int16_t, int32_t>();
  if (from == kU16)
    return to == kF32 ? CastingToFloat<uint16_t>()
                      : Casting<uint16_t, int32_t>();
  if (from == kPred) {
    return Map<int32_t, uint8_t>([](auto x) HWY_ATTR {
      const Tag<int32_t> d;
      return hn::VecFromMask(d, hn::Gt(Cast<int32_t>(x), hn::Zero(d)));
    });
  }
  if (from == kBF16) {
    return Map<uint32_t, uint16_t>(
        [](auto x) HWY_ATTR { return hn::ShiftLeft<16>(Cast<uint32_t>(x)); });
  }
#if !(HWY_TARGET & \
      (HWY_EMU128 | HWY_SCALAR))  // Its f16 has no infinity or NaN.
  if (from == kF16) {
    return Map<float, uint16_t>([](auto x) HWY_ATTR {
      return hn::PromoteTo(
          Tag<float>(), hn::BitCast(TagLike<hwy::float16_t, decltype(x)>(), x));
    });
  }
#endif
  return {};
}

template <typename To>
Kernel Saturating() {
  return Map<To, float>(
      [](Vec<float> x) HWY_ATTR {
        return hn::DemoteTo(TagLike<To, Vec<float>>(), Cast<int32_t>(x));
      },
      2);
}

Kernel FindNarrowing(ElementType from, ElementType to) {
  if (from == kF32 && to == kS8) return Saturating<int8_t>();
  if (from == kF32 && to == kU8) return Saturating<uint8_t>();
  if (IsByte(to)) return Casting<uint32_t, uint8_t>();
  if (to == kS16 || to == kU16) return Casting<uint32_t, uint16_t>();
  if (to == kPred) {
    return Map<uint8_t, uint32_t>([](Vec<uint32_t> x) HWY_ATTR {
      return Cast<uint8_t>(hn::ShiftRight<31>(x));
    });
  }
  if (to == kBF16) {
    return Map<uint16_t, float>(
        [](Vec<float> x) HWY_ATTR { return RoundToBfloat(x); }, 3);
  }
#if !(HWY_TARGET & (HWY_EMU128 | HWY_SCALAR))
  if (to == kF16) {
    return Map<uint16_t, float>([](Vec<float> x) HWY_ATTR {
      return hn::BitCast(TagLike<uint16_t, decltype(x)>(),
                         Cast<hwy::float16_t>(x));
    });
  }
#endif
  return {};
}

Kernel FindConversion(ElementType from, ElementType to) {
  if (ByteWidth(from) < 4) return FindWidening(from, to);
  if (ByteWidth(to) < 4) return FindNarrowing(from, to);
  if (IsInteger(from) && IsInteger(to)) {
    if (from == kS32) return Casting<int32_t, int64_t>();
    return from == kU32 ? Casting<uint32_t, uint64_t>()
                        : Casting<uint64_t, uint32_t>();
  }
  if (from == kS32)
    return to == kF32 ? Casting<int32_t, float>() : Casting<int32_t, double>();
  if (from == kU32)
    return to == kF32 ? Casting<uint32_t, float>()
                      : Casting<uint32_t, double>();
  if (from == kS64 && to == kF64) return Casting<int64_t, double>();
  if (from == kF32 && to == kS32) return Casting<float, int32_t>();
  if (from == kF32 && to == kU32) return Casting<float, uint32_t>();
  if (from == kF32 && to == kF64) return Casting<float, double>();
  if (from == kF64 && to == kS32) return Casting<double, int32_t>();
  if (from == kF64 && to == kS64) return Casting<double, int64_t>();
#if !(HWY_TARGET & \
      (HWY_EMU128 | HWY_SCALAR))  // It saturates where it should overflow.
  if (from == kF64 && to == kF32) return Casting<double, float>();
#endif
  return {};
}

// A c64 moves as a u64, but is aligned only as a float is.
template <typename T>
HWY_INLINE Vec<T> LoadSplat(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return hn::Set(Tag<T>(), value);
}

template <typename T>
void Splat(const Step& step, const Slot* slots, int64_t, int64_t count) {
  const std::byte* from = step.At(slots, 1);
  const int64_t stride = step.strides[1].column;
  T* to = step.At<T>(slots, 0);
  for (int64_t i = 0; i < count; ++i) {
    hn::StoreU(LoadSplat<T>(from + i * stride), Tag<T>(),
               to + i * (BytesPerVector() / sizeof(T)));
  }
}

// The argument's slot and strides count indices, not bytes.
template <typename T>
void Iota(const Step& step, const Slot* slots, int64_t rows, int64_t columns) {
  const Tag<T> d;
  const Strides strides = step.strides[1];
  const auto ramp =
      hn::Mul(hn::Iota(d, 0), hn::Set(d, static_cast<T>(strides.column)));
  const auto advance = hn::Set(d, static_cast<T>(strides.column * kLanesOf<T>));
  for (int64_t row = 0; row < rows; ++row) {
    auto indices =
        hn::Add(ramp, hn::Set(d, static_cast<T>(slots[step.places[1].slot] +
                                                row * strides.row)));
    T* to = step.At<T>(slots, 0, row);
    for (int64_t i = 0; i < columns; i += kLanesOf<T>) {
      hn::StoreU(indices, d, to + i);
      indices = hn::Add(indices, advance);
    }
  }
}

// The register's side of a partial vector is moved whole, so that the processor
// can forward it from store to load. Spare lanes repeat an element, since zeros
// would send a logarithm down its slow path.
template <typename T>
HWY_INLINE Vec<T> LoadPart(const T* from, int64_t count) {
  const auto* first = reinterpret_cast<const std::byte*>(from);
  return hn::LoadNOr(LoadSplat<T>(first), Tag<T>(), from, count);
}

template <typename T>
void LoadLink(const Step* step, const Slot* slots, int64_t columns, Handed) {
  const Vec<T> vector = LoadPart(step->At<T>(slots, 1), columns);
  hn::StoreU(vector, Tag<T>(), step->At<T>(slots, 0));
  NextLink(step, slots, columns, hn::BitCast(Tag<uint32_t>(), vector));
}

template <typename T, bool kIsHandedOver>
void StoreLink(const Step* step, const Slot* slots, int64_t columns,
               Handed handed) {
  const Tag<T> d;
  const Vec<T> vector = kIsHandedOver ? hn::BitCast(d, handed)
                                      : hn::LoadU(d, step->At<T>(slots, 1));
  hn::StoreN(vector, d, step->At<T>(slots, 0),
             step->extent == kUniform ? 1 : columns);
  NextLink(step, slots, columns, handed);
}

template <typename T>
void SplatLink(const Step* step, const Slot* slots, int64_t columns, Handed) {
  const Vec<T> vector = LoadSplat<T>(step->At(slots, 1));
  hn::StoreU(vector, Tag<T>(), step->At<T>(slots, 0));
  NextLink(step, slots, columns, hn::BitCast(Tag<uint32_t>(), vector));
}

template <typename T, bool kLoads>
void MoveRows(const Step& step, const Slot* slots, int64_t rows,
              int64_t columns) {
  const Tag<T> d;
  for (int64_t row = 0; row < rows; ++row) {
    const T* from = step.At<T>(slots, 1, row);
    T* to = step.At<T>(slots, 0, row);
    int64_t i = 0;
    for (; i + kLanesOf<T> <= columns; i += kLanesOf<T>) {
      hn::StoreU(hn::LoadU(d, from + i), d, to + i);
    }
    if (i == columns) continue;
    if constexpr (kLoads) {
      hn::StoreU(LoadPart(from + i, columns - i), d, to + i);
    } else {
      hn::StoreN(hn::LoadU(d, from + i), d, to + i, columns - i);
    }
  }
}

template <typename T, bool kLoads>
Kernel Moving() {
  Kernel kernel{MoveRows<T, kLoads>, kLanesOf<T>};
  if constexpr (kUnroll > 1) {
    static const ChainForms kLoad = {{AsChainFunction(LoadLink<T>)}, true};
    static const ChainForms kStore = {{AsChainFunction(StoreLink<T, false>),
                                       AsChainFunction(StoreLink<T, true>)}};
    kernel.chained = kLoads ? &kLoad : &kStore;
  }
  return kernel;
}

template <typename T>
Kernel Splatting() {
  Kernel kernel{Splat<T>};
  if constexpr (kUnroll > 1) {
    static const ChainForms kForms = {{AsChainFunction(SplatLink<T>)}, true};
    kernel.chained = &kForms;
  }
  return kernel;
}

void RunChain(const Step& step, const Slot* slots, int64_t, int64_t columns) {
  RunLink(static_cast<const Step*>(step.detail), slots, columns,
          hn::Zero(Tag<uint32_t>()));
}

Kernel FindChainHead() { return {RunChain}; }

void EndLink(const Step*, const Slot*, int64_t, Handed) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // Compilers leave this out of a function that takes a vector, and the SSE
  // code that follows would be slow without it.
  _mm256_zeroupper();
#endif
}

ChainFunction FindChainEnd() { return AsChainFunction(EndLink); }

Kernel FindMove(int64_t bytes, bool loads) {
  if (bytes == 4)
    return loads ? Moving<uint32_t, true>() : Moving<uint32_t, false>();
  if (bytes == 8)
    return loads ? Moving<uint64_t, true>() : Moving<uint64_t, false>();
  return {};
}

Kernel FindSplat(int64_t bytes) {
  return bytes == 4 ? Splatting<uint32_t>() : Splatting<uint64_t>();
}

Kernel FindIota(int64_t bytes) {
  if (bytes == 4) return {Iota<uint32_t>, kLanesOf<uint32_t>};
  return {Iota<uint64_t>, kLanesOf<uint64_t>};
}

}  // namespace
}  // namespace thunkrt::tile::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::tile {

HWY_EXPORT(BytesPerVector);
HWY_EXPORT(FindChainEnd);
HWY_EXPORT(FindChainHead);
HWY_EXPORT(FindConversion);
HWY_EXPORT(FindIota);
HWY_EXPORT(FindMove);
HWY_EXPORT(FindSplat);

int64_t VectorBytes() { return HWY_DYNAMIC_DISPATCH(BytesPerVector)(); }

Kernel FindConversionKernel(ElementType from, ElementType to) {
  return HWY_DYNAMIC_DISPATCH(FindConversion)(from, to);
}

Kernel ChainHeadKernel() { return HWY_DYNAMIC_DISPATCH(FindChainHead)(); }

ChainFunction ChainEnd() { return HWY_DYNAMIC_DISPATCH(FindChainEnd)(); }

Kernel FindSplatKernel(int64_t element_bytes) {
  return HWY_DYNAMIC_DISPATCH(FindSplat)(element_bytes);
}

Kernel FindIotaKernel(int64_t element_bytes) {
  return HWY_DYNAMIC_DISPATCH(FindIota)(element_bytes);
}

Kernel FindLoadKernel(int64_t element_bytes) {
  return HWY_DYNAMIC_DISPATCH(FindMove)(element_bytes, /*loads=*/true);
}

Kernel FindStoreKernel(int64_t element_bytes) {
  return HWY_DYNAMIC_DISPATCH(FindMove)(element_bytes, /*loads=*/false);
}

}  // namespace thunkrt::tile
#endif
