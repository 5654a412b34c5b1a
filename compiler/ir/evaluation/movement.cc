// The operations that only move elements.

#include <algorithm>

#include "compiler/ir/evaluation/indexing.h"
#include "compiler/ir/evaluation/operations.h"
#include "compiler/ir/join_dims.h"

namespace thunkrt::evaluation {
namespace {

void Fill(Tensor& result, const Tensor& source, const View& from) {
  Copy(result.shape().dims, source, from, result, DenseView(result));
}

// The window of `sizes` at `start`, moved as little as it takes to fit.
View ClampedWindow(const Tensor& tensor, Dims start, DimsView sizes) {
  const Dims& dims = tensor.shape().dims;
  for (size_t d = 0; d < dims.size(); ++d) {
    start[d] = std::clamp<int64_t>(start[d], 0, dims[d] - sizes[d]);
  }
  View view = DenseView(tensor);
  view.offset = OffsetOf(start, view.strides);
  return view;
}

Dims ReadStarts(In scalars) {
  Dims start;
  for (const Tensor& scalar : scalars) start.push_back(AsIndex(scalar.Get(0)));
  return start;
}

}  // namespace

void Compute(const op::Broadcast& op, In in, Out out) {
  const Dims& dims = in[0].shape().dims;
  const Dims strides = RowMajorStrides(dims);
  View from{0, Dims(op.dims.size(), 0)};
  for (size_t d = 0; d < dims.size(); ++d) {
    if (dims[d] != 1) from.strides[op.dimensions[d]] = strides[d];
  }
  Fill(out[0], in[0], from);
}

void Compute(const op::Transpose& op, In in, Out out) {
  Fill(out[0], in[0], {0, Pick(DenseView(in[0]).strides, op.permutation)});
}

void Compute(const op::Slice& op, In in, Out out) {
  View from = DenseView(in[0]);
  from.offset = OffsetOf(op.starts, from.strides);
  for (size_t d = 0; d < from.strides.size(); ++d) {
    if (out[0].shape().dims[d] > 1) from.strides[d] *= op.strides[d];
  }
  Fill(out[0], in[0], from);
}

void Compute(const op::Reverse& op, In in, Out out) {
  View from = DenseView(in[0]);
  for (int64_t d : op.dimensions) {
    from.offset += (in[0].shape().dims[d] - 1) * from.strides[d];
    from.strides[d] = -from.strides[d];
  }
  Fill(out[0], in[0], from);
}

void Compute(const op::DynamicSlice& op, In in, Out out) {
  Fill(out[0], in[0],
       ClampedWindow(in[0], ReadStarts(in.subspan(1)), op.sizes));
}

void Compute(const op::DynamicUpdateSlice&, In in, Out out) {
  const Dims& sizes = in[1].shape().dims;
  Fill(out[0], in[0], DenseView(in[0]));
  Copy(sizes, in[1], DenseView(in[1]), out[0],
       ClampedWindow(out[0], ReadStarts(in.subspan(2)), sizes));
}

void Compute(const op::Pad& op, In in, Out out) {
  const Dims& padded = out[0].shape().dims;
  Fill(out[0], in[1], {0, Dims(padded.size(), 0)});
  View from = DenseView(in[0]);
  View to = DenseView(out[0]);
  Dims kept = in[0].shape().dims;
  for (size_t d = 0; d < kept.size(); ++d) {
    // Element i lands at low + i * step, which may be outside the result.
    const int64_t step = op.interior[d] + 1;
    const int64_t first = CeilDiv(std::max<int64_t>(-op.low[d], 0), step);
    const int64_t end =
        CeilDiv(std::max<int64_t>(padded[d] - op.low[d], 0), step);
    kept[d] = std::min(kept[d], end) - first;
    if (kept[d] <= 0) return;
    from.offset += first * from.strides[d];
    to.offset += (op.low[d] + first * step) * to.strides[d];
    if (kept[d] > 1) to.strides[d] *= step;
  }
  Copy(kept, in[0], from, out[0], to);
}

void Compute(const op::Reinterpret& op, In in, Out out) {
  std::copy_n(in[0].data(), op.shape.num_bytes(), out[0].mutable_data());
}

void Compute(const op::Concatenate& op, In in, Out out) {
  View to = DenseView(out[0]);
  for (const Tensor& piece : in) {
    Copy(piece.shape().dims, piece, DenseView(piece), out[0], to);
    to.offset += piece.shape().dims[op.dimension] * to.strides[op.dimension];
  }
}

void Compute(const op::Gather& op, In in, Out out) {
  if (Product(op.slice_sizes) == 0) return;
  const int rank = in[0].shape().rank();
  const Dims kept = OtherDimensions(
      rank, JoinDims({op.collapsed_slice_dims, op.operand_batching_dims}));
  const Dims strides = DenseView(out[0]).strides;
  const Dims position_strides =
      Pick(strides, OtherDimensions(strides.size(), op.offset_dims));
  View to{0, Dims(rank, 0)};
  for (size_t i = 0; i < kept.size(); ++i) {
    to.strides[kept[i]] = strides[op.offset_dims[i]];
  }
  ForEachStart({in[1], op.index_vector_dim, op.start_index_map,
                op.operand_batching_dims, op.indices_batching_dims},
               rank, [&](const Dims& position, Dims start) {
                 to.offset = OffsetOf(position, position_strides);
                 Copy(op.slice_sizes, in[0],
                      ClampedWindow(in[0], std::move(start), op.slice_sizes),
                      out[0], to);
               });
}

}  // namespace thunkrt::evaluation
