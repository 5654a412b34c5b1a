// Turns a function of vectors into a kernel. Compiled once for each target.

#if defined(THUNKRT_BACKENDS_HIGHWAY_TILE_MAP_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef THUNKRT_BACKENDS_HIGHWAY_TILE_MAP_INL_H_
#undef THUNKRT_BACKENDS_HIGHWAY_TILE_MAP_INL_H_
#else
#define THUNKRT_BACKENDS_HIGHWAY_TILE_MAP_INL_H_
#endif

#include <algorithm>
#include <type_traits>
#include <utility>

#include "backends/highway/tile/kernel_table.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::tile::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vec = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr int64_t kLanesOf = hn::MaxLanes(Tag<T>());

// Vectors that a loop works on at once, to hide latency and its own overhead.
// The fallback would only take longer to compile.
inline constexpr int kUnroll = HWY_TARGET & (HWY_EMU128 | HWY_SCALAR) ? 1 : 4;

// From this length on, a row pays for a call of its own.
inline constexpr int64_t kLongRowVectors = 8;

// What one link of a chain hands to the next.
using Handed = Vec<uint32_t>;
using LinkFunction = void (*)(const Step*, const Slot*, int64_t columns,
                              Handed);

inline ChainFunction AsChainFunction(LinkFunction link) {
  return reinterpret_cast<ChainFunction>(link);
}

HWY_INLINE void RunLink(const Step* step, const Slot* slots, int64_t columns,
                        Handed handed) {
  reinterpret_cast<LinkFunction>(reinterpret_cast<ChainFunction>(step->run))(
      step, slots, columns, handed);
}
HWY_INLINE void NextLink(const Step* step, const Slot* slots, int64_t columns,
                         Handed handed) {
  RunLink(step + 1, slots, columns, handed);
}

template <int64_t kLanes, typename Function, typename Positions, typename Out,
          typename... In>
struct Mapper;

template <int64_t kLanes, typename Function, size_t... kIndex, typename Out,
          typename... In>
struct Mapper<kLanes, Function, std::index_sequence<kIndex...>, Out, In...> {
  template <typename T>
  using D = hn::CappedTag<T, kLanes>;

  template <typename T>
  static HWY_INLINE hn::Vec<D<T>> Load(const std::byte* data) {
    return hn::LoadU(D<T>(), reinterpret_cast<const T*>(data));
  }

  // A function may leave unusual arguments, which its IsUnusual finds, to a
  // scalar function Exactly.
  static constexpr bool kHasExceptions = requires { &Function::Exactly; };

  HWY_NOINLINE static void StoreWithExceptions(
      Out* out, std::conditional_t<true, const std::byte*, In>... in) {
    const auto unusual = Function::IsUnusual(Load<In>(in)...);
    Out results[kLanes];
    Out flags[kLanes];
    hn::StoreU(Function()(Load<In>(in)...), D<Out>(), results);
    hn::StoreU(hn::IfThenElseZero(unusual, hn::Set(D<Out>(), 1)), D<Out>(),
               flags);
    for (int64_t i = 0; i < kLanes; ++i) {
      out[i] = flags[i] == 0
                   ? results[i]
                   : Function::Exactly(reinterpret_cast<const In*>(in)[i]...);
    }
  }

  // Computes `kCount` vectors before it stores any, so that they may overlap.
  template <int kCount>
  static HWY_INLINE void Compute(const std::byte* const* in,
                                 const int64_t* pitch, Out* out) {
    if constexpr (kHasExceptions) {
      auto unusual = Function::IsUnusual(Load<In>(in[kIndex])...);
      HWY_UNROLL(4)
      for (int i = 1; i < kCount; ++i) {
        unusual = hn::Or(
            unusual,
            Function::IsUnusual(Load<In>(in[kIndex] + i * pitch[kIndex])...));
      }
      if (HWY_UNLIKELY(!hn::AllFalse(D<Out>(), unusual))) {
        for (int i = 0; i < kCount; ++i)
          StoreWithExceptions(out + i * kLanes,
                              in[kIndex] + i * pitch[kIndex]...);
        return;
      }
    }
    hn::Vec<D<Out>> results[kCount];
    HWY_UNROLL(4)
    for (int i = 0; i < kCount; ++i) {
      results[i] = Function()(Load<In>(in[kIndex] + i * pitch[kIndex])...);
    }
    HWY_UNROLL(4)
    for (int i = 0; i < kCount; ++i) {
      hn::StoreU(results[i], D<Out>(), out + i * kLanes);
    }
  }

  template <int kCount>
  static HWY_INLINE void Advance(const std::byte** in, const int64_t* pitch,
                                 Out*& out) {
    Compute<kCount>(in, pitch, out);
    ((in[kIndex] += kCount * pitch[kIndex]), ...);
    out += kCount * kLanes;
  }

  // Does only the last of `rows`, so that Run can call it for each.
  HWY_FLATTEN HWY_NOINLINE static void RunOneRow(const Step& step,
                                                 const Slot* slots,
                                                 int64_t rows,
                                                 int64_t columns) {
    const int64_t pitch[] = {step.strides[kIndex + 1].column * kLanes...};
    const std::byte* in[] = {step.At(slots, kIndex + 1, rows - 1)...};
    Out* out = step.At<Out>(slots, 0, rows - 1);
    size_t vectors = static_cast<size_t>(columns + kLanes - 1) / kLanes;
    HWY_UNROLL(1)
    for (; vectors % kUnroll != 0; --vectors) Advance<1>(in, pitch, out);
    for (const Out* end = out + vectors * kLanes; out != end;)
      Advance<kUnroll>(in, pitch, out);
  }

  HWY_FLATTEN static void Run(const Step& step, const Slot* slots, int64_t rows,
                              int64_t columns) {
    if (kUnroll == 1 || columns >= kLongRowVectors * kLanes) {
      for (int64_t row = 1; row <= rows; ++row)
        RunOneRow(step, slots, row, columns);
      return;
    }
    // Short rows are walked down their columns.
    const int64_t pitch[] = {step.strides[kIndex + 1].row...};
    const int64_t out_pitch = step.strides[0].row / int64_t{sizeof(Out)};
    for (int64_t column = 0; column < columns; column += kLanes) {
      const std::byte* in[] = {step.At(slots, kIndex + 1, 0, column)...};
      Out* out = step.At<Out>(slots, 0) + column;
      HWY_UNROLL(1)
      for (int64_t left = rows; left > 0; --left, out += out_pitch) {
        Compute<1>(in, pitch, out);
        ((in[kIndex] += pitch[kIndex]), ...);
      }
    }
  }

  // Only whole vectors are handed over.
  static constexpr bool kHandsOver =
      ((kLanes == kLanesOf<Out>) && ... && (kLanes == kLanesOf<In>));

  template <typename T, bool kIsHandedOver>
  static HWY_INLINE hn::Vec<D<T>> Fetch(const Step* step, const Slot* slots,
                                        int position, Handed handed) {
    if constexpr (kIsHandedOver) {
      return hn::BitCast(D<T>(), handed);
    } else {
      return Load<T>(step->At(slots, position));
    }
  }

  HWY_NOINLINE static void UnusualLink(const Step* step, const Slot* slots,
                                       int64_t columns, Handed handed) {
    if constexpr (kHasExceptions)
      StoreWithExceptions(step->At<Out>(slots, 0),
                          step->At(slots, kIndex + 1)...);
    if constexpr (kHandsOver)
      handed = hn::BitCast(Tag<uint32_t>(), Load<Out>(step->At(slots, 0)));
    NextLink(step, slots, columns, handed);
  }

  template <size_t kHanded>
  HWY_FLATTEN static void Link(const Step* step, const Slot* slots,
                               int64_t columns, Handed handed) {
    if constexpr (kHasExceptions) {
      if (HWY_UNLIKELY(!hn::AllFalse(
              D<Out>(), Function::IsUnusual(Fetch<In, kIndex + 1 == kHanded>(
                            step, slots, kIndex + 1, handed)...)))) {
        return UnusualLink(step, slots, columns, handed);
      }
    }
    const auto result = Function()(
        Fetch<In, kIndex + 1 == kHanded>(step, slots, kIndex + 1, handed)...);
    hn::StoreU(result, D<Out>(), step->At<Out>(slots, 0));
    if constexpr (kHandsOver) handed = hn::BitCast(Tag<uint32_t>(), result);
    NextLink(step, slots, columns, handed);
  }

  static const ChainForms* Chained() {
    if constexpr (kUnroll == 1) {
      return nullptr;
    } else {
      static const ChainForms kForms = {
          {AsChainFunction(Link<0>),
           AsChainFunction(Link < kHandsOver ? kIndex + 1 : 0 >)...},
          kHandsOver};
      return &kForms;
    }
  }
};

// The kernel for a function from vectors of `In` to a vector of `Out`.
template <int64_t kLanes, typename Out, typename... In, typename Function>
Kernel MapLanes(Function, float cycles) {
  using Loops =
      Mapper<kLanes, Function, std::index_sequence_for<In...>, Out, In...>;
  return {Loops::Run, kLanes, cycles, Loops::RunOneRow, Loops::Chained()};
}

// The same with as many lanes as the widest type has.
template <typename Out, typename... In, typename Function>
Kernel Map(Function function, float cycles = 1) {
  return MapLanes<std::min({kLanesOf<Out>, kLanesOf<In>...}), Out, In...>(
      function, cycles);
}

// The same where the result and all arguments are vectors of `T`.
template <typename T, typename Function>
Kernel Lanewise(Function function, float cycles = 1) {
  using V = Vec<T>;
  if constexpr (std::is_invocable_v<Function, V>) {
    return Map<T, T>(function, cycles);
  } else if constexpr (std::is_invocable_v<Function, V, V>) {
    return Map<T, T, T>(function, cycles);
  } else if constexpr (std::is_invocable_v<Function, V, V, V>) {
    return Map<T, T, T, T>(function, cycles);
  } else {
    return Map<T, T, T, T, T>(function, cycles);
  }
}

// IEEE 754's maximum and minimum: NaN wins, and +0 is above -0.
template <typename V>
HWY_INLINE V Maximum(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    const V larger = hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
    return hn::IfThenElse(hn::Eq(a, b), hn::And(a, b), larger);
  } else {
    return hn::Max(a, b);
  }
}
template <typename V>
HWY_INLINE V Minimum(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    const V smaller = hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
    return hn::IfThenElse(hn::Eq(a, b), hn::Or(a, b), smaller);
  } else {
    return hn::Min(a, b);
  }
}

// The same for a `bound` that is neither NaN nor the zero that would lose.
template <typename V>
HWY_INLINE V AtLeast(V x, V bound) {
  return hn::IfThenElse(hn::Le(x, bound), bound, x);
}
template <typename V>
HWY_INLINE V AtMost(V x, V bound) {
  return hn::IfThenElse(hn::Ge(x, bound), bound, x);
}

}  // namespace thunkrt::tile::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
