#include "thunks/indexing/index_walk.h"

#include <algorithm>
#include <array>

#include "base/axes.h"

namespace thunkrt {
namespace {

constexpr int kOperand = 0, kIndices = 1, kWindows = 2;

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
    loops.push_back({windows.dims[d], {0, 0, windows_strides[d]}});
  }
  Dims unspanned = op.collapsed_dims;
  unspanned.insert(unspanned.end(), op.operand_batching_dims.begin(),
                   op.operand_batching_dims.end());
  const Dims spanned = OtherDimensions(operand.rank(), unspanned);
  Dims window_sizes(operand.rank(), 1);
  for (size_t i = 0; i < spanned.size(); ++i) {
    Loop& loop = loops[op.window_dims[i]];
    loop.strides[kOperand] = operand_strides[spanned[i]];
    loop.indexed = std::ranges::count(op.index_map, spanned[i]) > 0;
    window_sizes[spanned[i]] = loop.size;
  }
  const Dims batch = OtherDimensions(windows.rank(), op.window_dims);
  for (int64_t i = 0; i < batch.size(); ++i) {
    loops[batch[i]].strides[kIndices] =
        indices_strides[i < op.index_vector_dim ? i : i + 1];
  }
  for (size_t i = 0; i < op.indices_batching_dims.size(); ++i) {
    const int64_t d = op.indices_batching_dims[i];
    loops[batch[d < op.index_vector_dim ? d : d - 1]].strides[kOperand] =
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
                     [](auto& loop) { return loop.strides[kIndices] != 0; });
    std::stable_partition(loops.begin(), inside.base(),
                          [](const Loop& loop) { return !loop.indexed; });
  }
  SetLoops(loops);
}

void IndexWalk::SetLoops(const std::vector<Loop>& loops) {
  loops_ = loops;
  JoinLoops(loops_);
  if (!loops_.empty() &&
      loops_.back().strides == std::array<int64_t, 3>{1, 0, 1}) {
    run_length_ = loops_.back().size;
    runs_are_aligned_ = std::ranges::none_of(loops, [&](const Loop& loop) {
      return loop.indexed && loop.strides[kWindows] < run_length_;
    });
    loops_.pop_back();
  }
  if (loops_.empty()) loops_.push_back({1, {0, 0, run_length_}});
  num_runs_ = 1;
  for (size_t d = loops_.size(); d-- > 0;) {
    windows_in_order_ &= loops_[d].strides[kWindows] == num_runs_ * run_length_;
    num_runs_ *= loops_[d].size;
  }
}

void IndexWalk::Decode(const std::byte* indices, int64_t operand_offset,
                       absl::Span<int64_t> offsets) const {
  const Loop& loop = loops_.back();
  const auto span_of = [&](const Component& component) {
    return IndexSpan{indices + component.position * index_bytes_,
                     loop.strides[kIndices], std::ssize(offsets),
                     component.limit, component.operand_stride};
  };
  if (components_.empty()) {
    for (int64_t i = 0; i < offsets.size(); ++i)
      offsets[i] = operand_offset + i * loop.strides[kOperand];
    return;
  }
  kernels_.start(span_of(components_[0]), operand_offset,
                 loop.strides[kOperand], offsets.data());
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
    operand_offset += steps * loops_[d].strides[kOperand];
    indices_offset += steps * loops_[d].strides[kIndices];
    windows_offset += steps * loops_[d].strides[kWindows];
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
