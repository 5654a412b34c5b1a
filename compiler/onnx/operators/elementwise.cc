// Arithmetic, comparisons, logic and casts.

#include <cmath>

#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

template <ScalarOp kOp>
Arrays Unary(const Call& call) {
  return {call.Input(0).Map(kOp)};
}

template <ScalarOp kOp>
Arrays Binary(const Call& call) {
  // Without an axis, the broadcasting of opset 6 is a case of NumPy's.
  if (call.opset() < 7) call.Ignore({"broadcast"});
  return {Apply(kOp, call.Input(0), call.Input(1))};
}

template <ScalarOp kOp>
Arrays Variadic(const Call& call) {
  Array y = call.Input(0).Widened();
  for (const Array& next : call.InputsFrom(1))
    y = Apply(kOp, y, next.Widened());
  return call.Result(call.node().op == "Mean" ? y / call.num_inputs() : y);
}

// No integer could stand for the result of a division by zero.
void CheckDivisor(const Call& call) {
  const Array divisor = call.Input(1);
  const Claim is_unused = Equal(call.Input(0).size(), 0);
  if (!IsInteger(divisor.type()) || Always(is_unused)) return;
  Emitter& emitter = call.emitter();
  Array holds = NotEqual(divisor, 0);
  if (!Never(is_unused) && emitter.UniformValue(holds) != 1)
    holds = holds | emitter.Flag(is_unused);
  emitter.Require(holds, "integer division by zero");
}

Arrays Div(const Call& call) {
  CheckDivisor(call);
  return Binary<kDivide>(call);
}

Arrays Atan(const Call& call) { return {Apply(kAtan2, call.Input(0), 1)}; }

Arrays Reciprocal(const Call& call) { return {1 / call.Input(0)}; }

Arrays Pow(const Call& call) {
  const Array base = call.Input(0);
  const Array exponent = call.Input(1);
  if (exponent.size() == 1 && exponent.rank() <= base.rank()) {
    const std::optional<double> power = call.emitter().UniformValue(exponent);
    if (power == 2) return {base * base};
    const Array wide = base.Widened();
    if (power == 3) return {(wide * wide * wide).As(base.type())};
  }
  const bool needs_floats = IsInteger(base.type()) && IsFloat(exponent.type());
  const Array wide = needs_floats ? base.As(kF64) : base.Widened();
  return {Apply(kPower, wide, exponent.As(wide.type())).As(base.type())};
}

Arrays Mod(const Call& call) {
  CheckDivisor(call);
  const Array divisor = call.Input(1);
  const Array rest = Apply(kRemainder, call.Input(0), divisor);
  if (call.Flag("fmod") || IsUnsignedInteger(rest.type())) return {rest};
  // The result has the divisor's sign, even if it is zero.
  const Array size = rest.Map(kAbs);
  const Array alike = Where(divisor < 0, size.Map(kNegate), size);
  return {Where(Equal(rest, alike), alike, rest + divisor)};
}

Arrays BitShift(const Call& call) {
  const std::string direction = call.String("direction");
  if (direction != "LEFT" && direction != "RIGHT") {
    return call.Unsupported("the direction ", direction);
  }
  const ScalarOp right = IsSignedInteger(call.Input(0).type())
                             ? kShiftRightArithmetic
                             : kShiftRightLogical;
  return {Apply(direction == "LEFT" ? kShiftLeft : right, call.Input(0),
                call.Input(1))};
}

Arrays IsNaN(const Call& call) {
  return {NotEqual(call.Input(0), call.Input(0))};
}

Arrays IsInf(const Call& call) {
  const Array x = call.Input(0).Widened();
  // Nothing equals NaN.
  return {Equal(x, call.Flag("detect_positive", true) ? INFINITY : NAN) |
          Equal(x, call.Flag("detect_negative", true) ? -INFINITY : NAN)};
}

Arrays Select(const Call& call) {
  return {Where(call.Input(0), call.Input(1), call.Input(2))};
}

Arrays Clip(const Call& call) {
  Array x = call.Input(0);
  if (call.Has("min")) x = Max(x, call.Float("min"));
  if (call.HasInput(1)) x = Max(x, call.Input(1).Reshape({}));
  if (call.Has("max")) x = Min(x, call.Float("max"));
  if (call.HasInput(2)) x = Min(x, call.Input(2).Reshape({}));
  return {x};
}

Arrays Cast(const Call& call) {
  const ElementType type =
      call.node().op == "Cast" ? call.Type("to") : call.Input(1).type();
  call.Ignore({"round_mode"});  // It is for e8m0, which is refused.
  const Array x = call.Input(0);
  return {call.Flag("saturate", true) ? ConvertSaturating(x, type)
                                      : x.As(type)};
}

Arrays BitCast(const Call& call) {
  const Array x = call.Input(0);
  const ElementType type = call.Type("to");
  if (x.type() == kPred || type == kPred) {
    return {call.emitter().Add(op::Reinterpret{{type, x.dims()}}, {x})};
  }
  return {call.emitter().Add(op::Elementwise{kBitcast, type}, {x})};
}

Arrays Identity(const Call& call) { return {call.Input(0)}; }

Arrays OptionalHasElement(const Call& call) {
  return {call.emitter().Flag(call.Optional(0).has_value())};
}

}  // namespace

Operators ElementwiseOperators() {
  return {
      {"Abs", Unary<kAbs>},
      {"Acos", Unary<kAcos>},
      {"Acosh", Unary<kAcosh>},
      {"Add", Binary<kAdd>},
      {"And", Binary<kAnd>},
      {"Asin", Unary<kAsin>},
      {"Asinh", Unary<kAsinh>},
      {"Atan", Atan},
      {"Atanh", Unary<kAtanh>},
      {"BitCast", BitCast},
      {"BitShift", BitShift},
      {"BitwiseAnd", Binary<kAnd>},
      {"BitwiseNot", Unary<kNot>},
      {"BitwiseOr", Binary<kOr>},
      {"BitwiseXor", Binary<kXor>},
      {"Cast", Cast},
      {"CastLike", Cast},
      {"Ceil", Unary<kCeil>},
      {"Clip", Clip},
      {"Cos", Unary<kCos>},
      {"Cosh", Unary<kCosh>},
      {"Div", Div},
      {"Equal", Binary<kEqual>},
      {"Erf", Unary<kErf>},
      {"Exp", Unary<kExp>},
      {"Expm1", Unary<kExpm1>},
      {"Floor", Unary<kFloor>},
      {"Greater", Binary<kGreater>},
      {"GreaterOrEqual", Binary<kGreaterEqual>},
      {"Identity", Identity},
      {"IsInf", IsInf},
      {"IsNaN", IsNaN},
      {"Less", Binary<kLess>},
      {"LessOrEqual", Binary<kLessEqual>},
      {"Log", Unary<kLog>},
      {"Log1p", Unary<kLog1p>},
      {"Max", Variadic<kMaximum>},
      {"Mean", Variadic<kAdd>},
      {"Min", Variadic<kMinimum>},
      {"Mod", Mod},
      {"Mul", Binary<kMultiply>},
      {"Neg", Unary<kNegate>},
      {"Not", Unary<kNot>},
      {"OptionalGetElement", Identity},
      {"OptionalHasElement", OptionalHasElement},
      {"Or", Binary<kOr>},
      {"Pow", Pow},
      {"Reciprocal", Reciprocal},
      {"Round", Unary<kRoundToEven>},
      {"Sign", Unary<kSign>},
      {"Sin", Unary<kSin>},
      {"Sinh", Unary<kSinh>},
      {"Sqrt", Unary<kSqrt>},
      {"Sub", Binary<kSubtract>},
      {"Sum", Variadic<kAdd>},
      {"Tan", Unary<kTan>},
      {"Where", Select},
      {"Xor", Binary<kXor>},
  };
}

}  // namespace thunkrt::onnx_import
