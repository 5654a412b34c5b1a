#include "program/operations/elements.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/axes.h"

namespace thunkrt::op {
namespace {

// The side of the squares that a transposing copy works in: their rows stay in
// the first-level cache even when they are a power of two apart.
constexpr int64_t kTileSide = 16;

// One dimension of a copy, with strides in bytes.
struct Loop {
  int64_t size = 1;
  int64_t from = 0;
  int64_t to = 0;
};

// The fewest loops that visit the same elements, outermost first; at least two.
std::vector<Loop> LoopsOfCopy(DimsView dims, const View& from, const View& to,
                              int64_t width) {
  Axes axes;
  for (size_t d = 0; d < dims.size(); ++d) {
    axes.push_back({dims[d], {from.strides[d], to.strides[d]}});
  }
  JoinLoops(axes);
  std::vector<Loop> loops(2);
  for (const auto& [size, strides] : axes) {
    loops.push_back({size, strides[0] * width, strides[1] * width});
  }
  return loops;
}

template <int64_t kWidth>
void CopyMatrix(Loop rows, Loop columns, const std::byte* from, std::byte* to) {
  if (columns.from == kWidth && columns.to == kWidth) {
    for (int64_t r = 0; r < rows.size; ++r) {
      std::memcpy(to + r * rows.to, from + r * rows.from,
                  columns.size * kWidth);
    }
    return;
  }
  const int64_t step = columns.from == 0 ? columns.size : kTileSide;
  for (int64_t top = 0; top < rows.size; top += kTileSide) {
    const int64_t bottom = std::min(top + kTileSide, rows.size);
    for (int64_t left = 0; left < columns.size; left += step) {
      const int64_t right = std::min(left + step, columns.size);
      for (int64_t r = top; r < bottom; ++r) {
        for (int64_t c = left; c < right; ++c) {
          std::memcpy(to + r * rows.to + c * columns.to,
                      from + r * rows.from + c * columns.from, kWidth);
        }
      }
    }
  }
}

auto MatrixCopier(int64_t width) {
  switch (width) {
    case 1:
      return CopyMatrix<1>;
    case 2:
      return CopyMatrix<2>;
    case 4:
      return CopyMatrix<4>;
    case 8:
      return CopyMatrix<8>;
    default:
      return CopyMatrix<16>;
  }
}

}  // namespace

void ForEachIndex(DimsView dims,
                  absl::FunctionRef<void(const Dims&, int64_t)> visit) {
  if (Product(dims) == 0) return;
  Dims index(dims.size(), 0);
  int64_t number = 0;
  do {
    visit(index, number++);
  } while (NextIndex(dims, absl::MakeSpan(index)));
}

int64_t OffsetOf(DimsView index, DimsView strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(),
                            int64_t{0});
}

int64_t AsIndex(const Scalar& value) {
  const int64_t index = value.AsInt();
  return IsUnsignedInteger(value.type()) && index < 0 ? INT64_MAX : index;
}

Dims WindowSizes(const Window& window) {
  Dims sizes;
  for (const WindowDimension& w : window) sizes.push_back(w.size);
  return sizes;
}

std::optional<int64_t> OffsetUnderWindow(const Window& window, DimsView index,
                                         DimsView tap, DimsView dims,
                                         DimsView strides) {
  int64_t offset = 0;
  for (size_t d = 0; d < window.size(); ++d) {
    const WindowDimension& w = window[d];
    const int64_t dilated =
        index[d] * w.stride + tap[d] * w.window_dilation - w.padding_low;
    const int64_t position = dilated / w.base_dilation;
    if (dilated < 0 || dilated % w.base_dilation != 0 || position >= dims[d]) {
      return std::nullopt;
    }
    offset += position * strides[d];
  }
  return offset;
}

void ForEachStart(
    const IndexVectors& vectors, int rank,
    absl::FunctionRef<void(const Dims& position, Dims start)> visit) {
  const Dims& dims = vectors.indices.shape().dims;
  const int64_t vector_dim = vectors.index_vector_dim;
  const Dims strides = RowMajorStrides(dims);
  const Dims outer = OtherDimensions(dims.size(), {vector_dim});
  const Dims outer_strides = Pick(strides, outer);
  const int64_t step = vector_dim < dims.size() ? strides[vector_dim] : 0;
  ForEachIndex(Pick(dims, outer), [&](const Dims& position, int64_t) {
    Dims start(rank, 0);
    const int64_t first = OffsetOf(position, outer_strides);
    for (size_t i = 0; i < vectors.operand_dims.size(); ++i) {
      start[vectors.operand_dims[i]] =
          AsIndex(vectors.indices.Get(first + i * step));
    }
    for (size_t i = 0; i < vectors.operand_batching_dims.size(); ++i) {
      const int64_t d = vectors.indices_batching_dims[i];
      start[vectors.operand_batching_dims[i]] =
          position[d > vector_dim ? d - 1 : d];
    }
    visit(position, std::move(start));
  });
}

View DenseView(const Tensor& tensor) {
  return {0, RowMajorStrides(tensor.shape().dims)};
}

void CopyElements(DimsView dims, const Tensor& source, const View& from,
                  Tensor& target, const View& to) {
  if (Product(dims) == 0) return;
  const int64_t width = ByteWidth(source.shape().type);
  std::vector<Loop> loops = LoopsOfCopy(dims, from, to, width);
  const Loop columns = loops.back();
  loops.pop_back();
  // The loop that reads most closely runs next to the one that writes so.
  const auto closest =
      std::ranges::min_element(loops, {}, [](const Loop& loop) {
        return loop.size == 1 ? INT64_MAX : std::abs(loop.from);
      });
  const Loop rows = *closest;
  loops.erase(closest);

  Dims sizes, from_strides, to_strides;
  for (const Loop& loop : loops) {
    sizes.push_back(loop.size);
    from_strides.push_back(loop.from);
    to_strides.push_back(loop.to);
  }
  const auto copy_matrix = MatrixCopier(width);
  const std::byte* in = source.data() + from.offset * width;
  std::byte* out = target.mutable_data() + to.offset * width;
  ForEachIndex(sizes, [&](const Dims& index, int64_t) {
    copy_matrix(rows, columns, in + OffsetOf(index, from_strides),
                out + OffsetOf(index, to_strides));
  });
}

void Fill(Tensor& result, const Tensor& source, const View& from) {
  CopyElements(result.shape().dims, source, from, result, DenseView(result));
}

View ClampedWindow(const Tensor& tensor, Dims start, DimsView sizes) {
  const Dims& dims = tensor.shape().dims;
  for (size_t d = 0; d < dims.size(); ++d) {
    start[d] = std::clamp<int64_t>(start[d], 0, dims[d] - sizes[d]);
  }
  View view = DenseView(tensor);
  view.offset = OffsetOf(start, view.strides);
  return view;
}

void ForEachLine(DimsView dims, int64_t dimension,
                 absl::FunctionRef<void(Dims offsets)> visit) {
  const Dims strides = RowMajorStrides(dims);
  Dims others(dims.begin(), dims.end());
  others[dimension] = 1;
  ForEachIndex(others, [&](const Dims& index, int64_t) {
    Dims offsets = Sequence(dims[dimension]);
    const int64_t first = OffsetOf(index, strides);
    for (int64_t& offset : offsets)
      offset = first + offset * strides[dimension];
    visit(std::move(offsets));
  });
}

Scalars GetAll(In arrays, int64_t offset) {
  Scalars elements;
  for (const Tensor& array : arrays) elements.push_back(array.Get(offset));
  return elements;
}

void SetAll(Out arrays, int64_t offset, const Scalars& elements) {
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i].Set(offset, elements[i]);
}

Scalars Combine(const Expression& combiner, Scalars accumulators,
                const Scalars& elements) {
  accumulators.insert(accumulators.end(), elements.begin(), elements.end());
  return combiner.Evaluate(accumulators);
}

bool Holds(const Expression& predicate, const Scalars& inputs) {
  return predicate.Evaluate(inputs)[0].AsInt() != 0;
}

}  // namespace thunkrt::op
