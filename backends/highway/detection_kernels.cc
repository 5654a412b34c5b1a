#include "backends/highway/detection_kernels.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/detection_kernels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Pools kVectors vectors of one bin's channels, from `first` on.
template <int kVectors, bool kSums, typename D, typename T>
HWY_INLINE void PoolChannels(D d, const BinRow<T>& row,
                             const op::BinTaps<T>& horizontal, int64_t first,
                             T* bin) {
  const int64_t lanes = hn::Lanes(d);
  const bool from_zero = kSums || row.vertical.has_zero || horizontal.has_zero;
  hn::Vec<D> pooled[kVectors];
  std::fill_n(pooled, kVectors, hn::Set(d, from_zero ? 0 : -INFINITY));
  for (int64_t i = 0; i < row.vertical.count; ++i) {
    const op::Tap<T> y = row.vertical.taps[i];
    const T* line = row.image + y.pixel * row.width * row.channels + first;
    for (int64_t j = 0; j < horizontal.count; ++j) {
      const op::Tap<T> x = horizontal.taps[j];
      const auto weight = hn::Set(d, y.weight * x.weight);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const auto pixel =
            hn::LoadU(d, line + x.pixel * row.channels + v * lanes);
        if constexpr (kSums) {
          pooled[v] = hn::MulAdd(weight, pixel, pooled[v]);
        } else {
          const auto term = hn::Mul(weight, pixel);
          pooled[v] =
              hn::IfThenElse(hn::Or(hn::Gt(term, pooled[v]), hn::IsNaN(term)),
                             term, pooled[v]);
        }
      }
    }
  }
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v)
    hn::StoreU(pooled[v], d, bin + first + v * lanes);
}

template <bool kSums, typename T>
void PoolRow(const BinRow<T>& row, T* bin) {
  constexpr int kBlock = 8;  // Enough sums to hide a multiply-add's latency.
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  for (int64_t b = 0; b < row.bins; ++b, bin += row.channels) {
    const op::BinTaps<T>& taps = row.horizontal[b];
    int64_t c = 0;
    for (; c + kBlock * lanes <= row.channels; c += kBlock * lanes)
      PoolChannels<kBlock, kSums>(d, row, taps, c, bin);
    for (; c < row.channels && lanes <= row.channels; c += lanes) {
      PoolChannels<1, kSums>(d, row, taps, std::min(c, row.channels - lanes),
                             bin);
    }
    for (; c < row.channels; ++c)
      PoolChannels<1, kSums>(hn::CappedTag<T, 1>(), row, taps, c, bin);
  }
}

void PoolFloats(const BinRow<float>& row, float* result) {
  row.sums ? PoolRow<true>(row, result) : PoolRow<false>(row, result);
}

void PoolDoubles(const BinRow<double>& row, double* result) {
  row.sums ? PoolRow<true>(row, result) : PoolRow<false>(row, result);
}

// `taken` holds groups of a vector of boxes, as a vector for each coordinate.
// Its unused places are NaN, and meet nothing.
HWY_INLINE bool OverlapsAny(const float* box, const float* taken, int64_t count,
                            float overlap) {
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  const auto left = hn::Set(d, box[0]);
  const auto top = hn::Set(d, box[1]);
  const auto right = hn::Set(d, box[2]);
  const auto bottom = hn::Set(d, box[3]);
  const auto area = hn::Set(d, (box[2] - box[0]) * (box[3] - box[1]));
  for (int64_t i = 0; i < count; i += lanes, taken += 4 * lanes) {
    const auto lefts = hn::LoadU(d, taken);
    const auto tops = hn::LoadU(d, taken + lanes);
    const auto rights = hn::LoadU(d, taken + 2 * lanes);
    const auto bottoms = hn::LoadU(d, taken + 3 * lanes);
    const auto meet =
        hn::And(hn::And(hn::Lt(left, rights), hn::Lt(lefts, right)),
                hn::And(hn::Lt(top, bottoms), hn::Lt(tops, bottom)));
    if (hn::AllFalse(d, meet)) continue;
    const auto shared =
        hn::Mul(hn::Sub(hn::Min(right, rights), hn::Max(left, lefts)),
                hn::Sub(hn::Min(bottom, bottoms), hn::Max(top, tops)));
    const auto areas =
        hn::Add(area, hn::Mul(hn::Sub(rights, lefts), hn::Sub(bottoms, tops)));
    const auto ratios = hn::Div(shared, hn::Sub(areas, shared));
    if (!hn::AllFalse(d, hn::And(meet, hn::Gt(ratios, hn::Set(d, overlap)))))
      return true;
  }
  return false;
}

int64_t TakeBoxes(const float* boxes, int64_t* order, int64_t count,
                  int64_t limit, float overlap, float* scratch) {
  const int64_t lanes = hn::Lanes(hn::ScalableTag<float>());
  int64_t taken = 0;
  int64_t listed = 0;  // A box with no area overlaps nothing, and is not.
  for (int64_t i = 0; i < count && taken < limit; ++i) {
    const float* box = boxes + 4 * order[i];
    if (box[0] < box[2] && box[1] < box[3]) {
      if (OverlapsAny(box, scratch, listed, overlap)) continue;
      const int64_t lane = listed % lanes;
      float* group = scratch + 4 * (listed++ - lane);
      if (lane == 0) std::fill_n(group, 4 * lanes, NAN);
      for (int k = 0; k < 4; ++k) group[k * lanes + lane] = box[k];
    }
    order[taken++] = order[i];
  }
  return taken;
}

}  // namespace thunkrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt {

HWY_EXPORT(PoolFloats);
HWY_EXPORT(PoolDoubles);
HWY_EXPORT(TakeBoxes);

void PoolBins(const BinRow<float>& row, float* result) {
  HWY_DYNAMIC_DISPATCH(PoolFloats)(row, result);
}

void PoolBins(const BinRow<double>& row, double* result) {
  HWY_DYNAMIC_DISPATCH(PoolDoubles)(row, result);
}

int64_t SeparateBoxesScratch(int64_t limit) {
  constexpr int64_t kMostLanes = 16;
  return 4 * RoundUp(limit, kMostLanes);
}

int64_t TakeSeparateBoxes(const float* boxes, int64_t* order, int64_t count,
                          int64_t limit, float overlap, float* scratch) {
  return HWY_DYNAMIC_DISPATCH(TakeBoxes)(boxes, order, count, limit, overlap,
                                         scratch);
}

}  // namespace thunkrt
#endif  // HWY_ONCE
