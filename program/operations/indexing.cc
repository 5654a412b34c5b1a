#include "program/operations/indexing.h"

#include <algorithm>

#include "base/status.h"
#include "program/operations/elements.h"
#include "program/operations/shape_checks.h"

namespace thunkrt::op {
namespace {

// One attribute, under the name that its operation gives it.
struct Attribute {
  std::string_view name;
  const Dims& dims;
};

// Gather and scatter both move windows between an operand and a "windows"
// array (the result, or the updates), and describe them alike.
struct Indexing {
  Attribute window_dims;     // In the windows array.
  Attribute collapsed_dims;  // The rest are in the operand...
  Attribute operand_batching_dims;
  Attribute index_map;
  Attribute indices_batching_dims;  // ...but these are in the indices.
  int64_t index_vector_dim = 0;
};

absl::Status ExpectDisjoint(const Attribute& a, const Attribute& b, int rank) {
  return ExpectDimensions(absl::StrCat(a.name, " and ", b.name),
                          JoinDims({a.dims, b.dims}), rank);
}

absl::Status CheckIndices(const Indexing& op, const SymbolicShape& indices) {
  if (!IsInteger(indices.type)) {
    return InvalidArgument("the indices are ", indices.ToString(),
                           ", but must be integers");
  }
  if (op.index_vector_dim < 0 || op.index_vector_dim > indices.rank()) {
    return InvalidArgument("index_vector_dim ", op.index_vector_dim,
                           " is out of range for ", indices.ToString());
  }
  const Size length = op.index_vector_dim == indices.rank()
                          ? 1
                          : indices.dims[op.index_vector_dim];
  return Require(Equal(op.index_map.dims.size(), length), op.index_map.name,
                 " is ", DimsToString(op.index_map.dims), ", but an index has ",
                 length, " components");
}

absl::Status CheckBatching(const Indexing& op, const SymbolicShape& operand,
                           const SymbolicShape& indices) {
  const Attribute& batching = op.indices_batching_dims;
  RETURN_IF_ERROR(
      ExpectDimensions(batching.name, batching.dims, indices.rank()));
  if (std::ranges::count(batching.dims, op.index_vector_dim) > 0) {
    return InvalidArgument(batching.name, " include index_vector_dim");
  }
  const Sizes operand_sizes = Pick(operand.dims, op.operand_batching_dims.dims);
  const Sizes indices_sizes = Pick(indices.dims, batching.dims);
  return Require(AllEqual(operand_sizes, indices_sizes),
                 "the operand's batching dimensions have sizes ", operand_sizes,
                 ", but the indices' ", indices_sizes);
}

// The operand's dimensions that a window extends along.
Dims SpannedDimensions(const Indexing& op, int operand_rank) {
  return OtherDimensions(
      operand_rank,
      JoinDims({op.collapsed_dims.dims, op.operand_batching_dims.dims}));
}

// Checks every attribute, and returns the sizes of the windows array's
// dimensions other than window_dims.
absl::StatusOr<Sizes> CheckIndexing(const Indexing& op,
                                    const SymbolicShape& operand,
                                    const SymbolicShape& indices) {
  const int rank = operand.rank();
  RETURN_IF_ERROR(CheckIndices(op, indices));
  RETURN_IF_ERROR(
      ExpectDisjoint(op.collapsed_dims, op.operand_batching_dims, rank));
  RETURN_IF_ERROR(ExpectDisjoint(op.index_map, op.operand_batching_dims, rank));
  RETURN_IF_ERROR(CheckBatching(op, operand, indices));
  const Attribute& window = op.window_dims;
  const size_t spanned = SpannedDimensions(op, rank).size();
  if (window.dims.size() != spanned) {
    return InvalidArgument(
        window.name, " is ", DimsToString(window.dims), ", but ", spanned,
        " dimensions of ", operand.ToString(), " are in neither ",
        op.collapsed_dims.name, " nor ", op.operand_batching_dims.name);
  }
  if (!std::ranges::is_sorted(window.dims)) {
    return InvalidArgument(window.name, " ", DimsToString(window.dims),
                           " are not sorted");
  }
  Sizes batch = Pick(indices.dims,
                     OtherDimensions(indices.rank(), {op.index_vector_dim}));
  RETURN_IF_ERROR(ExpectDimensions(window.name, window.dims,
                                   static_cast<int>(batch.size() + spanned)));
  return batch;
}

}  // namespace

Inferred Gather::InferShapes(Inputs inputs) const {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 2));
  const SymbolicShape& operand = inputs[0];
  const Indexing indexing{
      {"offset_dims", offset_dims},
      {"collapsed_slice_dims", collapsed_slice_dims},
      {"operand_batching_dims", operand_batching_dims},
      {"start_index_map", start_index_map},
      {"start_indices_batching_dims", indices_batching_dims},
      index_vector_dim};
  ASSIGN_OR_RETURN(Sizes dims, CheckIndexing(indexing, operand, inputs[1]));
  RETURN_IF_ERROR(ExpectWindowFits("slice_sizes", slice_sizes, operand.dims));
  const Dims spanned = SpannedDimensions(indexing, operand.rank());
  for (size_t i = 0; i < spanned.size(); ++i) {
    dims.insert(dims.begin() + offset_dims[i], slice_sizes[spanned[i]]);
  }
  // An empty slice has no element to give to a result that is not empty.
  for (int64_t d : OtherDimensions(operand.rank(), spanned)) {
    const Size size = slice_sizes[d];
    if (size == 1) continue;
    RETURN_IF_ERROR(
        Require((size <= 1) & ((size > 0) | Equal(Product(dims), 0)),
                "dimension ", d, " is collapsed or batching, so ",
                "its slice size must be 1, not ", size));
  }
  return Validated({{operand.type, dims}});
}

void Gather::Evaluate(In in, Out out) const {
  const Dims sizes = Fixed(slice_sizes);
  if (Product(sizes) == 0) return;
  const int rank = in[0].shape().rank();
  const Dims kept = OtherDimensions(
      rank, JoinDims({collapsed_slice_dims, operand_batching_dims}));
  const Dims strides = DenseView(out[0]).strides;
  const Dims position_strides =
      Pick(strides, OtherDimensions(strides.size(), offset_dims));
  View to{0, Dims(rank, 0)};
  for (size_t i = 0; i < kept.size(); ++i) {
    to.strides[kept[i]] = strides[offset_dims[i]];
  }
  ForEachStart({in[1], index_vector_dim, start_index_map, operand_batching_dims,
                indices_batching_dims},
               rank, [&](const Dims& position, Dims start) {
                 to.offset = OffsetOf(position, position_strides);
                 CopyElements(sizes, in[0],
                              ClampedWindow(in[0], std::move(start), sizes),
                              out[0], to);
               });
}

Inferred Scatter::InferShapes(Inputs inputs) const {
  if (inputs.size() < 3 || inputs.size() % 2 != 1) {
    return InvalidArgument(
        "expected operands, indices and updates for each operand, but got ",
        inputs.size(), " inputs");
  }
  const size_t count = inputs.size() / 2;
  const Inputs operands = inputs.first(count);
  const Inputs updates = inputs.last(count);
  RETURN_IF_ERROR(ExpectSameDims("the operands", operands));
  const Indexing indexing{
      {"update_window_dims", update_window_dims},
      {"inserted_window_dims", inserted_window_dims},
      {"input_batching_dims", operand_batching_dims},
      {"scatter_dims_to_operand_dims", scatter_dims_to_operand_dims},
      {"scatter_indices_batching_dims", indices_batching_dims},
      index_vector_dim};
  ASSIGN_OR_RETURN(Sizes dims,
                   CheckIndexing(indexing, operands[0], inputs[count]));
  const size_t rank = dims.size() + update_window_dims.size();
  if (updates[0].rank() != rank) {
    return InvalidArgument("the updates are ", updates[0].ToString(),
                           ", but must have rank ", rank);
  }
  RETURN_IF_ERROR(ExpectWindowFits(
      "the update windows", Pick(updates[0].dims, update_window_dims),
      Pick(operands[0].dims, SpannedDimensions(indexing, operands[0].rank()))));
  for (int64_t d : update_window_dims) {
    dims.insert(dims.begin() + d, updates[0].dims[d]);
  }
  for (size_t i = 0; i < count; ++i) {
    RETURN_IF_ERROR(ExpectShape(absl::StrCat("update ", i), updates[i],
                                {operands[i].type, dims}));
  }
  RETURN_IF_ERROR(ExpectCombiner("the combiner", combiner, TypesOf(operands)));
  return std::vector<SymbolicShape>(operands.begin(), operands.end());
}

double Scatter::Work(Inputs inputs, Inputs results) const {
  return Elements(inputs.last(results.size()));
}

void Scatter::Evaluate(In in, Out out) const {
  const In updates = in.subspan(out.size() + 1);
  const Dims& dims = out[0].shape().dims;
  const int rank = out[0].shape().rank();
  const View dense = DenseView(out[0]);
  for (size_t i = 0; i < out.size(); ++i)
    CopyElements(dims, in[i], dense, out[i], dense);
  if (updates[0].shape().num_elements() == 0) return;

  const Dims kept = OtherDimensions(
      rank, JoinDims({inserted_window_dims, operand_batching_dims}));
  const Dims strides = DenseView(updates[0]).strides;
  const Dims position_strides =
      Pick(strides, OtherDimensions(strides.size(), update_window_dims));
  Dims window(rank, 1);
  Dims window_strides(rank, 0);
  for (size_t i = 0; i < kept.size(); ++i) {
    window[kept[i]] = updates[0].shape().dims[update_window_dims[i]];
    window_strides[kept[i]] = strides[update_window_dims[i]];
  }
  const auto update = [&](const Dims& position, const Dims& start) {
    for (int d = 0; d < rank; ++d) {
      if (start[d] < 0 || start[d] > dims[d] - window[d]) return;
    }
    ForEachIndex(window, [&](const Dims& index, int64_t) {
      const int64_t to =
          OffsetOf(start, dense.strides) + OffsetOf(index, dense.strides);
      const int64_t from = OffsetOf(position, position_strides) +
                           OffsetOf(index, window_strides);
      SetAll(out, to,
             Combine(combiner, GetAll(out, to), GetAll(updates, from)));
    });
  };
  ForEachStart({in[out.size()], index_vector_dim, scatter_dims_to_operand_dims,
                operand_batching_dims, indices_batching_dims},
               rank, update);
}

}  // namespace thunkrt::op
