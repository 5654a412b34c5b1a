#include "thunks/indexing/index_walk.h"

#include <algorithm>
#include <array>

namespace thunkrt {
namespace {

using Loop = IndexWalk::Loop;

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
    : kernels_(FindIndexKernels(indices.type, OutOfRange::kClamp)) {
  Plan({op.offset_dims, op.collapsed_slice_dims, op.operand_batching_dims,
        op.indices_batching_dims, op.start_index_map, op.index_vector_dim,
        /*index_order_matters=*/false},
       operand, indices, result);
}

IndexWalk::IndexWalk(const op::Scatter& op, const Shape& operand,
                     const Shape& indices, const Shape& updates)
    : kernels_(FindIndexKernels(indices.type, OutOfRange::kMakeNegative)) {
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

void IndexWalk::Decode(const std::byte* indices, int64_t operand_offset,
                       absl::Span<int64_t> offsets) const {
  const Loop& loop = loops_.back();
  const auto span_of = [&](const Component& component) {
    return IndexSpan{indices + component.position * index_bytes_,
                     loop.indices_stride, std::ssize(offsets), component.limit,
                     component.operand_stride};
  };
  if (components_.empty()) {
    for (int64_t i = 0; i < offsets.size(); ++i)
      offsets[i] = operand_offset + i * loop.operand_stride;
    return;
  }
  kernels_.start(span_of(components_[0]), operand_offset, loop.operand_stride,
                 offsets.data());
  for (size_t c = 1; c < components_.size(); ++c)
    kernels_.move(span_of(components_[c]), offsets.data());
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
      Decode(indices + indices_offset * index_bytes_, operand_offset,
             absl::MakeSpan(offsets.data() + done, steps));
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
