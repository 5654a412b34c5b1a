#include "backends/highway/sort_keys.h"

#include <algorithm>
#include <numeric>

#include "base/shape.h"

// The library has the sort for every type, order and target: 7 MB, of which we
// need two instances.
#undef VQSORT_ONLY_STATIC
#define VQSORT_ONLY_STATIC 1

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/sort_keys.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Must follow foreach_target.h.
#include "hwy/contrib/sort/vqsort-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
void Sort(T* numbers, int64_t count) {
#if HWY_TARGET == HWY_SCALAR
  std::sort(numbers, numbers + count);
#else
  hn::VQSortStatic(numbers, count, hwy::SortAscending());
#endif
}
void SortWords(int32_t* words, int64_t count) { Sort(words, count); }
void SortPacked(int64_t* packed, int64_t count) { Sort(packed, count); }

// The minimum of each column, when the words are read as rows of `columns`, a
// whole number of vectors. The last, partial row is left out.
void FindColumnMinima(const int32_t* words, int64_t count, int64_t columns,
                      int32_t* minima) {
  const hn::ScalableTag<int32_t> d;
  std::copy_n(words, columns, minima);
  for (int64_t row = columns; row + columns <= count; row += columns) {
    for (int64_t c = 0; c < columns; c += hn::Lanes(d)) {
      hn::StoreU(
          hn::Min(hn::LoadU(d, minima + c), hn::LoadU(d, words + row + c)), d,
          minima + c);
    }
  }
}

// Lists the positions of the words below `bound`, and of the first `ties` that
// equal it, and returns their number.
int64_t ListWordsUpTo(const int32_t* words, int64_t count, int32_t bound,
                      int64_t ties, int64_t* positions) {
  const hn::ScalableTag<int32_t> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t listed = 0;
  for (int64_t first = 0; first < count; first += lanes) {
    if (first + lanes <= count) {
      const auto v = hn::LoadU(d, words + first);
      const auto limit = hn::Set(d, bound);
      if (hn::AllFalse(d, ties > 0 ? hn::Le(v, limit) : hn::Lt(v, limit)))
        continue;
    }
    for (int64_t i = first; i < std::min(first + lanes, count); ++i) {
      const bool tie = words[i] == bound;
      positions[listed] = i;
      listed += (words[i] < bound) | (tie & (ties > 0));
      ties -= tie;
    }
  }
  return listed;
}

}  // namespace thunkrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt {

HWY_EXPORT(SortWords);
HWY_EXPORT(SortPacked);
HWY_EXPORT(FindColumnMinima);
HWY_EXPORT(ListWordsUpTo);

namespace {

// Insertion beats a call of the vector sort for this few of this many keys.
constexpr int64_t kMaxInserted = 4;
constexpr int64_t kMaxInsertionCount = 128;
// The lanes of the widest vector.
constexpr int64_t kColumnGroup = 16;

// A position under its key's word, so that integers sort stably.
int64_t Pack(int32_t word, int64_t position) {
  return (static_cast<int64_t>(word) << 32) | position;
}
int64_t PositionOf(int64_t packed) { return packed & 0xFFFFFFFF; }

// Sorts by one word, and then each run of ties by the next.
void SortPositions(const SortKeys& keys, int word, int64_t* order,
                   int64_t count) {
  const int32_t* words = keys.words + word * keys.stride;
  for (int64_t i = 0; i < count; ++i)
    order[i] = Pack(words[order[i]], order[i]);
  HWY_DYNAMIC_DISPATCH(SortPacked)(order, count);
  if (word + 1 == keys.num_words) {
    std::transform(order, order + count, order, PositionOf);
    return;
  }
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    const int64_t shared = order[begin] >> 32;
    for (; end < count && order[end] >> 32 == shared; ++end) {
      order[end] = PositionOf(order[end]);
    }
    if (end - begin > 1)
      SortPositions(keys, word + 1, order + begin, end - begin);
  }
}

// Passes every key through kSlots sorted slots, without a branch.
template <int kSlots>
void InsertLowest(const SortKeys& keys, int64_t k, int64_t* order) {
  int64_t slots[kSlots];
  std::fill_n(slots, kSlots, INT64_MAX);
  for (int64_t i = 0; i < keys.count; ++i) {
    int64_t packed = Pack(keys.words[i], i);
#pragma GCC unroll 4
    for (int64_t& slot : slots) {
      const int64_t lower = std::min(slot, packed);
      packed ^= slot ^ lower;
      slot = lower;
    }
  }
  std::transform(slots, slots + k, order, PositionOf);
}

}  // namespace

void FindLowestKeys(const SortKeys& keys, int64_t k, int64_t* order) {
  if (keys.num_words == 1 && k <= kMaxInserted &&
      keys.count <= kMaxInsertionCount) {
    return k <= 2 ? InsertLowest<2>(keys, k, order)
                  : InsertLowest<kMaxInserted>(keys, k, order);
  }
  // The k-th lowest minimum of 2k groups bounds the k lowest keys, and few
  // more.
  const int64_t groups = RoundUp(2 * k, kColumnGroup);
  int64_t candidates = keys.count;
  if (k > 0 && keys.count >= 2 * groups) {
    auto* minima = reinterpret_cast<int32_t*>(order);
    HWY_DYNAMIC_DISPATCH(FindColumnMinima)(keys.words, keys.count, groups,
                                           minima);
    HWY_DYNAMIC_DISPATCH(SortWords)(minima, groups);
    candidates = HWY_DYNAMIC_DISPATCH(ListWordsUpTo)(
        keys.words, keys.count, minima[k - 1],
        keys.num_words == 1 ? k : keys.count, order);
  } else {
    std::iota(order, order + candidates, 0);
  }
  SortPositions(keys, 0, order, candidates);
}

}  // namespace thunkrt
#endif  // HWY_ONCE
