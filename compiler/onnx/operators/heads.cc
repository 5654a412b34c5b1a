#include "compiler/onnx/operators/heads.h"

#include <cmath>

#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/loops.h"
#include "compiler/onnx/operators/matmul.h"

namespace thunkrt::onnx_import {
namespace {

// Makes the heads of `q` that share a head of `k` more rows of one head, so
// that keys need no copies. `x` broadcasts against the rows of `q`, and stays
// as small as it can.
Array StackGroups(Array x, Array q, Array k) {
  x.BroadcastTo(q.DimsWith(3, x.dim(-1)));  // Fails if it does not fit.
  while (x.rank() < 4 && x.emitter().ok()) x = x.Unsqueeze(0);
  if (q.dim(1) == k.dim(1) || x.dim(1) * x.dim(2) == 1) return x;
  const Size group = q.Unflatten(1, {k.dim(1), -1}).dim(2);
  if (!x.dim(1).is_fixed()) x = x.BroadcastTo(x.DimsWith(1, q.dim(1)));
  x = x.Unflatten(1, {x.dim(1) == 1 ? 1 : k.dim(1), x.dim(1) == 1 ? 1 : group});
  return x.BroadcastTo({x.dim(0), x.dim(1), group, q.dim(2), x.dim(4)})
      .Flatten(2, 2);
}

Array SoftmaxWithSinks(Array scores, Array sinks) {
  const Array largest = Max(scores.Reduce(kMaximum, {-1}), sinks);
  const Array weights = (scores - largest).Map(kExp);
  return weights / (weights.Sum({-1}) + (sinks - largest).Map(kExp));
}

Array Capped(Array scores, double softcap) {
  return softcap > 0 ? (scores / softcap).Map(kTanh) * softcap : scores;
}

// Which queries see no key.
Array SeesNothing(const Attention& a, ElementType type) {
  Array bias = a.q.Like(0).As(type).BroadcastTo({a.k.dim(2)});
  for (const Array& term : a.biases) bias = bias + term.As(type);
  if (a.visible) bias = Where(*a.visible, bias, -INFINITY);
  return Equal(bias.Reduce(kMaximum, {-1}), -INFINITY);
}

// Spelt so that the passes recognise one attention from `q` to `y`.
Attended AttendToAllRows(const Attention& a) {
  const auto stacked = [&](Array x) { return StackGroups(x, a.q, a.k); };
  const auto apart = [&](Array x) {
    return x.Reshape(a.q.DimsWith(3, x.dim(3)));
  };
  const Array product = Matmul(stacked(a.q), TransposeMatrices(a.k)) * a.scale;
  const ElementType type = product.type();
  const ElementType softmax_type = a.softmax_type.value_or(type);
  const Array capped = Capped(product, a.softcap);
  Array masked = capped;
  for (const Array& bias : a.biases) masked = masked + stacked(bias.As(type));
  if (a.visible) masked = Where(stacked(*a.visible), masked, -INFINITY);
  const Array weights =
      a.sinks ? SoftmaxWithSinks(masked, stacked(a.sinks->As(type)))
              : Softmax(masked.As(softmax_type), {3}).As(type);
  Attended result = {apart(Matmul(weights, a.v.As(type))), apart(product),
                     apart(capped), apart(masked), apart(weights)};
  if (a.may_hide_all) {
    const Array blind = SeesNothing(a, softmax_type);
    result.y = Where(blind, 0, result.y);
    result.weights = Where(blind, 0, result.weights);
  }
  return result;
}

bool SuitsOneOperation(const Attention& a) {
  return a.q.Widened().type() == kF32 &&
         a.softmax_type.value_or(kF32) == kF32 && !a.sinks && a.visible &&
         a.q.rank() == 4 && a.k.dim(1).is_fixed() && a.q.dim(1).is_fixed() &&
         a.k.dim(2) != 0;
}

// The same `y`, by the operation that reads only the rows which are in use, and
// each of those once for its group of heads.
Array AttendInOneOperation(const Attention& a) {
  const Array q = a.q.Widened().Unflatten(1, {a.k.dim(1), -1});
  const auto shared = [&](Array heads) {
    heads = heads.Widened().Unsqueeze(2);
    return heads.BroadcastTo(
        {q.dim(0), q.dim(1), q.dim(2), heads.dim(3), heads.dim(4)});
  };
  Arrays operands = {q, shared(a.k), shared(a.v)};
  std::vector<ElementType> types = {kF32};
  const auto add_extra = [&](Array x) {
    operands.push_back(x.BroadcastTo(a.q.DimsWith(3, a.k.dim(2)))
                           .Unflatten(1, {q.dim(1), q.dim(2)}));
    types.push_back(x.type());
  };
  for (const Array& bias : a.biases) add_extra(bias.As(kF32));
  add_extra(*a.visible);
  const Expression scores = q.emitter().Trace(types, [&](const Arrays& in) {
    Array score = Capped(in[0] * a.scale, a.softcap);
    for (size_t i = 1; i + 1 < in.size(); ++i) score = score + in[i];
    return Arrays{Where(in.back(), score, -INFINITY)};
  });
  const Array y =
      q.emitter().Add(op::Attention{scores}, operands).Flatten(1, 2);
  return a.may_hide_all ? Where(SeesNothing(a, kF32), 0, y) : y;
}

std::vector<Array*> ArraysOf(Attention& a) {
  std::vector<Array*> arrays = {&a.q, &a.k, &a.v};
  for (Array& bias : a.biases) arrays.push_back(&bias);
  for (OptionalArray* array : {&a.visible, &a.sinks, &a.used_rows}) {
    if (*array) arrays.push_back(&**array);
  }
  return arrays;
}

// An unused row of `v` has a weight of 0, so it spoils `y` only with NaN. To
// clear those rows costs a copy of `v`, which only such a run pays for.
Array RedoneIfSpoiled(Array y, Attention a) {
  const std::vector<Array*> arrays = ArraysOf(a);
  Arrays captures = {y};
  for (const Array* array : arrays) captures.push_back(*array);
  const Array sum = y.Sum(y.AxesFrom(0));
  return RepairedIf(NotEqual(sum, sum), captures, [&](const Arrays& captured) {
    for (size_t i = 0; i < arrays.size(); ++i) *arrays[i] = captured[i + 1];
    a.v = FirstRows(a.v, *a.used_rows);
    return AttendToAllRows(a).y;
  });
}

}  // namespace

Array SplitHeads(Array x, int64_t heads) {
  return x.Unflatten(2, {heads, -1}).MoveAxis(2, 1);
}

Array MergeHeads(Array x) { return x.MoveAxis(1, 2).Flatten(2, 2); }

double UsualScale(Array q) {
  return 1 / std::sqrt(q.emitter().Number(q.dim(-1), "the size of a head"));
}

double ScaleOrUsual(const Call& call, Array q) {
  const double scale = call.Float("scale", 0);
  return scale == 0 ? UsualScale(q) : scale;
}

Attended Attend(const Attention& attention) {
  Attended result = AttendToAllRows(attention);
  const bool is_grouped = attention.q.dim(1) != attention.k.dim(1);
  if ((attention.used_rows || is_grouped) && attention.q.emitter().ok() &&
      SuitsOneOperation(attention)) {
    result.y = AttendInOneOperation(attention);
  } else if (attention.used_rows) {
    result.y = RedoneIfSpoiled(result.y, attention);
  }
  return result;
}

Array FirstRows(Array heads, Array counts) {
  return Where(heads.Positions(2, counts.type()) < counts, heads, 0);
}

Array RepairedIf(Array needed, const Arrays& arrays,
                 absl::FunctionRef<Array(const Arrays&)> repair) {
  const Array anywhere = needed.Reduce(kOr, needed.AxesFrom(0)).Reshape({});
  return Branch(anywhere, arrays, [&](bool holds, Emitter&, const Arrays& in) {
    return Arrays{holds ? repair(in) : in[0]};
  })[0];
}

}  // namespace thunkrt::onnx_import
