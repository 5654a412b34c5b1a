#include "thunks/indexing/index_walk.h"

#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

namespace thunkrt {
namespace {

using Component = IndexWalk::Component;
using Loop = IndexWalk::Loop;

// Outweighs any offset, and cannot overflow even if every component adds it.
constexpr int64_t kOutside = -2 * kMaxBytes;

template <typename T, int kBits>
int64_t ReadIndex(T stored) {
  if constexpr (kBits == 4) {
    return std::is_signed_v<T> ? ((stored & 15) ^ 8) - 8 : stored & 15;
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return std::min<uint64_t>(stored, std::numeric_limits<int64_t>::max());
  } else {
    return stored;
  }
}

template <bool kClamp>
int64_t Displacement(int64_t index, const Component& component) {
  if constexpr (kClamp) {
    return std::min(std::max<int64_t>(index, 0), component.limit) *
           component.operand_stride;
  } else {
    const bool fits = static_cast<uint64_t>(index) <= component.limit;
    return fits ? index * component.operand_stride : kOutside;
  }
}

// Finds the offsets of consecutive steps of the innermost loop.
template <bool kClamp, typename T, int kBits = 8 * sizeof(T)>
void Decode(const std::byte* indices, const Loop& loop,
            absl::Span<const Component> components, int64_t operand_offset,
            absl::Span<int64_t> offsets) {
  const int64_t operand_stride = loop.operand_stride;
  const int64_t indices_stride = loop.indices_stride;
  const auto displacement = [=](const Component& component, int64_t i) {
    const T* vector = reinterpret_cast<const T*>(indices) + i * indices_stride;
    return Displacement<kClamp>(ReadIndex<T, kBits>(vector[component.position]),
                                component);
  };
  int64_t* out = offsets.data();
  const int64_t count = offsets.size();
  if (components.size() == 1) {
    const Component only = components[0];
    for (int64_t i = 0; i < count; ++i) {
      out[i] = operand_offset + i * operand_stride + displacement(only, i);
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    out[i] = operand_offset + i * operand_stride;
  for (const Component component : components) {
    for (int64_t i = 0; i < count; ++i) out[i] += displacement(component, i);
  }
}

template <bool kClamp>
auto DecoderFor(ElementType type) {
  switch (type) {
    case ElementType::kS4:
      return Decode<kClamp, int8_t, 4>;
    case ElementType::kS8:
      return Decode<kClamp, int8_t>;
    case ElementType::kS16:
      return Decode<kClamp, int16_t>;
    case ElementType::kS32:
      return Decode<kClamp, int32_t>;
    case ElementType::kU4:
      return Decode<kClamp, uint8_t, 4>;
    case ElementType::kU8:
      return Decode<kClamp, uint8_t>;
    case ElementType::kU16:
      return Decode<kClamp, uint16_t>;
    case ElementType::kU32:
      return Decode<kClamp, uint32_t>;
    case ElementType::kU64:
      return Decode<kClamp, uint64_t>;
    default:
      return Decode<kClamp, int64_t>;
  }
}

bool Continues(const Loop& outer, const Loop& inner) {
  return outer.operand_stride == inner.size * inner.operand_stride &&
         outer.indices_stride == inner.size * inner.indices_stride &&
         outer.windows_stride == inner.size * inner.windows_stride;
}

}  // namespace

// What gather and scatter have in common.
struct IndexWalk::Attributes {
  const Dims& window_dims;
  const Dims& collapsed_dims;
  const Dims& operand_batching_dims;
  const Dims& indices_batching_dims;
  const Dims& index_map;
  int64_t index_vector_dim;
  bool index_order_matters;
};

IndexWalk::IndexWalk(const op::Gather& op, const Shape& operand,
                     const Shape& indices, const Shape& result)
    : decode_(DecoderFor<true>(indices.type)) {
  Plan({op.offset_dims, op.collapsed_slice_dims, op.operand_batching_dims,
        op.indices_batching_dims, op.start_index_map, op.index_vector_dim,
        /*index_order_matters=*/false},
       operand, indices, result);
}

IndexWalk::IndexWalk(const op::Scatter& op, const Shape& operand,
                     const Shape& indices, const Shape& updates)
    : decode_(DecoderFor<false>(indices.type)) {
  Plan(
      {op.update_window_dims, op.inserted_window_dims, op.operand_batching_dims,
       op.indices_batching_dims, op.scatter_dims_to_operand_dims,
       op.index_vector_dim, /*index_order_matters=*/true},
      operand, indices, updates);
}

void IndexWalk::Plan(const Attributes& op, const Shape& operand,
                     const Shape& indices, const Shape& windows) {
  if (operand.num_elements() == 0 || windows.num_elements() == 0) return;
  index_bytes_ = ByteWidth(indices.type);
  const Dims operand_strides = RowMajorStrides(operand.dims);
  const Dims windows_strides = RowMajorStrides(windows.dims);
  Dims indices_strides = RowMajorStrides(indices.dims);
  indices_strides.push_back(0);  // For an implicit index_vector_dim.

  std::vector<Loop> loops;
  for (int d = 0; d < windows.rank(); ++d) {
    loops.push_back(
        {.size = windows.dims[d], .windows_stride = windows_strides[d]});
  }
  Dims unspanned = op.collapsed_dims;
  unspanned.insert(unspanned.end(), op.operand_batching_dims.begin(),
                   op.operand_batching_dims.end());
  const Dims spanned = OtherDimensions(operand.rank(), unspanned);
  Dims window_sizes(operand.rank(), 1);
  for (size_t i = 0; i < spanned.size(); ++i) {
    Loop& loop = loops[op.window_dims[i]];
    loop.operand_stride = operand_strides[spanned[i]];
    loop.indexed = std::ranges::count(op.index_map, spanned[i]) > 0;
    window_sizes[spanned[i]] = loop.size;
  }
  const Dims batch = OtherDimensions(windows.rank(), op.window_dims);
  for (int64_t i = 0; i < batch.size(); ++i) {
    loops[batch[i]].indices_stride =
        indices_strides[i < op.index_vector_dim ? i : i + 1];
  }
  for (size_t i = 0; i < op.indices_batching_dims.size(); ++i) {
    const int64_t d = op.indices_batching_dims[i];
    loops[batch[d < op.index_vector_dim ? d : d - 1]].operand_stride =
        operand_strides[op.operand_batching_dims[i]];
  }
  for (int64_t i = 0; i < op.index_map.size(); ++i) {
    const int64_t d = op.index_map[i];
    components_.push_back({i * indices_strides[op.index_vector_dim],
                           operand.dims[d] - window_sizes[d],
                           operand_strides[d]});
  }

  // Windows collide only along indexed dimensions, so those alone must be
  // inside every loop over the indices.
  std::erase_if(loops, [](const Loop& loop) { return loop.size == 1; });
  if (op.index_order_matters) {
    const auto inside =
        std::find_if(loops.rbegin(), loops.rend(),
                     [](auto& loop) { return loop.indices_stride != 0; });
    std::stable_partition(loops.begin(), inside.base(),
                          [](const Loop& loop) { return !loop.indexed; });
  }
  SetLoops(loops);
}

void IndexWalk::SetLoops(const std::vector<Loop>& loops) {
  for (const Loop& loop : loops) {
    if (loops_.empty() || !Continues(loops_.back(), loop)) {
      loops_.push_back(loop);
      continue;
    }
    const Loop outer = loops_.back();
    loops_.back() = loop;
    loops_.back().size *= outer.size;
    loops_.back().indexed |= outer.indexed;
  }
  if (!loops_.empty() && Continues(loops_.back(), {1, 1, 0, 1})) {
    run_length_ = loops_.back().size;
    runs_are_aligned_ = !loops_.back().indexed;
    loops_.pop_back();
  }
  if (loops_.empty()) loops_.push_back({.windows_stride = run_length_});
  num_runs_ = 1;
  for (size_t d = loops_.size(); d-- > 0;) {
    windows_in_order_ &= loops_[d].windows_stride == num_runs_ * run_length_;
    num_runs_ *= loops_[d].size;
  }
}

void IndexWalk::Visit(const std::byte* indices, int64_t begin, int64_t end,
                      Visitor visitor) const {
  if (begin >= end) return;
  const size_t innermost = loops_.size() - 1;
  std::array<int64_t, kMaxRank> position;
  int64_t operand_offset = 0;
  int64_t indices_offset = 0;
  int64_t windows_offset = 0;
  const auto move = [&](size_t d, int64_t steps) {
    position[d] += steps;
    operand_offset += steps * loops_[d].operand_stride;
    indices_offset += steps * loops_[d].indices_stride;
    windows_offset += steps * loops_[d].windows_stride;
  };
  int64_t rest = begin;
  for (size_t d = innermost + 1; d-- > 0;) {
    position[d] = 0;
    if (rest == 0) continue;
    move(d, rest % loops_[d].size);
    rest /= loops_[d].size;
  }

  std::array<int64_t, kMaxRuns> offsets;
  while (begin < end) {
    const int64_t count =
        windows_in_order_ ? std::min(kMaxRuns, end - begin) : 1;
    const int64_t first = windows_offset;
    for (int64_t done = 0; done < count;) {
      const Loop& loop = loops_[innermost];
      const int64_t steps =
          std::min(count - done, loop.size - position[innermost]);
      decode_(indices + indices_offset * index_bytes_, loop, components_,
              operand_offset, absl::MakeSpan(offsets.data() + done, steps));
      done += steps;
      move(innermost, steps);
      for (size_t d = innermost; d > 0 && position[d] == loops_[d].size; --d) {
        move(d, -loops_[d].size);
        move(d - 1, 1);
      }
    }
    visitor(absl::MakeSpan(offsets.data(), count), first);
    begin += count;
  }
}

}  // namespace thunkrt
