// Shape inference for gather and scatter.

#include <algorithm>

#include "base/operation_checks.h"
#include "base/operations.h"
#include "base/status.h"

namespace thunkrt::op {
namespace {

// One attribute, under the name that its operation gives it.
struct Attribute {
  std::string_view name;
  DimsView dims;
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

Dims Joined(DimsView a, DimsView b) {
  Dims joined(a.begin(), a.end());
  joined.insert(joined.end(), b.begin(), b.end());
  return joined;
}

absl::Status ExpectDisjoint(const Attribute& a, const Attribute& b, int rank) {
  return ExpectDimensions(absl::StrCat(a.name, " and ", b.name),
                          Joined(a.dims, b.dims), rank);
}

absl::Status CheckIndices(const Indexing& op, const Shape& indices) {
  if (!IsInteger(indices.type)) {
    return InvalidArgument("the indices are ", indices.ToString(),
                           ", but must be integers");
  }
  if (op.index_vector_dim < 0 || op.index_vector_dim > indices.rank()) {
    return InvalidArgument("index_vector_dim ", op.index_vector_dim,
                           " is out of range for ", indices.ToString());
  }
  const int64_t length = op.index_vector_dim == indices.rank()
                             ? 1
                             : indices.dims[op.index_vector_dim];
  if (op.index_map.dims.size() != length) {
    return InvalidArgument(op.index_map.name, " is ",
                           DimsToString(op.index_map.dims),
                           ", but an index has ", length, " components");
  }
  return absl::OkStatus();
}

absl::Status CheckBatching(const Indexing& op, const Shape& operand,
                           const Shape& indices) {
  const Attribute& batching = op.indices_batching_dims;
  RETURN_IF_ERROR(
      ExpectDimensions(batching.name, batching.dims, indices.rank()));
  if (std::ranges::count(batching.dims, op.index_vector_dim) > 0) {
    return InvalidArgument(batching.name, " include index_vector_dim");
  }
  const Dims operand_sizes = Pick(operand.dims, op.operand_batching_dims.dims);
  const Dims indices_sizes = Pick(indices.dims, batching.dims);
  if (operand_sizes != indices_sizes) {
    return InvalidArgument("the operand's batching dimensions have sizes ",
                           DimsToString(operand_sizes), ", but the indices' ",
                           DimsToString(indices_sizes));
  }
  return absl::OkStatus();
}

// The operand's dimensions that a window extends along.
Dims SpannedDimensions(const Indexing& op, int operand_rank) {
  return OtherDimensions(operand_rank, Joined(op.collapsed_dims.dims,
                                              op.operand_batching_dims.dims));
}

// Checks every attribute, and returns the sizes of the windows array's
// dimensions other than window_dims.
absl::StatusOr<Dims> CheckIndexing(const Indexing& op, const Shape& operand,
                                   const Shape& indices) {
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
  Dims batch = Pick(indices.dims,
                    OtherDimensions(indices.rank(), {op.index_vector_dim}));
  RETURN_IF_ERROR(ExpectDimensions(window.name, window.dims,
                                   static_cast<int>(batch.size() + spanned)));
  return batch;
}

absl::Status ExpectWindowFits(std::string_view what, DimsView sizes,
                              DimsView bounds) {
  bool fits = sizes.size() == bounds.size();
  for (size_t d = 0; fits && d < sizes.size(); ++d) {
    fits = sizes[d] >= 0 && sizes[d] <= bounds[d];
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument(what, " ", DimsToString(sizes), " do not fit in ",
                         DimsToString(bounds));
}

}  // namespace

Inferred InferShapes(const Gather& op, Inputs inputs) {
  RETURN_IF_ERROR(ExpectInputCount(inputs, 2));
  const Shape& operand = inputs[0];
  const Indexing indexing{
      {"offset_dims", op.offset_dims},
      {"collapsed_slice_dims", op.collapsed_slice_dims},
      {"operand_batching_dims", op.operand_batching_dims},
      {"start_index_map", op.start_index_map},
      {"start_indices_batching_dims", op.indices_batching_dims},
      op.index_vector_dim};
  ASSIGN_OR_RETURN(Dims dims, CheckIndexing(indexing, operand, inputs[1]));
  RETURN_IF_ERROR(
      ExpectWindowFits("slice_sizes", op.slice_sizes, operand.dims));
  const Dims spanned = SpannedDimensions(indexing, operand.rank());
  for (size_t i = 0; i < spanned.size(); ++i) {
    dims.insert(dims.begin() + op.offset_dims[i], op.slice_sizes[spanned[i]]);
  }
  // An empty slice has no element to give to a result that is not empty.
  const bool empty = std::ranges::count(dims, 0) > 0;
  for (int64_t d : OtherDimensions(operand.rank(), spanned)) {
    if (op.slice_sizes[d] > 1 || (op.slice_sizes[d] == 0 && !empty)) {
      return InvalidArgument("dimension ", d, " is collapsed or batching, so ",
                             "its slice size must be 1, not ",
                             op.slice_sizes[d]);
    }
  }
  return Validated({{operand.type, dims}});
}

Inferred InferShapes(const Scatter& op, Inputs inputs) {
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
      {"update_window_dims", op.update_window_dims},
      {"inserted_window_dims", op.inserted_window_dims},
      {"input_batching_dims", op.operand_batching_dims},
      {"scatter_dims_to_operand_dims", op.scatter_dims_to_operand_dims},
      {"scatter_indices_batching_dims", op.indices_batching_dims},
      op.index_vector_dim};
  ASSIGN_OR_RETURN(Dims dims,
                   CheckIndexing(indexing, operands[0], inputs[count]));
  const size_t rank = dims.size() + op.update_window_dims.size();
  if (updates[0].rank() != rank) {
    return InvalidArgument("the updates are ", updates[0].ToString(),
                           ", but must have rank ", rank);
  }
  RETURN_IF_ERROR(ExpectWindowFits(
      "the update windows", Pick(updates[0].dims, op.update_window_dims),
      Pick(operands[0].dims, SpannedDimensions(indexing, operands[0].rank()))));
  for (int64_t d : op.update_window_dims) {
    dims.insert(dims.begin() + d, updates[0].dims[d]);
  }
  for (size_t i = 0; i < count; ++i) {
    RETURN_IF_ERROR(ExpectShape(absl::StrCat("update ", i), updates[i],
                                {operands[i].type, dims}));
  }
  RETURN_IF_ERROR(
      ExpectCombiner("the combiner", op.combiner, TypesOf(operands)));
  return std::vector<Shape>(operands.begin(), operands.end());
}

}  // namespace thunkrt::op
