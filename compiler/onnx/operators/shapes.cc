// Operators that read an array's shape, or arrange its elements in another.

#include <algorithm>

#include "compiler/onnx/operators/axis_list.h"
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
  return {call.emitter().Vector(
      Sizes(SizesView(x.dims()).subspan(start, end - start)))};
}

Arrays SizeOf(const Call& call) {
  return {call.emitter().Integer(call.Input(0).size())};
}

// What -1 stands for when `x` is reshaped, where `others` has 1 in its place.
Size Remaining(Array x, const Sizes& others) {
  const Size known = Product(others);
  const std::optional<Size> exact = ExactQuotient(x.size(), known);
  if (exact && Always(*exact > 0)) return *exact;
  if (PresumeIfUsual(known > 0)) return FloorDiv(x.size(), known);
  // Of an empty array, it takes what the sizes other than 0 leave.
  const auto without_zeros = [](Sizes sizes) {
    for (Size& size : sizes) size = Max(size, 1);
    return Product(sizes);
  };
  const Size from = Select(known > 0, x.size(), without_zeros(x.dims()));
  const Size to = without_zeros(others);
  return FloorDiv(from, to);
}

Arrays Reshape(const Call& call) {
  const Array x = call.Input(0);
  const Sizes given = call.InputSizes(1);
  const bool copies = !call.Flag("allowzero");
  if (given.size() > kMaxRank) return {x.Reshape(given)};
  Sizes dims = given;
  std::vector<Claim> is_rest;
  Size num_rests = 0;
  for (size_t d = 0; d < dims.size(); ++d) {
    Size& size = dims[d];
    const Size own = d < x.rank() ? x.dim(d) : 0;
    const bool is_plain = size == own || PresumeIfUsual(size > 0);
    is_rest.push_back(is_plain ? Claim(false) : Equal(size, -1));
    num_rests += is_rest[d].value();
    if (is_plain) continue;
    if (copies && d >= x.rank())
      call.Expect(!Equal(size, 0), x.shape(), " has no axis ", d, " to copy");
    if (copies) size = Select(Equal(size, 0), own, size);
    size = Select(is_rest[d], 1, size);
  }
  if (num_rests == 0) return {x.Reshape(dims)};
  const Size rest = Remaining(x, dims);
  const bool is_decided = copies || Product(dims) != 0;
  for (size_t d = 0; d < dims.size(); ++d)
    dims[d] = Select(is_rest[d], rest, dims[d]);
  call.Expect((num_rests <= 1) & is_decided & Equal(Product(dims), x.size()),
              "cannot reshape ", x.shape(), " to ", given);
  return {x.Reshape(dims)};
}

Arrays Flatten(const Call& call) {
  const Array x = call.Input(0);
  const int64_t axis = call.Int("axis", 1);
  return {x.Reshape({Product(x.DimsBefore(axis)), Product(x.DimsFrom(axis))})};
}

Arrays Squeeze(const Call& call) {
  const Array x = call.Input(0);
  const AxisList axes(x, call.IntsOrInput("axes", 1, Sizes()));
  Sizes dims = axes.Dropped(x.dims());
  if (axes.size() == 0)
    std::erase_if(dims, [](Size size) { return Branch(Equal(size, 1)); });
  for (int d = 0; d < x.rank(); ++d) {
    call.Expect(Equal(x.dim(d), 1) | !axes.Has(d), "cannot squeeze axis ", d,
                " of ", x.shape());
  }
  return {x.Reshape(dims)};
}

Arrays Unsqueeze(const Call& call) {
  const Array x = call.Input(0);
  const Sizes axes = call.IntsOrInput("axes", 1);
  const Array like = x.Zeros(Sizes(x.rank() + axes.size(), 1));
  return {x.Reshape(AxisList(like, axes).Inserted(x.dims()))};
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
  return {x.BroadcastTo(Equal(x, x.Zeros(call.InputSizes(1))).dims())};
}

Arrays Tile(const Call& call) {
  Array x = call.Input(0);
  const Sizes repeats = call.InputSizes(1);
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
      {"Size", SizeOf},
      {"SpaceToDepth", SpaceToDepth, kOnlySelects},
      {"Squeeze", Squeeze, kOnlySelects},
      {"Tile", Tile, kOnlySelects},
      {"Transpose", Transpose, kOnlySelects},
      {"Unsqueeze", Unsqueeze, kOnlySelects},
  };
}

}  // namespace thunkrt::onnx_import
