// How each type of packed panel is read and multiplied. A format has:
//   Lhs, Sum            the types of a step of the left operand and of a lane
//   kStepBytes          the size of a packed step
//   kColumnBytes        the size of one column's sum
//   kUnrolled           whether its loop is short enough to be worth unrolling
//   Load(step)          a step, widened to two vectors
//   Accumulate(...)     adds its product with one row's element
//   Order(first, second)  puts a row's finished sums in column order

#if defined(THUNKRT_BACKENDS_HIGHWAY_GEMM_FORMATS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef THUNKRT_BACKENDS_HIGHWAY_GEMM_FORMATS_INL_H_
#undef THUNKRT_BACKENDS_HIGHWAY_GEMM_FORMATS_INL_H_
#else
#define THUNKRT_BACKENDS_HIGHWAY_GEMM_FORMATS_INL_H_
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>

#include "backends/highway/gemm/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::gemm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// It has twice the registers of AVX2, and masks that cost nothing.
inline constexpr bool kIsAvx512 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

template <typename T>
HWY_INLINE const T* As(const std::byte* data) {
  return reinterpret_cast<const T*>(data);
}

// These two update a sum in its own register. Left free, GCC
// reorders the steps of an unrolled loop until their products no longer fit in
// the registers, and then moves the sums about.
template <class V>
HWY_INLINE void AddInPlace(V& sum, V term) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  static_assert(std::is_same_v<hn::TFromV<V>, int32_t>);
  asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(term.raw));
#else
  sum = hn::Add(sum, term);
#endif
}
template <class V>
HWY_INLINE void MulAddInPlace(V& sum, V a, V b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if constexpr (std::is_same_v<hn::TFromV<V>, float>) {
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "vm"(b.raw));
  } else if constexpr (std::is_same_v<hn::TFromV<V>, double>) {
    asm("vfmadd231pd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "vm"(b.raw));
  } else {
    sum = hn::MulAdd(a, b, sum);
  }
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// Hides where an index or a pointer comes from, so that the compiler addresses
// arrays as written, rather than with more pointers or more additions.
template <typename T>
HWY_INLINE void KeepInRegister(T& value) {
  asm("" : "+r"(value));
}

// These keep a NaN sum, as x86's minimum does for its second operand. The bound
// is neither NaN nor -0.
template <class V>
HWY_INLINE V AtLeast(V sum, V bound) {
  return hn::IfThenElse(hn::Le(sum, bound), bound, sum);
}
template <class V>
HWY_INLINE V AtMost(V sum, V bound) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)
    return hn::Min(bound, sum);
  return hn::IfThenElse(hn::Gt(sum, bound), bound, sum);
}

// The right operand has the type of the sums.
template <typename T>
struct Plain {
  using Lhs = T;
  using Sum = T;
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  struct PanelRow {
    V first, second;
  };
  static constexpr int kLanes = hn::MaxLanes(D());
  static constexpr int kStepBytes = 2 * kLanes * sizeof(T);
  static constexpr int kColumnBytes = sizeof(T);
  static constexpr bool kUnrolled = true;

  HWY_INLINE PanelRow Load(const std::byte* step) const {
    return {hn::LoadU(D(), As<T>(step)), hn::LoadU(D(), As<T>(step) + kLanes)};
  }
  static HWY_INLINE void Accumulate(const std::byte* lhs, const PanelRow& step,
                                    V& first, V& second) {
    const V element = hn::Set(D(), *As<T>(lhs));
    MulAddInPlace(first, element, step.first);
    MulAddInPlace(second, element, step.second);
  }
  static HWY_INLINE void Order(V&, V&) {}
};

// The right operand is a narrower T, which is widened to f32.
template <typename T>
struct Widened : Plain<float> {
  static constexpr int kStepBytes = 2 * kLanes * sizeof(T);

  static HWY_INLINE V Widen(const T* elements) {
    return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<T, D>(), elements));
  }
  HWY_INLINE PanelRow Load(const std::byte* step) const {
    return {Widen(As<T>(step)), Widen(As<T>(step) + kLanes)};
  }
};

#if HWY_TARGET != HWY_SCALAR

// Sums the even and the odd columns apart, since each widens in one operation.
struct BFloat16 : Plain<float> {
  static constexpr int kStepBytes = 2 * kLanes * sizeof(hwy::bfloat16_t);

  HWY_INLINE PanelRow Load(const std::byte* step) const {
    const hn::Repartition<hwy::bfloat16_t, D> narrow;
    const auto both = hn::LoadU(narrow, As<hwy::bfloat16_t>(step));
    return {hn::PromoteEvenTo(D(), both), hn::PromoteOddTo(D(), both)};
  }
  static HWY_INLINE void Order(V& first, V& second) {
    const V even = first;
    first = hn::InterleaveWholeLower(D(), even, second);
    second = hn::InterleaveWholeUpper(D(), even, second);
  }
};

// Real and imaginary parts alternate, in the sums too.
template <typename T>
struct Complex : Plain<T> {
  using Lhs = T[2];
  static constexpr int kColumnBytes = 2 * sizeof(T);
  using D = typename Plain<T>::D;
  using V = typename Plain<T>::V;
  using Parts = typename Plain<T>::PanelRow;
  struct PanelRow {
    Parts value, times_i;
  };
  static constexpr bool kUnrolled = false;

  static HWY_INLINE V TimesI(V value) {
    const V swapped = hn::Reverse2(D(), value);
    return hn::OddEven(swapped, hn::Neg(swapped));
  }
  HWY_INLINE PanelRow Load(const std::byte* step) const {
    const Parts value = Plain<T>::Load(step);
    return {value, {TimesI(value.first), TimesI(value.second)}};
  }
  static HWY_INLINE void Accumulate(const std::byte* lhs, const PanelRow& step,
                                    V& first, V& second) {
    Plain<T>::Accumulate(lhs, step.value, first, second);
    Plain<T>::Accumulate(lhs + sizeof(T), step.times_i, first, second);
  }
};

#else  // The same two for vectors of one lane, which cannot be shuffled.

using BFloat16 = Widened<hwy::bfloat16_t>;

template <typename T>
struct Complex : Plain<T> {
  using Lhs = T[2];
  static constexpr int kColumnBytes = 2 * sizeof(T);
  using V = typename Plain<T>::V;
  using PanelRow = typename Plain<T>::PanelRow;

  static void Accumulate(const std::byte* lhs, const PanelRow& step, V& first,
                         V& second) {
    Plain<T>::Accumulate(lhs, step, first, second);
    Plain<T>::Accumulate(lhs + sizeof(T), {hn::Neg(step.second), step.first},
                         first, second);
  }
};

#endif

}  // namespace thunkrt::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // THUNKRT_BACKENDS_HIGHWAY_GEMM_FORMATS_INL_H_
