// Operators that make arrays from numbers and positions.

#include <cmath>

#include "compiler/onnx/operators/runs.h"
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
  return {value.Reshape({}).BroadcastTo(call.InputSizes(0))};
}

// The length of an integer range, which may be negative if it is empty.
Size CountIntegers(const Call& call) {
  const Size delta = call.InputSize(2);
  if (!call.Expect(!Equal(delta, 0), "its step is 0")) return 0;
  const Size stride = Max(Abs(delta), 1);
  const auto forwards = [&](Size size) {
    return Select(delta > 0, size, -size);
  };
  if (const std::optional<Size> span = DistanceTo(call.Input(1), call.Input(0)))
    return CeilDiv(forwards(*span), stride);
  const Size start = forwards(call.InputSize(0));
  const Size limit = forwards(call.InputSize(1));
  if (!start.is_fixed() || !limit.is_fixed())
    return CeilDiv(limit - start, stride);
  // The difference of two constants could saturate.
  return FloorDiv(limit, stride) - FloorDiv(start, stride) +
         (Mod(limit, stride) > Mod(start, stride)).value();
}

Size CountFloats(const Call& call) {
  Emitter& emitter = call.emitter();
  const Array start = call.Input(0).Reshape({});
  const Array delta = call.Input(2).Reshape({});
  Array count = call.Input(1).Reshape({});
  if (emitter.UniformValue(start) != 0 || emitter.UniformValue(delta) != 1) {
    call.Expect(
        Claim::FromValue(emitter.DemandOne(NotEqual(delta, 0), "its step")),
        "its step is 0");
    const Array span =
        (count.As(kF64) - start.As(kF64)).As(start.Widened().type());
    count = span.As(kF64) / delta.As(kF64);
  }
  if (const std::optional<double> known = emitter.UniformValue(count);
      known && !(*known <= kMaxBytes)) {
    call.Invalid("it has ", *known, " elements");
  }
  return emitter.DemandOne(count.Map(kCeil), "its length");
}

Arrays Range(const Call& call) {
  const Array start = call.Input(0);
  if (call.Input(1).type() != start.type() ||
      call.Input(2).type() != start.type()) {
    return call.Invalid("its start, limit and step must have one type");
  }
  const Size count =
      Max(IsInteger(start.type()) ? CountIntegers(call) : CountFloats(call), 0);
  if (Always(count > kMaxBytes))
    return call.Invalid("it has ", count, " elements");
  const bool in_doubles = call.Type("stash_type", kF32) == kF64 &&
                          start.Widened().type() != start.type();
  const Array first =
      (in_doubles ? start.As(kF64) : start.Widened()).Reshape({});
  Array steps = call.emitter().Iota(kS64, count).As(first.type());
  if (call.emitter().UniformValue(call.Input(2)) != 1)
    steps = steps * call.Input(2).As(first.type()).Reshape({});
  return {(first + steps).As(start.type())};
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
  const Size depth = call.InputSize(1);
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
