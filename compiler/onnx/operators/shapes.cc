// Operators that read an array's shape, or arrange its elements in another.

#include <algorithm>

#include "compiler/onnx/operators/matmul.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

Arrays ShapeOf(const Call& call) {
  const Array x = call.Input(0);
  const auto position = [&](std::string_view name, int64_t fallback) {
    const int64_t given = call.Int(name, fallback);
    return std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0,
                               x.rank());
  };
  const int64_t start = position("start", 0);
  const int64_t end = std::max(position("end", x.rank()), start);
  return {
      call.emitter().Vector(DimsView(x.dims()).subspan(start, end - start))};
}

Arrays Size(const Call& call) {
  return {call.emitter().Integer(call.Input(0).size())};
}

Arrays Reshape(const Call& call) {
  const Array x = call.Input(0);
  Dims dims = call.InputInts(1);
  if (call.Flag("allowzero")) return {x.Reshape(dims)};
  for (size_t d = 0; d < dims.size(); ++d) {
    if (dims[d] == 0) dims[d] = x.dim(d);
  }
  // Of an empty array, -1 takes what the sizes other than 0 leave.
  const auto unknown = std::ranges::find(dims, -1);
  if (unknown != dims.end() && std::ranges::count(dims, 0) > 0) {
    Dims from = x.dims();
    Dims to = dims;
    std::ranges::replace(from, 0, 1);
    std::ranges::replace(to, 0, 1);
    *unknown = x.Zeros(from).Reshape(to).dim(unknown - dims.begin());
  }
  return {x.Reshape(dims)};
}

Arrays Flatten(const Call& call) {
  const Array x = call.Input(0);
  const int64_t axis = call.Int("axis", 1);
  return {x.Reshape({Product(x.DimsBefore(axis)), Product(x.DimsFrom(axis))})};
}

Arrays Squeeze(const Call& call) {
  const Array x = call.Input(0);
  const Dims axes = x.Axes(call.IntsOrInput("axes", 1, Dims()));
  Dims dims = Pick(x.dims(), OtherDimensions(x.rank(), axes));
  if (axes.empty()) std::erase(dims, 1);
  return {x.Reshape(dims)};
}

Arrays Unsqueeze(const Call& call) {
  const Array x = call.Input(0);
  const Dims axes = call.IntsOrInput("axes", 1);
  const Array like = x.Zeros(Dims(x.rank() + axes.size(), 1));
  const Dims kept = OtherDimensions(like.rank(), like.Axes(axes));
  if (!call.ok()) return {};
  Dims dims = like.dims();
  for (int d = 0; d < x.rank(); ++d) dims[kept[d]] = x.dim(d);
  return {x.Reshape(dims)};
}

Arrays Transpose(const Call& call) {
  const Array x = call.Input(0);
  const Dims permutation =
      call.Ints("perm", Layout::RowMajor(x.rank()).minor_to_major);
  if (x.rank() == 2 && permutation == Dims{1, 0}) return {TransposeMatrices(x)};
  return {x.Transpose(permutation)};
}

Arrays Expand(const Call& call) {
  const Array x = call.Input(0);
  return {x.BroadcastTo(Equal(x, x.Zeros(call.InputInts(1))).dims())};
}

Arrays Tile(const Call& call) {
  Array x = call.Input(0);
  const Dims repeats = call.InputInts(1);
  if (repeats.size() != x.rank()) {
    return call.Invalid("cannot tile ", x.shape().ToString(), " by ",
                        DimsToString(repeats));
  }
  for (size_t d = 0; d < repeats.size(); ++d) {
    if (repeats[d] == 1) continue;
    const Array once = x.Unsqueeze(d);
    x = once.BroadcastTo(once.DimsWith(d, repeats[d])).Flatten(d, 2);
  }
  return {x};
}

Arrays DepthToSpace(const Call& call) {
  const Array x = call.Input(0);
  const int64_t size = call.Count("blocksize");
  const Array blocks =
      call.Choice("mode", {"DCR", "CRD"}) == "DCR"
          ? x.Unflatten(1, {size, size, -1}).Transpose({0, 3, 4, 1, 5, 2})
          : x.Unflatten(1, {-1, size, size}).Transpose({0, 1, 4, 2, 5, 3});
  return {blocks.Flatten(4, 2).Flatten(2, 2)};
}

Arrays SpaceToDepth(const Call& call) {
  const int64_t size = call.Count("blocksize");
  const Array blocks =
      call.Input(0).Unflatten(3, {-1, size}).Unflatten(2, {-1, size});
  const Dims order = call.Choice("mode", {"DCR", "CRD"}) == "DCR"
                         ? Dims{0, 3, 5, 1, 2, 4}
                         : Dims{0, 1, 3, 5, 2, 4};
  return {blocks.Transpose(order).Flatten(1, 3)};
}

}  // namespace

Operators ShapeOperators() {
  return {
      {"DepthToSpace", DepthToSpace, kOnlySelects},
      {"Expand", Expand, kOnlySelects},
      {"Flatten", Flatten, kOnlySelects},
      {"Reshape", Reshape, kOnlySelects},
      {"Shape", ShapeOf},
      {"Size", Size},
      {"SpaceToDepth", SpaceToDepth, kOnlySelects},
      {"Squeeze", Squeeze, kOnlySelects},
      {"Tile", Tile, kOnlySelects},
      {"Transpose", Transpose, kOnlySelects},
      {"Unsqueeze", Unsqueeze, kOnlySelects},
  };
}

}  // namespace thunkrt::onnx_import
