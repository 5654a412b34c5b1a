// Kernels that reduce a tile along one of its axes.

#include <cmath>
#include <limits>

#include "backends/highway/tile/kernel_table.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/tile/reduction_kernels.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "backends/highway/tile/map-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::tile::HWY_NAMESPACE {
namespace {

using enum ScalarOp;

// A position in both arguments.
struct Cursor {
  const std::byte* a;
  const std::byte* b;

  HWY_INLINE Cursor Plus(int64_t count, int64_t a_stride,
                         int64_t b_stride) const {
    return {a + count * a_stride, b + count * b_stride};
  }
};

// Combines elements of argument 1, or their products with those of argument 2.
// A quick maximum or minimum of floats may be wrong in the sign of a zero or a
// NaN, and is done again carefully if it gives one.
template <typename T, ScalarOp kOp, bool kOfProducts = false,
          bool kQuick =
              hwy::IsFloat<T>() && (kOp == kMaximum || kOp == kMinimum)>
class Reducer {
 public:
  static Kernel For(Level kept) {
    return {kept == kPerRow ? AlongRows : DownColumns, kLanes};
  }

 private:
  friend class Reducer<T, kOp, kOfProducts, true>;
  using Careful = Reducer<T, kOp, kOfProducts, false>;
  using V = Vec<T>;
  static constexpr int64_t kLanes = kLanesOf<T>;

  static HWY_INLINE V Identity() {
    using Limits = std::numeric_limits<T>;
    constexpr T kHighest =
        Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr T kLowest =
        Limits::has_infinity ? -Limits::infinity() : Limits::min();
    if constexpr (kOp == kMaximum) return hn::Set(Tag<T>(), kLowest);
    if constexpr (kOp == kMinimum || kOp == kAnd)
      return hn::Set(Tag<T>(), kHighest);
    return hn::Set(Tag<T>(), kOp == kMultiply ? 1 : 0);
  }

  static HWY_INLINE V Combine(V a, V b) {
    if constexpr (kQuick) {
      return hn::Or(kOp == kMaximum ? hn::Max(a, b) : hn::Min(a, b),
                    hn::VecFromMask(Tag<T>(), hn::IsEitherNaN(a, b)));
    }
    if constexpr (kOp == kAdd) return hn::Add(a, b);
    if constexpr (kOp == kMultiply) return hn::Mul(a, b);
    if constexpr (kOp == kMaximum) return Maximum(a, b);
    if constexpr (kOp == kMinimum) return Minimum(a, b);
    return kOp == kAnd ? hn::And(a, b) : hn::Or(a, b);
  }

  static HWY_INLINE V Include(V total, Cursor at) {
    const V a = hn::LoadU(Tag<T>(), reinterpret_cast<const T*>(at.a));
    if constexpr (kOfProducts) {
      return hn::MulAdd(
          a, hn::LoadU(Tag<T>(), reinterpret_cast<const T*>(at.b)), total);
    }
    return Combine(total, a);
  }

  // Combines `count` vectors that are the given strides apart.
  static HWY_INLINE V Fold(Cursor at, int64_t count, int64_t a_stride,
                           int64_t b_stride) {
    V total = Identity();
    if (kUnroll == 4 && count >= 4) {
      V second = total, third = total, fourth = total;
      for (; count >= 4; count -= 4, at = at.Plus(4, a_stride, b_stride)) {
        total = Include(total, at);
        second = Include(second, at.Plus(1, a_stride, b_stride));
        third = Include(third, at.Plus(2, a_stride, b_stride));
        fourth = Include(fourth, at.Plus(3, a_stride, b_stride));
      }
      total = Combine(Combine(total, second), Combine(third, fourth));
    }
    HWY_UNROLL(1)
    for (; count > 0; --count, at = at.Plus(1, a_stride, b_stride)) {
      total = Include(total, at);
    }
    return total;
  }

  static HWY_INLINE T CombineLanes(V x) {
    const Tag<T> d;
    if constexpr (kLanes >= 16) x = Combine(x, hn::Reverse(d, x));
    if constexpr (kLanes >= 8) x = Combine(x, hn::Reverse8(d, x));
    if constexpr (kLanes >= 4) x = Combine(x, hn::Reverse4(d, x));
    if constexpr (kLanes >= 2) x = Combine(x, hn::Reverse2(d, x));
    return hn::GetLane(x);
  }

  static void AlongRows(const Step& step, const Slot* slots, int64_t rows,
                        int64_t columns) {
    const Strides a = step.strides[1];
    const Strides b = step.strides[2];
    const int64_t whole = columns / kLanes;
    const auto in_tail = hn::FirstN(Tag<T>(), columns % kLanes);
    Cursor at{step.At(slots, 1), step.At(slots, 2)};
    T* out = step.At<T>(slots, 0);
    bool doubtful = false;
    for (int64_t row = 0; row < rows; ++row, at = at.Plus(1, a.row, b.row)) {
      V total = Fold(at, whole, a.column * kLanes, b.column * kLanes);
      if (columns % kLanes != 0) {
        total = hn::IfThenElse(
            in_tail,
            Include(total, at.Plus(whole * kLanes, a.column, b.column)), total);
      }
      out[row] = CombineLanes(total);
      if constexpr (kQuick) doubtful = doubtful || !(std::abs(out[row]) > 0);
    }
    if (doubtful) Careful::AlongRows(step, slots, rows, columns);
  }

  static void DownColumns(const Step& step, const Slot* slots, int64_t rows,
                          int64_t columns) {
    const Strides a = step.strides[1];
    const Strides b = step.strides[2];
    const Cursor at{step.At(slots, 1), step.At(slots, 2)};
    T* out = step.At<T>(slots, 0);
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Cursor top = at.Plus(i, a.column, b.column);
      V total = Fold(top, rows, a.row, b.row);
      if constexpr (kQuick) {
        if (!hn::AllTrue(Tag<T>(), hn::Gt(hn::Abs(total), hn::Zero(Tag<T>()))))
          total = Careful::Fold(top, rows, a.row, b.row);
      }
      hn::StoreU(total, Tag<T>(), out + i);
    }
  }
};

template <typename T>
Kernel FindFor(Opcode op, Level kept) {
  if (op == kRowMaximum) return Reducer<T, kMaximum>::For(kept);
  if (op == kRowMinimum) return Reducer<T, kMinimum>::For(kept);
  if constexpr (hwy::IsFloat<T>()) {
    if (op == MachineOp::kRowSumOfProducts)
      return Reducer<T, kAdd, true>::For(kept);
    if (op == kRowSum) return Reducer<T, kAdd>::For(kept);
    if (op == kRowProduct) return Reducer<T, kMultiply>::For(kept);
  } else {
    using Bits = std::make_unsigned_t<T>;
    if (op == kRowSum) return Reducer<Bits, kAdd>::For(kept);
    if (op == kRowProduct) return Reducer<Bits, kMultiply>::For(kept);
    if (op == kRowAnd) return Reducer<Bits, kAnd>::For(kept);
    if (op == kRowOr) return Reducer<Bits, kOr>::For(kept);
  }
  return {};
}

Kernel FindReduction(Opcode op, ElementType type, Level kept) {
  switch (type) {
    case ElementType::kF32:
      return FindFor<float>(op, kept);
    case ElementType::kF64:
      return FindFor<double>(op, kept);
    case ElementType::kS32:
      return FindFor<int32_t>(op, kept);
    case ElementType::kU32:
      return FindFor<uint32_t>(op, kept);
    case ElementType::kS64:
      return FindFor<int64_t>(op, kept);
    case ElementType::kU64:
      return FindFor<uint64_t>(op, kept);
    default:
      return {};
  }
}

}  // namespace
}  // namespace thunkrt::tile::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::tile {

HWY_EXPORT(FindReduction);

Kernel FindReductionKernel(Opcode op, ElementType type, Level kept) {
  return HWY_DYNAMIC_DISPATCH(FindReduction)(op, type, kept);
}

}  // namespace thunkrt::tile
#endif
