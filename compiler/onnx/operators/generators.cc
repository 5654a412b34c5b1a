// Operators that make arrays from numbers and positions.

#include <cmath>

#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

Arrays Constant(const Call& call) {
  Emitter& emitter = call.emitter();
  if (call.Has("value_int")) return {emitter.Integer(call.Int("value_int"))};
  if (call.Has("value_ints")) return {emitter.Vector(call.Ints("value_ints"))};
  if (call.Has("value_float")) {
    return {
        emitter.Constant(Scalar::FromDouble(kF32, call.Float("value_float")))};
  }
  if (call.Has("value_floats"))
    return {emitter.Vector(kF32, call.Floats("value_floats"))};
  if (call.Has("value_string") || call.Has("value_strings"))
    return call.Unsupported("a string");
  return {emitter.Constant(call.Get<Tensor>("value"))};
}

Arrays ConstantOfShape(const Call& call) {
  const Array value = call.Has("value")
                          ? call.emitter().Constant(call.Get<Tensor>("value"))
                          : call.emitter().Constant(Scalar());
  return {value.Reshape({}).BroadcastTo(call.InputInts(0))};
}

// The length of an integer range, without overflow.
double CountSteps(int64_t start, int64_t limit, int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const uint64_t sign = delta > 0 ? 1 : -1;
  const uint64_t distance = (static_cast<uint64_t>(limit) - start) * sign;
  const uint64_t steps_after_first = (distance - 1) / (delta * sign);
  return static_cast<double>(steps_after_first) + 1;
}

// The constant n, if `limit` is spelt `start + n`: then only n need be known.
OptionalArray DistanceTo(Array limit, Array start) {
  if (!IsInteger(limit.type()) || !limit.value()->Is(kAdd)) return std::nullopt;
  const std::vector<Value>& terms = limit.value()->operands;
  if (terms[0] != start.value() && terms[1] != start.value())
    return std::nullopt;
  return Array(limit.emitter(),
               terms[0] == start.value() ? terms[1] : terms[0]);
}

Arrays Range(const Call& call) {
  const Array start = call.Input(0);
  if (call.Input(1).type() != start.type() ||
      call.Input(2).type() != start.type()) {
    return call.Invalid("its start, limit and step must have one type");
  }
  if (call.InputFloat(2) == 0) return call.Invalid("its step is 0");
  const OptionalArray distance = DistanceTo(call.Input(1), start);
  const std::optional<double> known =
      distance ? call.emitter().UniformValue(*distance) : std::nullopt;
  double count = 0;
  if (known) {
    count = std::ceil(*known / call.InputFloat(2));
  } else if (IsInteger(start.type())) {
    const Dims bounds = {call.InputInt(0), call.InputInt(1), call.InputInt(2)};
    if (!call.ok()) return {};  // What cannot be read is 0, the step too.
    count = CountSteps(bounds[0], bounds[1], bounds[2]);
  } else {
    const Scalar span = Scalar::FromDouble(
        start.Widened().type(), call.InputFloat(1) - call.InputFloat(0));
    count = std::ceil(span.AsDouble() / call.InputFloat(2));
  }
  if (!(count <= kMaxBytes)) return call.Invalid("it has ", count, " elements");
  const bool in_doubles = call.Type("stash_type", kF32) == kF64 &&
                          start.Widened().type() != start.type();
  const Array first =
      (in_doubles ? start.As(kF64) : start.Widened()).Reshape({});
  const Array steps =
      call.emitter().Iota(kS64, static_cast<int64_t>(std::max(count, 0.0)));
  return {(first +
           steps.As(first.type()) * call.Input(2).As(first.type()).Reshape({}))
              .As(start.type())};
}

// How far each element of the matrices of `x` is above their diagonal.
Array Diagonals(Array x) {
  return x.Positions(-1, kS64) - x.Positions(-2, kS64);
}

Arrays EyeLike(const Call& call) {
  const Array x = call.Input(0);
  return {
      Equal(Diagonals(x), call.Int("k", 0)).As(call.Type("dtype", x.type()))};
}

Arrays Trilu(const Call& call) {
  const Array x = call.Input(0);
  const Array diagonals = Diagonals(x);
  const Array k = call.Input(1, diagonals.Like(0)).Reshape({});
  return {
      Where(call.Flag("upper", true) ? diagonals >= k : diagonals <= k, x, 0)};
}

Arrays OneHot(const Call& call) {
  const int64_t axis = call.Int("axis", -1);
  const int64_t depth = call.InputInt(1);
  const Array values = call.Input(2);
  const Array indices = call.Input(0).As(kS64).Unsqueeze(axis);
  const Array classes = call.emitter().Iota(kS64, depth).Along(indices, axis);
  // Before opset 11 a negative index is in no class.
  const Array hot =
      Equal(call.opset() < 11 ? indices
                              : Where(indices < 0, indices + depth, indices),
            classes);
  return {Where(hot, values.At(0, 1), values.At(0, 0))};
}

}  // namespace

Operators GeneratorOperators() {
  return {
      {"Constant", Constant}, {"ConstantOfShape", ConstantOfShape},
      {"EyeLike", EyeLike},   {"OneHot", OneHot},
      {"Range", Range},       {"Trilu", Trilu},
  };
}

}  // namespace thunkrt::onnx_import
