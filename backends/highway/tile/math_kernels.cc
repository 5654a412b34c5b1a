// Kernels for elementary functions, and for the parts of complex numbers.

#include <cmath>

#include "backends/highway/tile/kernel_table.h"
#include "base/as_read.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/tile/math_kernels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/highway/tile/map-inl.h"
#include "backends/highway/tile/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::tile::HWY_NAMESPACE {
namespace {

#if HWY_NATIVE_FMA

using enum ScalarOp;

template <typename T>
struct Logarithm {
  using M = Math<Tag<T>>;
  Vec<T> operator()(Vec<T> x) const { return M::Log(x); }
  static auto IsUnusual(Vec<T> x) { return M::IsNotPositiveAndNormal(x); }
  static T Exactly(T x) { return std::log(AsRead(x)); }
};

template <typename T>
struct LogarithmOfOnePlus {
  using M = Math<Tag<T>>;
  Vec<T> operator()(Vec<T> x) const { return M::Log1p(x); }
  static auto IsUnusual(Vec<T> x) {
    return Logarithm<T>::IsUnusual(hn::Add(x, hn::Set(Tag<T>(), 1)));
  }
  static T Exactly(T x) { return std::log1p(x); }
};

template <typename T, ScalarOp kOp>
struct Trigonometric {
  using M = Math<Tag<T>>;
  Vec<T> operator()(Vec<T> x) const {
    return kOp == kSin ? M::Sin(x) : kOp == kCos ? M::Cos(x) : M::Tan(x);
  }
  static auto IsUnusual(Vec<T> x) { return M::IsLargeAngle(x); }
  static T Exactly(T x) {
    return kOp == kSin ? std::sin(x) : kOp == kCos ? std::cos(x) : std::tan(x);
  }
};

// In f64, because the exponential magnifies the logarithm's error.
struct Power {
  using D = hn::Rebind<float, Tag<double>>;
  using V = hn::Vec<D>;
  V operator()(V x, V y) const {
    using M = Math<Tag<double>>;
    const Tag<double> wide;
    return hn::DemoteTo(D(), M::Exp(hn::Mul(hn::PromoteTo(wide, y),
                                            M::Log(hn::PromoteTo(wide, x)))));
  }
  static auto IsUnusual(V x, V y) {
    return hn::Or(Math<D>::IsNotPositiveAndNormal(x), hn::Not(hn::IsFinite(y)));
  }
  static float Exactly(float x, float y) {
    return std::pow(AsRead(x), AsRead(y));
  }
};

template <typename T>
Kernel FindFor(Opcode op) {
  using V = Vec<T>;
  using M = Math<Tag<T>>;
  constexpr float kCycles = 4 + sizeof(T);
  if (op == kExp)
    return Map<T, T>([](V x) HWY_ATTR { return M::Exp(x); }, kCycles);
  if (op == kExpm1)
    return Map<T, T>([](V x) HWY_ATTR { return M::Expm1(x); }, kCycles);
  if (op == kTanh)
    return Map<T, T>([](V x) HWY_ATTR { return M::Tanh(x); }, kCycles);
  if (op == kLogistic)
    return Map<T, T>([](V x) HWY_ATTR { return M::Logistic(x); }, kCycles);
  if (op == kLog) return Map<T, T>(Logarithm<T>(), kCycles);
  if (op == kLog1p) return Map<T, T>(LogarithmOfOnePlus<T>(), kCycles);
  if (op == kSin) return Map<T, T>(Trigonometric<T, kSin>(), kCycles);
  if (op == kCos) return Map<T, T>(Trigonometric<T, kCos>(), kCycles);
  if constexpr (sizeof(T) == sizeof(float)) {
    if (op == kTan) return Map<T, T>(Trigonometric<T, kTan>(), kCycles);
    if (op == kErf)
      return Map<T, T>([](V x) HWY_ATTR { return M::Erf(x); }, kCycles);
    if (op == kPower)
      return MapLanes<kLanesOf<double>, T, T, T>(Power(), 3 * kCycles);
    if (op == MachineOp::kExpOfProduct)
      return Map<T, T, T>(
          [](V a, V b) HWY_ATTR { return M::Exp(hn::Mul(a, b)); }, kCycles);
    if (op == MachineOp::kErfOfProduct)
      return Map<T, T, T>(
          [](V a, V b) HWY_ATTR { return M::Erf(hn::Mul(a, b)); }, kCycles);
    if (op == MachineOp::kErfOfQuotient)
      return Map<T, T, T>(
          [](V a, V b) HWY_ATTR { return M::Erf(hn::Div(a, b)); }, kCycles);
    if (op == MachineOp::kLogisticMul)
      return Map<T, T, T>([](V a, V b)
                              HWY_ATTR { return hn::Mul(M::Logistic(a), b); },
                          kCycles);
    if (op == MachineOp::kExpOfDifference) {
      return Map<T, T, T>(
          [](V a, V b) HWY_ATTR { return M::Exp(hn::Sub(a, b)); }, kCycles);
    }
  }
  return {};
}

// Splits and joins c64 numbers as the halves of 64-bit lanes.
Kernel FindComplexMove(Opcode op) {
  using Whole = Vec<uint64_t>;
  using Halves = hn::Rebind<uint32_t, Tag<uint64_t>>;
  using Half = hn::Vec<Halves>;
  if (op == kReal) {
    return Map<uint32_t, uint64_t>(
        [](Whole z) HWY_ATTR { return hn::TruncateTo(Halves(), z); });
  }
  if (op == kImag) {
    return Map<uint32_t, uint64_t>([](Whole z) HWY_ATTR {
      return hn::TruncateTo(Halves(), hn::ShiftRight<32>(z));
    });
  }
  if (op != kComplex) return {};
  return Map<uint64_t, uint32_t, uint32_t>([](Half real, Half imag) HWY_ATTR {
    const Tag<uint64_t> d;
    return hn::Or(hn::PromoteTo(d, real),
                  hn::ShiftLeft<32>(hn::PromoteTo(d, imag)));
  });
}

Kernel FindMath(Opcode op, ElementType type) {
  if (type == (op == kComplex ? ElementType::kF32 : ElementType::kC64))
    return FindComplexMove(op);
  if (type == ElementType::kF32) return FindFor<float>(op);
  return type == ElementType::kF64 ? FindFor<double>(op) : Kernel();
}

#else  // The C library is called instead.

Kernel FindMath(Opcode, ElementType) { return {}; }

#endif

}  // namespace
}  // namespace thunkrt::tile::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::tile {

HWY_EXPORT(FindMath);

Kernel FindMathKernel(Opcode op, ElementType type) {
  return HWY_DYNAMIC_DISPATCH(FindMath)(op, type);
}

}  // namespace thunkrt::tile
#endif
