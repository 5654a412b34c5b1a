#include <algorithm>
#include <cstdint>
#include <numbers>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using enum ScalarOp;

Values Apply(Site& site, ScalarOp op) {
  return site.Add(op::Elementwise{.op = op, .type = site.shape().type});
}

// Follows `kRule`, in f64 if result_accuracy asks for more than the default.
// Rounded from there, a narrower result is as accurate as its type allows.
template <Values (*kRule)(Site&)>
Values WithAccuracy(Site& site) {
  const std::string wanted =
      absl::AsciiStrToLower(site.attributes.Text("result_accuracy"));
  if (wanted.empty() || wanted == "{mode=default}") return kRule(site);
  const ElementType type = site.inputs[0]->type();
  const bool is_highest = wanted == "{mode=highest}";
  const bool is_widest = RealType(type) == ElementType::kF64;
  if (site.inputs.size() != 1 || !IsFloat(RealType(type)) ||
      !(is_highest || (wanted.starts_with("{tolerance=") && !is_widest))) {
    return site.Refuse(absl::StrCat("the result_accuracy ", wanted, " for ",
                                    ElementTypeName(type)));
  }
  Builder& b = site.builder;
  site.inputs = {b.Convert(site.inputs[0], IsComplex(type)
                                               ? ElementType::kC128
                                               : ElementType::kF64)};
  Values results = kRule(site);
  for (Value& result : results) result = b.Convert(result, site.shape().type);
  return results;
}

Values Plain(Site& site) {
  const ScalarOp op = ParseScalarOp(site.instruction.opcode).value_or(kAdd);
  if (Arity(op) == 1) return {site.builder.Unary(op, site.inputs[0])};
  return Apply(site, op);
}

Values Convert(Site& site) {
  return {site.builder.Convert(site.inputs[0], site.shape().type)};
}

Values ReducePrecision(Site& site) {
  // More bits than any type has change nothing.
  const auto bits = [&](std::string_view name) {
    return static_cast<int32_t>(
        std::clamp<int64_t>(site.attributes.Integer(name), -1, 64));
  };
  return site.Add(op::Elementwise{.op = kReducePrecision,
                                  .type = site.shape().type,
                                  .exponent_bits = bits("exponent_bits"),
                                  .mantissa_bits = bits("mantissa_bits")});
}

Values Compare(Site& site) {
  enum Type : uint8_t { kTotal, kFloat, kSigned, kUnsigned };
  Attributes& a = site.attributes;
  const ScalarOp op = a.Choice<ScalarOp>("direction", {{"EQ", kEqual},
                                                       {"NE", kNotEqual},
                                                       {"LT", kLess},
                                                       {"LE", kLessEqual},
                                                       {"GT", kGreater},
                                                       {"GE", kGreaterEqual}});
  const Type type = a.Choice<Type>("type",
                                   {{"TOTALORDER", kTotal},
                                    {"FLOAT", kFloat},
                                    {"SIGNED", kSigned},
                                    {"UNSIGNED", kUnsigned}},
                                   kFloat);
  const ElementType compared = site.inputs[0]->type();
  if ((type == kSigned || type == kUnsigned) &&
      (IsFloat(RealType(compared)) ||
       IsSignedInteger(compared) != (type == kSigned))) {
    return site.Fail("this type of comparison does not suit ",
                     ElementTypeName(compared));
  }
  // Newer versions say order=TOTAL for type=TOTALORDER.
  const bool total =
      a.Choice<bool>("order", {{"TOTAL", true}, {"PARTIAL", false}}, false);
  if ((type == kTotal || total) && IsFloat(compared) &&
      compared == site.inputs[1]->type()) {
    for (Value& input : site.inputs)
      input = site.builder.Unary(kTotalOrderKey, input);
  }
  return Apply(site, op);
}

// Of all that NumPy broadcasts, HLO allows only a scalar, in a few places.
void SpreadScalar(Site& site, int input) {
  if (site.inputs[input]->rank() != 0) return;
  site.inputs[input] =
      site.builder.BroadcastTo(site.inputs[input], site.inputs[1]->dims());
}

Values Select(Site& site) {
  SpreadScalar(site, 0);
  return Apply(site, kSelect);
}

Values Clamp(Site& site) {
  SpreadScalar(site, 0);
  SpreadScalar(site, 2);
  const ElementType type = site.inputs[1]->type();
  Builder& b = site.builder;
  const Value raised =
      b.Add(op::Elementwise{kMaximum, type}, {site.inputs[1], site.inputs[0]});
  return {b.Add(op::Elementwise{kMinimum, type}, {raised, site.inputs[2]})};
}

Value MultiplyAdd(Builder& b, Value x, Value y, Value z) {
  return b.Binary(kAdd, b.Binary(kMultiply, x, y), z);
}

// The high half of a 64-bit product, by long multiplication on 32-bit digits.
// Shifts that keep the sign make it right for signed numbers too.
Value MultiplyHigh64(Builder& b, Value x, Value y) {
  const ScalarOp shift =
      IsSignedInteger(x->type()) ? kShiftRightArithmetic : kShiftRightLogical;
  const auto high = [&](Value v) { return b.Binary(shift, v, 32); };
  const auto low = [&](Value v) { return b.Binary(kAnd, v, UINT32_MAX); };
  const Value carry =
      b.Binary(kShiftRightLogical, b.Binary(kMultiply, low(x), low(y)), 32);
  const Value first = MultiplyAdd(b, high(x), low(y), carry);
  const Value second = MultiplyAdd(b, low(x), high(y), low(first));
  return MultiplyAdd(b, high(x), high(y),
                     b.Binary(kAdd, high(first), high(second)));
}

Values MultiplyHigh(Site& site) {
  const Value x = site.inputs[0];
  const Value y = site.inputs[1];
  if (!IsInteger(x->type()) || Never(Equal(x->shape(), y->shape()))) {
    return site.Fail("mulhi takes two integer arrays of one shape");
  }
  Builder& b = site.builder;
  const int bits = BitWidth(x->type());
  if (bits == 64) return {MultiplyHigh64(b, x, y)};
  const Value product = b.Binary(kMultiply, b.Convert(x, ElementType::kS64),
                                 b.Convert(y, ElementType::kS64));
  return {b.Convert(b.Binary(kShiftRightLogical, product, bits), x->type())};
}

// x * y + z in f64, without rounding the product: halves of 26 bits multiply
// exactly, so what z cancels leaves the low bits behind.
Value FusedMultiplyAdd64(Builder& b, Value x, Value y, Value z) {
  constexpr op::Elementwise kHalf{kReducePrecision, ElementType::kF64, 11, 25};
  const Value x_high = b.Add(kHalf, {x});
  const Value y_high = b.Add(kHalf, {y});
  const Value x_low = b.Binary(kSubtract, x, x_high);
  const Value y_low = b.Binary(kSubtract, y, y_high);
  const Value middle =
      MultiplyAdd(b, x_high, y_low, b.Binary(kMultiply, x_low, y_high));
  const Value sum =
      MultiplyAdd(b, x_low, y_low,
                  b.Binary(kAdd, MultiplyAdd(b, x_high, y_high, z), middle));
  return b.Select(b.Unary(kIsFinite, sum), sum, MultiplyAdd(b, x, y, z));
}

Values FusedMultiplyAdd(Site& site) {
  Builder& b = site.builder;
  Values& in = site.inputs;
  const ElementType type = in[0]->type();
  if (!IsFloat(type) || Never(Equal(in[1]->shape(), in[0]->shape())) ||
      Never(Equal(in[2]->shape(), in[0]->shape()))) {
    return site.Fail("fma takes three float arrays of one shape");
  }
  // JAX's fmuladd, of which its polynomials are made, allows either rounding.
  if (!site.instruction.name.starts_with("fmuladd")) {
    if (type == ElementType::kF64)
      return {FusedMultiplyAdd64(b, in[0], in[1], in[2])};
    for (Value& input : in) input = b.Convert(input, ElementType::kF64);
  }
  return {b.Convert(MultiplyAdd(b, in[0], in[1], in[2]), type)};
}

Value PowerOfTwo(Builder& b, Value x) {
  return b.Binary(kPower, b.Constant(x->type(), 2), x);
}

Values Exp2(Site& site) {
  if (!IsFloat(RealType(site.inputs[0]->type())))
    return site.Fail("exp2 takes no integers");
  return {PowerOfTwo(site.builder, site.inputs[0])};
}

// Exact for powers of two, as floor(log2(x)) needs.
Values Log2(Site& site) {
  Builder& b = site.builder;
  const ElementType type = site.inputs[0]->type();
  const bool narrow =
      IsFloat(type) && ByteWidth(type) < ByteWidth(ElementType::kF32);
  const Value x = b.Convert(site.inputs[0], narrow ? ElementType::kF32 : type);
  const Value estimate =
      b.Binary(kMultiply, b.Unary(kLog, x), std::numbers::log2e);
  if (IsComplex(type)) return {estimate};
  const Value whole = b.Unary(kRoundToEven, estimate);
  return {b.Convert(
      b.Select(b.Binary(kEqual, PowerOfTwo(b, whole), x), whole, estimate),
      type)};
}

Values Map(Site& site) {
  site.attributes.Integers("dimensions");  // Always all of them.
  const Expression function = site.ScalarFunction("to_apply");
  if (!site.ok()) return {};
  std::vector<ElementType> types;
  for (const Value input : site.inputs) types.push_back(input->type());
  if (const absl::Status status = function.Validate(types); !status.ok()) {
    return site.Fail(status.message());
  }
  Values results = site.builder.Apply(function, site.inputs);
  for (Value& result : results) {
    // A function that ignores its arguments gives a scalar.
    if (!site.inputs.empty())
      result = site.builder.BroadcastTo(result, site.inputs[0]->dims());
  }
  return results;
}

}  // namespace

Rules ElementwiseRules() {
  Rules rules = {
      {"clamp", 3, Clamp},
      {"compare", 2, Compare},
      {"convert", 1, Convert},
      {"exp2", 1, WithAccuracy<Exp2>},
      {"fma", 3, FusedMultiplyAdd},
      {"log2", 1, WithAccuracy<Log2>},
      {"map", Rule::kAny, Map},
      {"mulhi", 2, MultiplyHigh},
      {"reduce-precision", 1, ReducePrecision},
      {"select", 3, Select},
  };
  // These mean the ScalarOp of the same name.
  constexpr std::string_view kPlain =
      "abs acos acosh add and asin asinh atan2 atanh cbrt ceil complex cosh "
      "cosine count-leading-zeros divide erf exponential exponential-minus-one "
      "floor imag is-finite log log-plus-one logistic maximum minimum multiply "
      "negate not or popcnt power real remainder round-nearest-afz "
      "round-nearest-even rsqrt shift-left shift-right-arithmetic "
      "shift-right-logical sign sine sinh sqrt subtract tan tanh xor";
  for (const std::string_view name : absl::StrSplit(kPlain, ' ')) {
    rules.push_back({name, Arity(*ParseScalarOp(name)), WithAccuracy<Plain>});
  }
  return rules;
}

}  // namespace thunkrt::hlo
