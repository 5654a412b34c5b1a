#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "tests/compiler/random_scope.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

void Transpose(RandomScope& s) {
  const Known x = s.Any(2);
  s.Keep(x.As(s.b.Transpose(x.value, s.dice.Permutation(x->rank()))));
}

// Merges two neighbouring dimensions, splits one, or shuffles the sizes.
void Reshape(RandomScope& s) {
  const Known x = s.Any(1);
  Sizes dims = x->dims();
  const int64_t at = s.dice.Between(0, x->rank() - 1);
  if (s.dice.OneIn(4)) {
    dims = Pick(dims, s.dice.Permutation(x->rank()));
  } else if (at > 0 && (x->rank() > 4 || s.dice.OneIn(2))) {
    dims[at - 1] *= dims[at];
    dims.erase(dims.begin() + at);
  } else {
    Size factor = 1;
    for (const Size divisor : JoinSizes({{3, 2}, s.free_sizes})) {
      if (ExactQuotient(dims[at], divisor) && !s.dice.OneIn(4))
        factor = divisor;
    }
    dims[at] = *ExactQuotient(dims[at], factor);
    dims.insert(dims.begin() + at + s.dice.Between(0, 1), factor);
  }
  s.Keep(x.As(s.b.Reshape(x.value, dims)));
}

Size PartOf(Dice& dice, Size size) {
  if (size == 0 || dice.OneIn(2)) return size;
  if (!size.is_fixed())
    return dice.OneOf({CeilDiv(size, 2), Min(size, 2), Max(size - 1, 0)});
  return dice.Between(dice.OneIn(20) ? 0 : 1, size.fixed());
}

void Slice(RandomScope& s) {
  const Known x = s.Any(1);
  op::Slice slice;
  for (const Size size : x->dims()) {
    const Size length = PartOf(s.dice, size);
    slice.starts.push_back(s.dice.UpTo(size - length));
    slice.limits.push_back(slice.starts.back() + length);
    slice.strides.push_back(s.dice.OneOf({1, 1, 1, 1, 2, 3}));
  }
  s.Keep(x.As(s.b.Add(slice, {x.value})));
}

void Reverse(RandomScope& s) {
  const Known x = s.Any(1);
  Dims dimensions = s.dice.Permutation(x->rank());
  dimensions.resize(s.dice.Between(1, x->rank()));
  s.Keep(x.As(s.b.Add(op::Reverse{dimensions}, {x.value})));
}

void Broadcast(RandomScope& s) {
  const Known x = s.Any();
  if (x->rank() > 4) return;
  Sizes dims = x->dims();
  const int64_t at = s.dice.Between(0, x->rank());
  dims.insert(dims.begin() + at, s.AnySize());
  if (!s.Fits(dims)) dims[at] = 1;
  s.Keep(
      x.As(s.b.Broadcast(x.value, dims, OtherDimensions(x->rank() + 1, {at}))));
}

void Iota(RandomScope& s) {
  const Sizes dims = s.Any(1)->dims();
  const int64_t axis = s.dice.Between(0, std::ssize(dims) - 1);
  s.Keep({s.b.Iota({s.dice.OneOf({kS32, kF32, kU64}), dims}, axis),
          static_cast<double>(dims[axis].typical())});
}

// A size as a number, as a mean's divisor or an offset of positions is.
void SizeAsValue(RandomScope& s) {
  const Size size = s.AnySize();
  s.Keep({s.b.SizeValue(s.dice.OneOf({kS32, kS64, kF32}), size),
          static_cast<double>(size.typical())});
}

// Only the call decides whether a dimension stretches.
void Stretch(RandomScope& s) {
  const Known x = s.Any(1);
  Sizes dims = x->dims();
  Size& size = dims[s.dice.Between(0, x->rank() - 1)];
  if (size.is_fixed()) return;
  size = Select(Equal(size, 1), 3, size);
  s.Keep(x.As(s.b.BroadcastTo(x.value, dims)));
}

void Pad(RandomScope& s) {
  const Known x = s.Any(1);
  op::Pad pad;
  for (const Size size : x->dims()) {
    pad.low.push_back(s.dice.OneOf<Size>({0, 0, 1, 2, -Min(size, 1)}));
    pad.high.push_back(s.dice.OneOf<Size>(
        {0, 0, 1, 3, Select(size > 1, -1, 0), Mod(-size, 4)}));
    pad.interior.push_back(s.dice.OneIn(6) ? 1 : 0);
  }
  const SymbolicShape scalar{x->type(), {}};
  const Known fill = s.dice.OneIn(2) ? s.Weights(scalar) : s.Like(scalar);
  s.Keep(x.With(fill, s.b.Add(pad, {x.value, fill.value})));
}

void Concatenate(RandomScope& s) {
  Known all = s.Any(1);
  const int64_t axis = s.dice.Between(0, all->rank() - 1);
  Values pieces = {all.value};
  for (int64_t count = s.dice.Between(1, 3); count > 0; --count) {
    SymbolicShape shape = all->shape();
    if (s.dice.OneIn(2)) shape.dims[axis] = s.dice.Between(0, 4);
    const Known piece = s.Like(shape);
    pieces.insert(pieces.begin() + s.dice.Between(0, std::ssize(pieces)),
                  piece.value);
    all = all.With(piece, all.value);
  }
  s.Keep(all.As(s.b.Concatenate(pieces, axis)));
}

Values WithIndices(RandomScope& s, Values operands) {
  for (int i = 0; i < operands[0]->rank(); ++i) operands.push_back(s.Index());
  return operands;
}

Known AnyDynamicSlice(RandomScope& s, const Known& x) {
  Sizes sizes = x->dims();
  for (Size& size : sizes) size = PartOf(s.dice, size);
  return x.As(s.b.Add(op::DynamicSlice{sizes}, WithIndices(s, {x.value})));
}

void DynamicSlice(RandomScope& s) { s.Keep(AnyDynamicSlice(s, s.Any(1))); }

// The update often reads the array that it is written into.
void Update(RandomScope& s) {
  const Known x = s.Any(1);
  Known update = AnyDynamicSlice(s, x);
  if (s.dice.OneIn(2)) {
    update = s.Like(update->shape());
  } else if (s.dice.OneIn(2)) {
    const Known other = s.Like(update->shape());
    const Value mask = s.Like({kPred, update->dims()}).value;
    update = update.With(other, s.b.Select(mask, update.value, other.value));
  }
  s.Keep(x.With(update, s.b.Add(op::DynamicUpdateSlice{},
                                WithIndices(s, {x.value, update.value}))));
}

void Gather(RandomScope& s) {
  const Known x = s.Any(1);
  const int64_t axis = s.dice.Between(0, x->rank() - 1);
  if (!Always(x->dims()[axis] > 0)) return;
  op::Gather gather{
      .offset_dims = OtherDimensions(x->rank(), {s.dice.OneIn(2) ? axis : 0}),
      .collapsed_slice_dims = {axis},
      .start_index_map = {axis},
      .index_vector_dim = 1,
      .slice_sizes = x->dims()};
  gather.slice_sizes[axis] = 1;
  s.Keep(x.As(
      s.b.Add(gather, {x.value, s.Like({kS32,
                                        {s.dice.OneIn(2) ? s.dice.Between(0, 5)
                                                         : Min(s.AnySize(), 5),
                                         1}})
                                    .value})));
}

void Scatter(RandomScope& s) {
  const Known x = s.Like({s.dice.OneOf({kF32, kS32}), s.Any(1)->dims()});
  const int64_t axis = s.dice.Between(0, x->rank() - 1);
  if (!Always(x->dims()[axis] > 0)) return;
  SymbolicShape shape = x->shape();
  if (s.dice.OneIn(2)) shape.dims[axis] = s.dice.Between(0, 5);
  const Known updates = s.Like(shape);
  const Value indices = s.Like({kS32, {shape.dims[axis], 1}}).value;
  const op::Scatter scatter{
      .update_window_dims = OtherDimensions(x->rank(), {axis}),
      .inserted_window_dims = {axis},
      .scatter_dims_to_operand_dims = {axis},
      .index_vector_dim = 1,
      .combiner = Expression::Binary(ScalarOp::kMaximum, x->type())};
  s.Keep(x.With(updates, s.b.Add(scatter, {x.value, indices, updates.value})));
}

// By integers, which have no signed zeros or NaNs to order.
void Sort(RandomScope& s) {
  const Known payload = s.Any(1);
  const Known keys = s.Like({kS32, payload->dims()});
  if (s.dice.OneIn(3)) {
    const op::TopK top{PartOf(s.dice, keys->dims().back()), s.dice.OneIn(2)};
    const Values results = s.b.AddMulti(top, {keys.value});
    s.Keep(keys.As(results[0]));
    return s.Keep({results[1], INFINITY});
  }
  op::Sort sort{.dimension = s.dice.Between(0, keys->rank() - 1)};
  Expression& less = sort.comparator;
  less.results = {less.AddOp(ScalarOp::kLess, kPred,
                             {less.AddInput(0, kS32), less.AddInput(1, kS32)})};
  const Values results = s.b.AddMulti(sort, {keys.value, payload.value});
  if (s.dice.OneIn(2)) s.Keep(keys.As(results[0]));
  s.Keep(payload.As(results[1]));
}

void Reinterpret(RandomScope& s) {
  Sizes dims = s.Any()->dims();
  if (dims.size() > 4) return;
  if (s.dice.OneIn(2)) {
    dims.push_back(2);
    const Value halves = s.Like({kS16, dims}).value;
    dims.pop_back();
    return s.Keep({s.b.Add(op::Reinterpret{{kU32, dims}}, {halves}), INFINITY});
  }
  const Value words = s.Like({kS32, dims}).value;
  dims.push_back(4);
  s.Keep({s.b.Add(op::Reinterpret{{kU8, dims}}, {words}), INFINITY});
}

}  // namespace

Growth AnyMovementStep(Dice& dice) {
  return dice.OneOf<Growth>({Transpose,   Transpose,   Transpose,    Reshape,
                             Reshape,     Reshape,     Slice,        Slice,
                             Reverse,     Broadcast,   Iota,         Pad,
                             Concatenate, Concatenate, DynamicSlice, Update,
                             Update,      Update,      Gather,       Scatter,
                             Sort,        Reinterpret, SizeAsValue,  Stretch});
}

}  // namespace thunkrt::testing
