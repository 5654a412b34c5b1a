// Operators that find an unknown number of elements. Each gives its results
// padded, and then their count: see padded_operators.h.

#include <cmath>

#include "compiler/onnx/operators/indexing.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

Array Flat(Array x) { return x.Reshape({x.size()}); }

// The first input and the axis that the call works along. With none, it is
// flat.
std::pair<Array, int64_t> InputAndAxis(const Call& call) {
  const Array x = call.Input(0);
  if (!call.Has("axis")) return {Flat(x), 0};
  return {x, x.Axis(call.Int("axis"))};
}

Arrays NonZero(const Call& call) {
  const Array x = call.Input(0);
  Emitter& emitter = call.emitter();
  const Arrays found = emitter.AddMulti(op::FindTrue{}, {Flat(NotEqual(x, 0))});
  if (!call.ok()) return {};
  Array rest = found[0].Unsqueeze(0);
  if (x.rank() == 0) return {rest.Slice(0, 0, 0), found[1]};
  Arrays coordinates(x.rank(), rest);
  for (int d = x.rank() - 1; d > 0; --d) {
    const Array size = emitter.Integer(thunkrt::Max(x.dim(d), 1));
    const Array outer = rest / size;
    coordinates[d] = rest - outer * size;
    rest = outer;
  }
  coordinates[0] = rest;
  return {Concatenate(coordinates, 0), found[1]};
}

Arrays Compress(const Call& call) {
  const auto [x, axis] = InputAndAxis(call);
  const Array condition = call.Input(1);
  if (condition.rank() != 1 || condition.type() != kPred)
    return call.Invalid("the condition cannot be ", condition.shape());
  // As in ONNX Runtime, what either has beyond the other is left out.
  const Size size = thunkrt::Min(x.dim(axis), condition.dim(0));
  const Arrays found =
      call.emitter().AddMulti(op::FindTrue{}, {condition.Slice(0, 0, size)});
  if (!call.ok()) return {};
  return {GatherAxis(x, found[0], axis), found[1]};
}

// Integers that are ordered as the elements are. The two zeros are equal, and
// so are all NaNs, which come last.
Array OrderKeys(Array x) {
  if (x.type() == kU64)
    return Apply(kXor, x.As(kS64), x.emitter().Integer(INT64_MIN));
  if (!IsFloat(x.type())) return x.As(kS64);
  const Array wide = x.As(kF64);
  const Array plain =
      Where(Equal(wide, wide), Where(Equal(wide, 0), 0, wide), NAN);
  return x.emitter().Add(op::Elementwise{kTotalOrderKey, kS64}, {plain});
}

Arrays Unique(const Call& call) {
  const auto [x, axis] = InputAndAxis(call);
  if (IsComplex(x.type())) return call.Unsupported("a complex input");
  const Array keys = OrderKeys(x).MoveAxis(axis, 0);
  const Arrays groups = call.emitter().AddMulti(
      op::GroupRows{call.Flag("sorted", true)},
      {keys.Reshape({keys.dim(0), Product(keys.DimsFrom(1))})});
  if (!call.ok()) return {};
  return {GatherAxis(x, groups[0], axis), groups[0], groups[1], groups[2],
          groups[3]};
}

}  // namespace

Operators SearchingOperators() {
  return {{"thunkrt.PaddedCompress", Compress},
          {"thunkrt.PaddedNonZero", NonZero},
          {"thunkrt.PaddedUnique", Unique}};
}

}  // namespace thunkrt::onnx_import
