#include "backends/highway/combine.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/combine.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A sum restarts its running total this often, and adds that of the blocks
// before, kept in f64, so that rounding errors do not grow along a long row.
constexpr int64_t kScanBlock = 512;

template <ScalarOp kOp, class V>
HWY_INLINE V Combine(V a, V b) {
  if constexpr (kOp == ScalarOp::kAdd) {
    return hn::Add(a, b);
  } else if constexpr (kOp == ScalarOp::kMultiply) {
    return hn::Mul(a, b);
  } else if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    // x86 gives the second of two zeros, so both orders are taken: +0 must be
    // above -0. All ones is a NaN.
    const V best = kOp == ScalarOp::kMaximum
                       ? hn::And(hn::Max(a, b), hn::Max(b, a))
                       : hn::Or(hn::Min(a, b), hn::Min(b, a));
    return hn::Or(best,
                  hn::VecFromMask(hn::DFromV<V>(), hn::IsEitherNaN(a, b)));
  } else {
    return kOp == ScalarOp::kMaximum ? hn::Max(a, b) : hn::Min(a, b);
  }
}

template <ScalarOp kOp, typename T>
constexpr T Identity() {
  using Limits = std::numeric_limits<T>;
  if (kOp == ScalarOp::kAdd) return -T{0};
  if (kOp == ScalarOp::kMultiply) return T{1};
  if (kOp == ScalarOp::kMaximum) {
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }
  return Limits::has_infinity ? Limits::infinity() : Limits::max();
}

// Folds one row of at least a vector's length.
template <ScalarOp kOp, class D, typename T>
HWY_INLINE void FoldWideRow(D d, const Fold& fold, hn::Vec<D> initial,
                            const T* source, T* out) {
  const int64_t lanes = hn::Lanes(d);
  const int64_t* taps = fold.taps;
  const int64_t num_taps = fold.num_taps;
  const int64_t columns = fold.columns;
  int64_t c = 0;
  for (; c + 4 * lanes <= columns; c += 4 * lanes) {
    auto v0 = initial, v1 = initial, v2 = initial, v3 = initial;
    for (int64_t t = 0; t < num_taps; ++t) {
      const T* tap = source + taps[t] + c;
      v0 = Combine<kOp>(v0, hn::LoadU(d, tap));
      v1 = Combine<kOp>(v1, hn::LoadU(d, tap + lanes));
      v2 = Combine<kOp>(v2, hn::LoadU(d, tap + 2 * lanes));
      v3 = Combine<kOp>(v3, hn::LoadU(d, tap + 3 * lanes));
    }
    hn::StoreU(v0, d, out + c);
    hn::StoreU(v1, d, out + c + lanes);
    hn::StoreU(v2, d, out + c + 2 * lanes);
    hn::StoreU(v3, d, out + c + 3 * lanes);
  }
  for (; c < columns; c += lanes) {
    const int64_t first = std::min(c, columns - lanes);
    auto v = initial;
    for (int64_t t = 0; t < num_taps; ++t) {
      v = Combine<kOp>(v, hn::LoadU(d, source + taps[t] + first));
    }
    hn::StoreU(v, d, out + first);
  }
}

// One column at a row stride of 2, for at least a vector's worth of rows.
template <ScalarOp kOp, class D, typename T>
HWY_INLINE void FoldEveryOther(D d, const Fold& fold, hn::Vec<D> initial,
                               const T* source, T* out) {
  const int64_t lanes = hn::Lanes(d);
  for (int64_t r = 0; r < fold.rows; r += lanes) {
    const int64_t first = std::min(r, fold.rows - lanes);
    auto v = initial;
    for (int64_t t = 0; t < fold.num_taps; ++t) {
      hn::Vec<D> even, odd;
      hn::LoadInterleaved2(d, source + 2 * first + fold.taps[t], even, odd);
      v = Combine<kOp>(v, even);
    }
    hn::StoreU(v, d, out + first);
  }
}

// `initial` combined with `count` consecutive elements, at least a vector's.
template <ScalarOp kOp, class D, typename T>
HWY_INLINE T FoldConsecutive(D d, T initial, const T* source, int64_t count) {
  const hn::CappedTag<T, 1> d1;
  const int64_t lanes = hn::Lanes(d);
  auto partial = hn::LoadU(d, source);
  int64_t i = lanes;
  for (; i + lanes <= count; i += lanes) {
    partial = Combine<kOp>(partial, hn::LoadU(d, source + i));
  }
  HWY_ALIGN T partials[hn::MaxLanes(d)];
  hn::Store(partial, d, partials);
  auto total = hn::Set(d1, initial);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    total = Combine<kOp>(total, hn::Set(d1, partials[lane]));
  }
  for (; i < count; ++i) total = Combine<kOp>(total, hn::Set(d1, source[i]));
  return hn::GetLane(total);
}

// Rows shorter than a vector take one each, and the next overwrites the rest.
template <ScalarOp kOp, class D, typename T>
HWY_INLINE void FoldNarrowRows(D d, const Fold& fold, hn::Vec<D> initial,
                               const T* source, T* out) {
  const int64_t lanes = hn::Lanes(d);
  const int64_t columns = fold.columns;
  for (int64_t r = 0; r < fold.rows; ++r) {
    auto v = initial;
    for (int64_t t = 0; t < fold.num_taps; ++t) {
      const T* tap = source + r * fold.row_stride + fold.taps[t];
      v = Combine<kOp>(
          v, fold.rows > 1 ? hn::LoadU(d, tap) : hn::LoadN(d, tap, columns));
    }
    if ((fold.rows - r) * columns >= lanes) {
      hn::StoreU(v, d, out + r * columns);
    } else {
      hn::StoreN(v, d, out + r * columns, columns);
    }
  }
}

template <ScalarOp kOp, typename T>
void FoldRows(const Fold& fold) {
  const hn::ScalableTag<T> d;
  static_assert(hn::MaxLanes(d) * sizeof(T) <= kFoldSlackBytes);
  const int64_t lanes = hn::Lanes(d);
  const T* source = reinterpret_cast<const T*>(fold.source);
  T* out = reinterpret_cast<T*>(fold.out);
  const T first = *reinterpret_cast<const T*>(fold.initial);
  const auto initial = hn::Set(d, first);
  const int64_t taps = fold.num_taps;
  if (fold.columns >= lanes) {
    for (int64_t r = 0; r < fold.rows; ++r) {
      FoldWideRow<kOp>(d, fold, initial, source + r * fold.row_stride,
                       out + r * fold.columns);
    }
  } else if (fold.columns == 1 && fold.row_stride == 2 && fold.rows >= lanes) {
    FoldEveryOther<kOp>(d, fold, initial, source, out);
  } else if (fold.columns == 1 && taps >= 2 * lanes &&
             fold.taps[taps - 1] - fold.taps[0] == taps - 1) {
    for (int64_t r = 0; r < fold.rows; ++r) {
      out[r] = FoldConsecutive<kOp>(
          d, first, source + r * fold.row_stride + fold.taps[0], taps);
    }
  } else {
    FoldNarrowRows<kOp>(d, fold, initial, source, out);
  }
}

// The running totals of a vector's lanes.
template <ScalarOp kOp, size_t kShift = 1, class D>
HWY_INLINE hn::Vec<D> ScanLanes(D d, hn::Vec<D> v, hn::Vec<D> identity) {
  if constexpr (kShift < hn::MaxLanes(D())) {
    const auto earlier = hn::IfThenElse(hn::FirstN(d, kShift), identity,
                                        hn::SlideUpLanes(d, v, kShift));
    return ScanLanes<kOp, 2 * kShift>(d, Combine<kOp>(earlier, v), identity);
  }
  return v;
}

// Only sums restart: part of a product can overflow where the whole does not.
template <typename T>
constexpr bool Restarts(ScalarOp op) {
  return op == ScalarOp::kAdd && hwy::IsFloat<T>();
}
template <ScalarOp kOp, typename T>
using ScanTotal = std::conditional_t<Restarts<T>(kOp), double, T>;

// Scans the positions [begin, end) of a row in whole vectors, on top of
// `before`, and returns the new total.
template <ScalarOp kOp, class D, typename T>
HWY_INLINE ScanTotal<kOp, T> ScanSpan(D d, const Scan& scan, const T* source,
                                      T* out, int64_t begin, int64_t end,
                                      ScanTotal<kOp, T> before) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const bool reverse = scan.reverse;
  const int64_t last = scan.length - kLanes;
  const auto identity = hn::Set(d, Identity<kOp, T>());
  const auto base = hn::Set(d, static_cast<T>(before));
  auto total = Restarts<T>(kOp) ? identity : base;
  for (int64_t i = begin; i < end; i += kLanes) {
    const int64_t at = reverse ? last - i : i;
    auto v = hn::LoadU(d, source + at);
    v = ScanLanes<kOp>(d, reverse ? hn::Reverse(d, v) : v, identity);
    const auto step = hn::BroadcastLane<kLanes - 1>(v);
    v = Combine<kOp>(total, v);
    total = Combine<kOp>(total, step);
    if constexpr (Restarts<T>(kOp)) v = Combine<kOp>(base, v);
    hn::StoreU(reverse ? hn::Reverse(d, v) : v, d, out + at);
  }
  return Restarts<T>(kOp) ? before + hn::GetLane(total) : hn::GetLane(total);
}

template <ScalarOp kOp, typename T>
void ScanRows(const Scan& scan) {
  // Products are taken in order, for the same reason that they do not restart.
  const hn::CappedTag<T, kOp == ScalarOp::kMultiply ? 1 : 8> d;
  const hn::CappedTag<T, 1> d1;
  const int64_t whole = scan.length - scan.length % hn::Lanes(d);
  for (int64_t r = 0; r < scan.rows; ++r) {
    const T* source = reinterpret_cast<const T*>(scan.source) + r * scan.length;
    T* out = reinterpret_cast<T*>(scan.out) + r * scan.length;
    ScanTotal<kOp, T> total = Identity<kOp, T>();
    for (int64_t i = 0; i < whole; i += kScanBlock) {
      total = ScanSpan<kOp>(d, scan, source, out, i,
                            std::min(i + kScanBlock, whole), total);
    }
    ScanSpan<kOp>(d1, scan, source, out, whole, scan.length, total);
  }
}

template <ScalarOp kOp, class D, typename T>
HWY_INLINE void CombineInto(D d, const T* update, T* target) {
  hn::StoreU(Combine<kOp>(hn::LoadU(d, target), hn::LoadU(d, update)), d,
             target);
}

template <ScalarOp kOp, typename T>
void ScatterCombining(const Runs& runs, const std::byte* consecutive,
                      std::byte* scattered) {
  const hn::ScalableTag<T> d;
  const hn::CappedTag<T, 1> d1;
  const int64_t lanes = hn::Lanes(d);
  const int64_t* offsets = runs.offsets;
  const int64_t count = runs.count;
  const int64_t length = runs.run_bytes / sizeof(T);
  const T* updates = reinterpret_cast<const T*>(consecutive);
  T* operand = reinterpret_cast<T*>(scattered);
  if (length == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      if (offsets[i] >= 0)
        CombineInto<kOp>(d1, updates + i, operand + offsets[i]);
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i, updates += length) {
    if (offsets[i] < 0) continue;
    T* target = operand + offsets[i];
    int64_t j = 0;
    for (; j + lanes <= length; j += lanes) {
      CombineInto<kOp>(d, updates + j, target + j);
    }
    for (; j < length; ++j) CombineInto<kOp>(d1, updates + j, target + j);
  }
}

// Leaves out the loops that programs seldom use, to keep the library small.
template <ScalarOp kOp, typename T>
CombineKernels KernelsOf() {
  CombineKernels kernels;
  if constexpr (kOp != ScalarOp::kMultiply && !std::is_same_v<T, int64_t>) {
    kernels.fold = FoldRows<kOp, T>;
  }
  if constexpr (sizeof(T) > 1) {
    kernels.scan = ScanRows<kOp, T>;
    kernels.scatter = ScatterCombining<kOp, T>;
  }
  return kernels;
}

template <ScalarOp kOp>
CombineKernels KernelsFor(ElementType type) {
  // Sums and products wrap alike with and without a sign.
  constexpr bool kWraps = kOp == ScalarOp::kAdd || kOp == ScalarOp::kMultiply;
  using enum ElementType;
  if (type == kF32) return KernelsOf<kOp, float>();
#if HWY_HAVE_FLOAT64
  if (type == kF64) return KernelsOf<kOp, double>();
#endif
  if (type == kS32 || (kWraps && type == kU32))
    return KernelsOf<kOp, int32_t>();
  if (type == kS64 || (kWraps && type == kU64))
    return KernelsOf<kOp, int64_t>();
  if (type == kU8 || (kWraps && type == kS8)) return KernelsOf<kOp, uint8_t>();
  if constexpr (!kWraps) {
    if (type == kS8) return KernelsOf<kOp, int8_t>();
  }
  return {};
}

}  // namespace

CombineKernels SelectCombineKernels(ScalarOp op, ElementType type) {
  switch (op) {
    case ScalarOp::kAdd:
      return KernelsFor<ScalarOp::kAdd>(type);
    case ScalarOp::kMultiply:
      return KernelsFor<ScalarOp::kMultiply>(type);
    case ScalarOp::kMaximum:
      return KernelsFor<ScalarOp::kMaximum>(type);
    case ScalarOp::kMinimum:
      return KernelsFor<ScalarOp::kMinimum>(type);
    default:
      return {};
  }
}

}  // namespace thunkrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt {

HWY_EXPORT(SelectCombineKernels);

CombineKernels FindCombineKernels(const Expression& combiner) {
  const std::optional<ScalarOp> op = combiner.AsBinaryOp();
  if (!op) return {};
  return HWY_DYNAMIC_DISPATCH(SelectCombineKernels)(*op,
                                                    combiner.ResultTypes()[0]);
}

}  // namespace thunkrt
#endif  // HWY_ONCE
