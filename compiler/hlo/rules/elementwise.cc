#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

using enum ScalarOp;

Values Apply(Site& site, ScalarOp op) {
  return site.Add(op::Elementwise{.op = op, .type = site.shape().type});
}

Values Plain(Site& site) {
  return Apply(site, ParseScalarOp(site.instruction.opcode).value_or(kAdd));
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
  constexpr std::array kOps = {kEqual,     kNotEqual, kLess,
                               kLessEqual, kGreater,  kGreaterEqual};
  const int direction =
      site.attributes.Choice("direction", {"EQ", "NE", "LT", "LE", "GT", "GE"});
  const bool total =
      site.attributes.Choice(
          "type", {"TOTALORDER", "FLOAT", "SIGNED", "UNSIGNED"}, 1) == 0;
  if (total && IsFloat(site.inputs[0]->type()) &&
      site.inputs[0]->type() == site.inputs[1]->type()) {
    for (Value& input : site.inputs)
      input = site.builder.Unary(kTotalOrderKey, input);
  }
  return Apply(site, kOps[direction]);
}

// Of all that NumPy broadcasts, HLO allows only a scalar, in a few places.
void SpreadScalar(Site& site, int input) {
  if (site.inputs[input]->rank() != 0) return;
  site.inputs[input] =
      site.builder.BroadcastTo(site.inputs[input], site.shape().dims);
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

// The high half of a 64-bit product, by long multiplication on 32-bit digits.
// Shifts that keep the sign make it right for signed numbers too.
Value MultiplyHigh64(Builder& b, Value x, Value y) {
  const ScalarOp shift =
      IsSignedInteger(x->type()) ? kShiftRightArithmetic : kShiftRightLogical;
  const auto high = [&](Value v) { return b.Binary(shift, v, 32); };
  const auto low = [&](Value v) { return b.Binary(kAnd, v, UINT32_MAX); };
  const auto multiply_add = [&](Value p, Value q, Value r) {
    return b.Binary(kAdd, b.Binary(kMultiply, p, q), r);
  };
  const Value carry =
      b.Binary(kShiftRightLogical, b.Binary(kMultiply, low(x), low(y)), 32);
  const Value first = multiply_add(high(x), low(y), carry);
  const Value second = multiply_add(low(x), high(y), low(first));
  return multiply_add(high(x), high(y),
                      b.Binary(kAdd, high(first), high(second)));
}

Values MultiplyHigh(Site& site) {
  const Value x = site.inputs[0];
  const Value y = site.inputs[1];
  if (!IsInteger(x->type()) || x->shape() != y->shape()) {
    return site.Fail("mulhi takes two integer arrays of one shape");
  }
  Builder& b = site.builder;
  const int bits = BitWidth(x->type());
  if (bits == 64) return {MultiplyHigh64(b, x, y)};
  const Value product = b.Binary(kMultiply, b.Convert(x, ElementType::kS64),
                                 b.Convert(y, ElementType::kS64));
  return {b.Convert(b.Binary(kShiftRightLogical, product, bits), x->type())};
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
      {"clamp", 3, Clamp},        {"compare", 2, Compare},
      {"convert", 1, Convert},    {"map", Rule::kAny, Map},
      {"mulhi", 2, MultiplyHigh}, {"reduce-precision", 1, ReducePrecision},
      {"select", 3, Select},
  };
  // The ops of this range have HLO's names and no attributes.
  for (auto i = static_cast<int>(kAbs); i <= static_cast<int>(kComplex); ++i) {
    const auto op = static_cast<ScalarOp>(i);
    rules.push_back({ScalarOpName(op), Arity(op), Plain});
  }
  return rules;
}

}  // namespace thunkrt::hlo
