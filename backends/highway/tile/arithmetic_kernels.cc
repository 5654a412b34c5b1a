// Kernels for arithmetic, logic and comparison.

#include "backends/highway/tile/kernel_table.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/tile/arithmetic_kernels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/highway/tile/map-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::tile::HWY_NAMESPACE {
namespace {

using enum ScalarOp;
using enum MachineOp;

template <typename V, typename M>
HWY_INLINE V AsLanes(V, M mask) {
  return hn::VecFromMask(hn::DFromV<V>(), mask);
}

template <typename V>
HWY_INLINE V Splat(V, int value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <typename V>
HWY_INLINE V RoundAwayFromZero(V x) {
  const V whole = hn::Trunc(x);
  const V fraction = hn::Abs(hn::Sub(x, whole));
  const V one = Splat(x, 1);
  return hn::IfThenElse(hn::Ge(hn::Add(fraction, fraction), one),
                        hn::Add(whole, hn::CopySignToAbs(one, x)), whole);
}

// For every type. Greater is less with its arguments exchanged.
template <typename T>
Kernel FindOrdering(Opcode op) {
  using V = Vec<T>;
  if (op == kLess)
    return Lanewise<T>([](V a, V b)
                           HWY_ATTR { return AsLanes(a, hn::Lt(a, b)); });
  if (op == kLessEqual)
    return Lanewise<T>([](V a, V b)
                           HWY_ATTR { return AsLanes(a, hn::Le(a, b)); });
  if (op == kMaximum)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return Maximum(a, b); }, 2);
  if (op == kMinimum)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return Minimum(a, b); }, 2);
  return {};
}

// For floats, and for unsigned integers on behalf of signed ones.
template <typename T>
Kernel FindRingOp(Opcode op) {
  using V = Vec<T>;
  if (op == kAdd)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
  if (op == kSubtract)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
  if (op == kMultiply)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
  if (op == kAddAdd)
    return Lanewise<T>([](V a, V b, V c)
                           HWY_ATTR { return hn::Add(hn::Add(a, b), c); });
  if (op == kEqual)
    return Lanewise<T>([](V a, V b)
                           HWY_ATTR { return AsLanes(a, hn::Eq(a, b)); });
  if (op == kNotEqual)
    return Lanewise<T>(
        [](V a, V b) HWY_ATTR { return AsLanes(a, hn::Not(hn::Eq(a, b))); });
  return {};
}

template <typename T>
Kernel FindFloatCombination(Opcode op) {
  using V = Vec<T>;
  if (op == kMulAdd)
    return Lanewise<T>([](V a, V b, V c)
                           HWY_ATTR { return hn::MulAdd(a, b, c); });
  if (op == kMulSub)
    return Lanewise<T>([](V a, V b, V c)
                           HWY_ATTR { return hn::MulSub(a, b, c); });
  if (op == kNegMulAdd)
    return Lanewise<T>([](V a, V b, V c)
                           HWY_ATTR { return hn::NegMulAdd(a, b, c); });
  if (op == kAddMul)
    return Lanewise<T>([](V a, V b, V c)
                           HWY_ATTR { return hn::Mul(hn::Add(a, b), c); });
  if (op == kSubMul)
    return Lanewise<T>([](V a, V b, V c)
                           HWY_ATTR { return hn::Mul(hn::Sub(a, b), c); });
  if (op == kMulMul)
    return Lanewise<T>([](V a, V b, V c)
                           HWY_ATTR { return hn::Mul(hn::Mul(a, b), c); });
  if (op == kMulAddProduct)
    return Lanewise<T>([](V a, V b, V c, V d)
                           HWY_ATTR { return hn::MulAdd(a, b, hn::Mul(c, d)); },
                       2);
  if constexpr (sizeof(T) == sizeof(float)) {
    if (op == kProductAdd)
      return Lanewise<T>([](V a, V b, V c)
                             HWY_ATTR { return hn::Add(hn::Mul(a, b), c); });
    if (op == kDivSub)
      return Lanewise<T>(
          [](V a, V b, V c) HWY_ATTR { return hn::Sub(hn::Div(a, b), c); }, 4);
    if (op == kDivSubDiv)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::Div(hn::Sub(hn::Div(a, b), c), d); },
          8);
    if (op == kMulAddMul)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::Mul(hn::MulAdd(a, b, c), d); },
          2);
    if (op == kSubMulAdd)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::MulAdd(hn::Sub(a, b), c, d); },
          2);
    if (op == kMulSubMul)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::Mul(hn::MulSub(a, b, c), d); },
          2);
    if (op == kMulDiv)
      return Lanewise<T>(
          [](V a, V b, V c) HWY_ATTR { return hn::Div(hn::Mul(a, b), c); }, 4);
    if (op == kMulAddDiv)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::Div(hn::MulAdd(a, b, c), d); },
          4);
    if (op == kSqrtMul)
      return Lanewise<T>(
          [](V a, V b) HWY_ATTR { return hn::Mul(hn::Sqrt(a), b); }, 5);
    if (op == kSqrtAdd)
      return Lanewise<T>(
          [](V a, V b) HWY_ATTR { return hn::Add(hn::Sqrt(a), b); }, 5);
    if (op == kAddAtLeast)
      return Lanewise<T>([](V a, V b, V c)
                             HWY_ATTR { return AtLeast(hn::Add(a, b), c); });
    if (op == kMulAddAtLeast)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return AtLeast(hn::MulAdd(a, b, c), d); },
          2);
    if (op == kClamp)
      return Lanewise<T>([](V a, V b, V c)
                             HWY_ATTR { return AtMost(AtLeast(a, b), c); });
    if (op == kSelectEqual)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::IfThenElse(hn::Eq(a, b), c, d); },
          2);
    if (op == kSelectLess)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::IfThenElse(hn::Lt(a, b), c, d); },
          2);
    if (op == kSelectLessEqual)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::IfThenElse(hn::Le(a, b), c, d); },
          2);
  }
  return {};
}

template <typename T>
Kernel FindFloatOp(Opcode op) {
  using V = Vec<T>;
  if (op == kDivide)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::Div(a, b); }, 4);
  if (op == kSqrt)
    return Lanewise<T>([](V a) HWY_ATTR { return hn::Sqrt(a); }, 5);
  if (op == kRsqrt)
    return Lanewise<T>(
        [](V a) HWY_ATTR { return hn::Div(Splat(a, 1), hn::Sqrt(a)); }, 9);
  if (op == kSign)
    return Lanewise<T>([](V a) HWY_ATTR {
      return hn::IfThenElse(hn::Gt(hn::Abs(a), Splat(a, 0)),
                            hn::CopySignToAbs(Splat(a, 1), a), a);
    });
  if (op == kFloor)
    return Lanewise<T>([](V a)
                           HWY_ATTR { return hn::CopySign(hn::Floor(a), a); });
  if (op == kCeil)
    return Lanewise<T>([](V a)
                           HWY_ATTR { return hn::CopySign(hn::Ceil(a), a); });
  if (op == kRoundToEven)
    return Lanewise<T>([](V a)
                           HWY_ATTR { return hn::CopySign(hn::Round(a), a); });
  if (op == kRoundAwayFromZero)
    return Lanewise<T>(
        [](V a) HWY_ATTR { return hn::CopySign(RoundAwayFromZero(a), a); }, 2);
  if (op == kIsFinite)
    return Lanewise<T>([](V a)
                           HWY_ATTR { return AsLanes(a, hn::IsFinite(a)); });
  if (op == kAtLeast)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return AtLeast(a, b); });
  if (op == kAtMost)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return AtMost(a, b); });
  if (const Kernel kernel = FindOrdering<T>(op)) return kernel;
  if (const Kernel kernel = FindRingOp<T>(op)) return kernel;
  return FindFloatCombination<T>(op);
}

template <typename V>
HWY_INLINE V LastBit(V x) {
  return Splat(x, 8 * sizeof(hn::TFromV<V>) - 1);
}

template <typename V>
HWY_INLINE V ShiftRightSigned(V x, V count) {
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> di;
  return hn::BitCast(d, hn::Shr(hn::BitCast(di, x), hn::BitCast(di, count)));
}

// `count` is from 1 to 31.
template <typename V>
HWY_INLINE V RotateLeft(V x, V count) {
  return hn::Or(hn::Shl(x, count), hn::Shr(x, hn::Sub(Splat(x, 32), count)));
}

// Operations for which the sign of an integer does not matter.
template <typename T>
Kernel FindBitOp(Opcode op) {
  using V = Vec<T>;
  if (op == kAnd)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::And(a, b); });
  if (op == kOr)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::Or(a, b); });
  if (op == kXor)
    return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::Xor(a, b); });
  if (op == kSelect)
    return Lanewise<T>([](V a, V b, V c)
                           HWY_ATTR { return hn::IfVecThenElse(a, b, c); });
  if (op == kPopulationCount)
    return Lanewise<T>([](V a) HWY_ATTR { return hn::PopulationCount(a); }, 3);
  if (op == kShiftLeft)
    return Lanewise<T>([](V a, V b) HWY_ATTR {
      return hn::IfThenZeroElse(hn::Gt(b, LastBit(b)),
                                hn::Shl(a, hn::And(b, LastBit(b))));
    });
  if (op == kShiftRightLogical)
    return Lanewise<T>([](V a, V b) HWY_ATTR {
      return hn::IfThenZeroElse(hn::Gt(b, LastBit(b)),
                                hn::Shr(a, hn::And(b, LastBit(b))));
    });
  if (op == kShiftRightArithmetic)
    return Lanewise<T>([](V a, V b) HWY_ATTR {
      return ShiftRightSigned(a, hn::Min(b, LastBit(b)));
    });
  if constexpr (sizeof(T) == sizeof(uint32_t)) {
    if (op == kShiftLeftInRange)
      return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::Shl(a, b); });
    if (op == kShiftRightLogicalInRange)
      return Lanewise<T>([](V a, V b) HWY_ATTR { return hn::Shr(a, b); });
    if (op == kShiftRightArithmeticInRange)
      return Lanewise<T>([](V a, V b)
                             HWY_ATTR { return ShiftRightSigned(a, b); });
    if (op == kShiftLeftOr)
      return Lanewise<T>([](V a, V b, V c)
                             HWY_ATTR { return hn::Or(hn::Shl(a, b), c); });
    if (op == kRotateLeft)
      return Lanewise<T>([](V a, V b) HWY_ATTR { return RotateLeft(a, b); });
    if (op == kRotateLeftXor)
      return Lanewise<T>([](V a, V b, V c)
                             HWY_ATTR { return hn::Xor(RotateLeft(a, b), c); },
                         2);
    if (op == kShiftsOr)
      return Lanewise<T>(
          [](V a, V b, V c, V d)
              HWY_ATTR { return hn::Or(hn::Shr(a, b), hn::Shl(c, d)); },
          2);
  }
  return FindRingOp<T>(op);
}

// Two s32 divide exactly in f64. The lowest / -1 is the one quotient too large.
template <typename V>
HWY_INLINE V Quotient(V a, V b) {
  const Tag<double> wide;
  const V quotient = hn::DemoteTo(
      hn::DFromV<V>(), hn::Div(hn::PromoteTo(wide, a), hn::PromoteTo(wide, b)));
  const V minus_one = Splat(a, -1);
  return hn::IfThenElse(
      hn::Eq(b, Splat(a, 0)), minus_one,
      hn::IfThenElse(hn::Eq(b, minus_one), hn::Sub(Splat(a, 0), a), quotient));
}

Kernel FindDivision(Opcode op) {
  using T = int32_t;
  if (op == kDivide) {
    return MapLanes<kLanesOf<double>, T, T, T>(
        [](auto a, auto b) HWY_ATTR { return Quotient(a, b); }, 5);
  }
  if (op == kRemainder) {
    return MapLanes<kLanesOf<double>, T, T, T>(
        [](auto a, auto b)
            HWY_ATTR { return hn::Sub(a, hn::Mul(Quotient(a, b), b)); },
        6);
  }
  return {};
}

template <typename T>
Kernel FindIntegerOp(Opcode op) {
  if (const Kernel kernel = FindOrdering<T>(op)) return kernel;
  return FindBitOp<std::make_unsigned_t<T>>(op);
}

// How images and quantised values are scaled.
Kernel FindOnBytes(Opcode op) {
  using T = float;
  using V = Vec<T>;
  using Bytes = hn::Vec<hn::Rebind<uint8_t, Tag<T>>>;
  static constexpr auto kWiden = [](Bytes a) HWY_ATTR {
    return hn::ConvertTo(Tag<T>(), hn::PromoteTo(Tag<int32_t>(), a));
  };
  if (op == kMulAdd)
    return Map<T, uint8_t, T, T>(
        [](Bytes a, V b, V c) HWY_ATTR { return hn::MulAdd(kWiden(a), b, c); },
        2);
  if (op == kSubMul)
    return Map<T, uint8_t, T, T>(
        [](Bytes a, V b, V c)
            HWY_ATTR { return hn::Mul(hn::Sub(kWiden(a), b), c); },
        2);
  // Correctly rounded without the divider: the first product is exact, and the
  // second is off by far less than any of the 256 quotients is from a tie.
  static constexpr auto kOver255 = [](Bytes a) HWY_ATTR {
    const V x = kWiden(a);
    return hn::MulAdd(x, hn::Set(Tag<T>(), 257 * 0x1p-16f),
                      hn::Mul(x, hn::Set(Tag<T>(), 0x1p-16f / 255)));
  };
  if (op == kDivide)
    return Map<T, uint8_t, T>([](Bytes a, V) HWY_ATTR { return kOver255(a); },
                              2);
  if (op == kDivSubDiv)
    return Map<T, uint8_t, T, T, T>(
        [](Bytes a, V, V c, V d)
            HWY_ATTR { return hn::Div(hn::Sub(kOver255(a), c), d); },
        4);
  if (op == kMulSubMul)
    return Map<T, uint8_t, T, T, T>(
        [](Bytes a, V b, V c, V d)
            HWY_ATTR { return hn::Mul(hn::MulSub(kWiden(a), b, c), d); },
        2);
  return {};
}

Kernel FindArithmetic(Opcode op, ElementType type) {
  switch (type) {
    case ElementType::kF32:
      return FindFloatOp<float>(op);
    case ElementType::kF64:
      return FindFloatOp<double>(op);
    case ElementType::kS32:
      if (const Kernel kernel = FindDivision(op)) return kernel;
      return FindIntegerOp<int32_t>(op);
    case ElementType::kU32:
      return FindIntegerOp<uint32_t>(op);
    case ElementType::kS64:
      return FindIntegerOp<int64_t>(op);
    case ElementType::kU64:
      return FindIntegerOp<uint64_t>(op);
    default:
      return {};
  }
}

}  // namespace
}  // namespace thunkrt::tile::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::tile {

HWY_EXPORT(FindArithmetic);
HWY_EXPORT(FindOnBytes);

Kernel FindByteKernel(Opcode op) {
  return HWY_DYNAMIC_DISPATCH(FindOnBytes)(op);
}

Kernel FindArithmeticKernel(Opcode op, ElementType type) {
  return HWY_DYNAMIC_DISPATCH(FindArithmetic)(op, type);
}

}  // namespace thunkrt::tile
#endif
