#include "backends/highway/trees/tree_kernels.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/highway/trees/tree_kernels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace thunkrt::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kVectorsPerSweep = 4;
template <typename Key>
using KeyTag = hn::CappedTag<Key, kTreeTileRows / kVectorsPerSweep>;

template <typename Key, typename Float>
void MakeKeys(absl::Span<const KeyColumn> columns, const Float* x,
              int64_t features, int64_t rows, Key* tile) {
  using Format = KeyFormat<Key>;
  std::fill_n(tile, kTreeTileRows, 0);
  for (size_t column = 1; column < columns.size(); ++column) {
    const Float* source = x + columns[column].feature;
    Key* bits = tile + column * kTreeTileRows;
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row)
      bits[row] = std::bit_cast<Key>(source[row * features]);
  }
  const KeyTag<Key> d;
  const auto zero = hn::Set(d, Format::kZero);
  for (size_t column = 1; column < columns.size(); ++column) {
    const auto sign =
        hn::Set(d, columns[column].is_negated ? Format::kZero : 0);
    Key* keys = tile + column * kTreeTileRows;
    for (int64_t row = 0; row < rows; row += hn::Lanes(d)) {
      const auto bits = hn::Xor(hn::Load(d, keys + row), sign);
      const auto magnitude = hn::AndNot(zero, bits);
      const auto key =
          hn::IfThenElse(hn::Eq(bits, magnitude), hn::Add(zero, magnitude),
                         hn::Sub(zero, magnitude));
      const auto is_nan = hn::Gt(magnitude, hn::Set(d, Format::kInfinityBits));
      hn::Store(hn::IfThenZeroElse(is_nan, key), d, keys + row);
    }
  }
}

template <typename Key>
void Sweep(absl::Span<const SweepNode<Key>> nodes, const Key* tile,
           Key* leaves) {
  const KeyTag<Key> d;
  const int64_t lanes = hn::Lanes(d);
  for (int64_t row = 0; row < kTreeTileRows; row += kVectorsPerSweep * lanes) {
    auto a = hn::Set(d, nodes[0].from), b = a, c = a, e = a;
    for (const SweepNode<Key>& node : nodes) {
      const Key* keys = tile + row + node.column;
      const auto threshold = hn::Set(d, node.threshold);
      const auto from = hn::Set(d, node.from);
      const auto to = hn::Set(d, node.to);
      const auto moved = [&](auto leaf, int vector) HWY_ATTR {
        const auto passes =
            hn::Lt(threshold, hn::Load(d, keys + vector * lanes));
        return hn::IfThenElse(hn::And(passes, hn::Eq(leaf, from)), to, leaf);
      };
      a = moved(a, 0), b = moved(b, 1), c = moved(c, 2), e = moved(e, 3);
    }
    hn::Store(a, d, leaves + row);
    hn::Store(b, d, leaves + row + lanes);
    hn::Store(c, d, leaves + row + 2 * lanes);
    hn::Store(e, d, leaves + row + 3 * lanes);
  }
}

template <typename Key, typename Float>
void AddLeaves(const Float* values, int64_t width, const Key* leaves,
               const int64_t* offsets, int64_t count, Float* totals) {
  if (width == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) totals[offsets[i]] += values[leaves[i]];
    return;
  }
  const hn::CappedTag<Float, kLeafLanes> d;
  const int64_t lanes = hn::Lanes(d);
  const int64_t last = (width - 1) / lanes * lanes;
  for (int64_t i = 0; i < count; ++i) {
    const Float* leaf = values + leaves[i] * width;
    Float* total = totals + offsets[i];
    const auto add = [&](auto part, int64_t at) HWY_ATTR {
      hn::StoreU(hn::Add(hn::LoadU(d, total + at), part), d, total + at);
    };
    for (int64_t at = 0; at < last; at += lanes)
      add(hn::LoadU(d, leaf + at), at);
    add(hn::LoadN(d, leaf + last, width - last), last);
  }
}

template <typename Key>
TreeKernels<Key> KernelsOf() {
  using Float = typename KeyFormat<Key>::Float;
  // A node takes a vector about as long as a level takes one row.
  const int64_t lanes = hn::Lanes(KeyTag<Key>());
  return {MakeKeys<Key, Float>, Sweep<Key>, AddLeaves<Key, Float>,
          HWY_TARGET <= HWY_AVX3 ? lanes : lanes / 2};
}

}  // namespace

TreeKernels<uint32_t> NarrowTreeKernels() { return KernelsOf<uint32_t>(); }
TreeKernels<uint64_t> WideTreeKernels() { return KernelsOf<uint64_t>(); }

}  // namespace thunkrt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace thunkrt {

HWY_EXPORT(NarrowTreeKernels);
HWY_EXPORT(WideTreeKernels);

template <>
TreeKernels<uint32_t> FindTreeKernels() {
  return HWY_DYNAMIC_DISPATCH(NarrowTreeKernels)();
}

template <>
TreeKernels<uint64_t> FindTreeKernels() {
  return HWY_DYNAMIC_DISPATCH(WideTreeKernels)();
}

}  // namespace thunkrt
#endif  // HWY_ONCE
