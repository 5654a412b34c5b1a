#include "backends/highway/attention/kernels.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/attention/kernels.cc"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace thunkrt::attention::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int kLanes = hn::MaxLanes(D());
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// exp(x) for x <= 0 or NaN, which saves a general exp's care for overflow.
// Results below the least normal number are 0.
HWY_INLINE V ExpOfNonPositive(V x) {
  const D d;
  const hn::RebindToSigned<D> di;
  // Adding this rounds to an integer, and leaves it biased in the low bits.
  const V shifter = hn::Set(d, 0x1.8p23F + 127);
  const V shifted = hn::MulAdd(x, hn::Set(d, 1.44269504F), shifter);
  const V n = hn::Sub(shifted, shifter);
  V r = hn::NegMulAdd(n, hn::Set(d, 0.693359375F), x);
  r = hn::NegMulAdd(n, hn::Set(d, -2.12194440e-4F), r);
  V p = hn::MulAdd(hn::Set(d, 0.00828929059F), r, hn::Set(d, 0.0418978221F));
  p = hn::MulAdd(p, r, hn::Set(d, 0.166676521F));
  p = hn::MulAdd(p, r, hn::Set(d, 0.499991506F));
  p = hn::MulAdd(p, r, hn::Set(d, 0.999999701F));
  p = hn::MulAdd(p, r, hn::Set(d, 1.0F));
  const V power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(di, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, -87.3F)), hn::Mul(p, power));
}

// May pass over a NaN, which the subtraction then spreads.
HWY_INLINE float Maximum(const float* row, int64_t padded) {
  const D d;
  V even = hn::Load(d, row + padded - kLanes);
  V odd = even;
  for (int64_t i = 0; i + 2 * kLanes <= padded; i += 2 * kLanes) {
    even = hn::Max(even, hn::Load(d, row + i));
    odd = hn::Max(odd, hn::Load(d, row + i + kLanes));
  }
  return hn::ReduceMax(d, hn::Max(even, odd));
}

// Blocks of so many weights are added up in f64, so that long rows do not
// stall.
constexpr int64_t kSumBlock = 4096;

void Softmax(float* scores, int64_t stride, int64_t rows, int64_t columns,
             RowTotal* totals) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  if (columns == 0) {
    std::fill_n(totals, rows, RowTotal{kLowest, 0});
    return;
  }
  const D d;
  const int64_t padded = (columns + kLanes - 1) / kLanes * kLanes;
  const auto real = hn::FirstN(d, columns - (padded - kLanes));
  for (int64_t r = 0; r < rows; ++r) {
    float* last = scores + r * stride + padded - kLanes;
    hn::Store(hn::IfThenElse(real, hn::Load(d, last), hn::Set(d, -kInfinity)),
              d, last);
    totals[r].greatest =
        std::max(kLowest, Maximum(scores + r * stride, padded));
  }
  for (int64_t r = 0; r < rows; ++r) {
    float* row = scores + r * stride;
    const V maximum = hn::Set(d, totals[r].greatest);
    double total = 0;
    for (int64_t i = 0; i < padded;) {
      V sum = hn::Zero(d);
      for (const int64_t end = std::min(i + kSumBlock, padded); i < end;
           i += kLanes) {
        const V weight =
            ExpOfNonPositive(hn::Sub(hn::Load(d, row + i), maximum));
        hn::Store(weight, d, row + i);
        sum = hn::Add(sum, weight);
      }
      total += hn::ReduceSum(d, sum);
    }
    totals[r].sum = static_cast<float>(total);
  }
}

constexpr int64_t kLineFloats = 64 / sizeof(float);

HWY_INLINE const float* RowOf(const Rows& rows, int64_t row) {
  return reinterpret_cast<const float*>(rows.data + row * rows.stride);
}

// Fetches share `share` of `shares` of the rows, so that the requests are
// spread over the arithmetic.
HWY_INLINE void Fetch(Rows rows, int64_t width, int64_t share, int64_t shares) {
  const int64_t each =
      shares == 1 ? kKeysAtOnce : kKeysAtOnce / static_cast<int>(shares) + 1;
  const int64_t end = std::min(rows.count, (share + 1) * each);
  for (int64_t row = share * each; row < end; ++row) {
    for (int64_t i = 0; i < width; i += kLineFloats)
      hwy::Prefetch(RowOf(rows, row) + i);
  }
}

void FetchAll(Rows rows, int64_t width) { Fetch(rows, width, 0, 1); }

// The sums of kCount vectors, in that many equal runs of lanes.
template <int kCount>
HWY_INLINE V SumsOf(const V* vectors) {
  if constexpr (kCount == 1) {
    return vectors[0];
  } else {
#if HWY_TARGET != HWY_SCALAR
    const V low = SumsOf<kCount / 2>(vectors);
    const V high = SumsOf<kCount / 2>(vectors + kCount / 2);
    return hn::Add(hn::ConcatEven(D(), high, low),
                   hn::ConcatOdd(D(), high, low));
#endif
  }
}

// A query times kLanes keys. If they are not kWhole, the last stands for those
// that are missing.
template <bool kWhole>
HWY_INLINE V Dots(const float* query, const Rows& keys, int64_t depth) {
  const D d;
  V sums[kLanes];
  HWY_UNROLL(16)
  for (V& sum : sums) sum = hn::Zero(d);
  const auto add = [&](int64_t i, const auto& load) HWY_ATTR {
    const V q = load(query + i);
    const std::byte* key = keys.data + i * sizeof(float);
    HWY_UNROLL(16)
    for (int j = 0; j < kLanes; ++j) {
      sums[j] =
          hn::MulAdd(q, load(reinterpret_cast<const float*>(key)), sums[j]);
      if (kWhole || j + 1 < keys.count) key += keys.stride;
      asm(""
          : "+r"(
              key));  // One pointer, since there are too few registers for all.
    }
  };
  int64_t i = 0;
  for (; i + kLanes <= depth; i += kLanes)
    add(i, [&](const float* x) HWY_ATTR { return hn::LoadU(d, x); });
  if (i < depth)
    add(i, [&](const float* x) HWY_ATTR { return hn::LoadN(d, x, depth - i); });
  return SumsOf<kLanes>(sums);
}

void Score(Rows queries, Rows keys, int64_t depth, Rows ahead, float* scores,
           int64_t scores_stride) {
  for (int64_t row = 0; row < queries.count; ++row) {
    Fetch(ahead, depth, row, queries.count);
    for (int64_t key = 0; key < keys.count; key += kLanes) {
      const Rows rest{keys.data + key * keys.stride, keys.stride,
                      keys.count - key};
      const float* query = RowOf(queries, row);
      hn::Store(rest.count >= kLanes ? Dots<true>(query, rest, depth)
                                     : Dots<false>(query, rest, depth),
                D(), scores + row * scores_stride + key);
    }
  }
}

void Mix(const float* weights, int64_t scores_stride, int64_t rows, Rows values,
         int64_t width, Rows ahead, float* sums) {
  constexpr int kTogether = 4;  // Vectors, to hide the latency of adding.
  const D d;
  for (int64_t row = 0; row < rows;
       ++row, weights += scores_stride, sums += width) {
    Fetch(ahead, width, row, rows);
    int64_t i = 0;
    for (; i + kTogether * kLanes <= width; i += kTogether * kLanes) {
      V parts[kTogether];
      HWY_UNROLL(4)
      for (V& part : parts) part = hn::Zero(d);
      for (int64_t key = 0; key < values.count; ++key) {
        HWY_UNROLL(4)
        for (int v = 0; v < kTogether; ++v) {
          parts[v] = hn::MulAdd(
              hn::Set(d, weights[key]),
              hn::LoadU(d, RowOf(values, key) + i + v * kLanes), parts[v]);
        }
      }
      HWY_UNROLL(4)
      for (int v = 0; v < kTogether; ++v) {
        float* sum = sums + i + v * kLanes;
        hn::StoreU(hn::Add(hn::LoadU(d, sum), parts[v]), d, sum);
      }
    }
    for (; i < width; i += kLanes) {
      V sum = hn::LoadN(d, sums + i, width - i);
      for (int64_t key = 0; key < values.count; ++key) {
        sum = hn::MulAdd(hn::Set(d, weights[key]),
                         hn::LoadN(d, RowOf(values, key) + i, width - i), sum);
      }
      hn::StoreN(sum, d, sums + i, width - i);
    }
  }
}

Kernels SelectForTarget() {
  return {hwy::TargetName(HWY_TARGET), Softmax, FetchAll, Score, Mix};
}

}  // namespace
}  // namespace thunkrt::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt::attention {

HWY_EXPORT(SelectForTarget);

Kernels SelectKernels() { return HWY_DYNAMIC_DISPATCH(SelectForTarget)(); }

}  // namespace thunkrt::attention
#endif
