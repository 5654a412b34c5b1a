// The operations of CHLO that no operation of HLO is named after, and two that
// StableHLO keeps from it for old producers.

#include <cmath>

#include "compiler/stablehlo/rules.h"

namespace thunkrt::stablehlo {
namespace {

using enum ScalarOp;
using hlo::Site;

Values Square(Site& site) {
  return {site.builder.Binary(kMultiply, site.inputs[0], site.inputs[0])};
}

Values Atan(Site& site) {
  return {site.builder.Binary(kAtan2, site.inputs[0], 1)};
}

Values Conjugate(Site& site) {
  Builder& b = site.builder;
  const Value z = site.inputs[0];
  if (!IsComplex(z->type())) return {z};
  return {b.Binary(kComplex, b.Unary(kReal, z),
                   b.Unary(kNegate, b.Unary(kImag, z)))};
}

// `kDirection` is that of the infinity, or 0 for either.
template <int kDirection>
Values IsInfinite(Site& site) {
  Builder& b = site.builder;
  const Value x = site.inputs[0];
  if (!IsFloat(x->type())) return site.Fail("only floats can be infinite");
  const Value wide = b.Convert(x, ElementType::kF64);  // Not all have one.
  return {b.Binary(kEqual, kDirection == 0 ? b.Unary(kAbs, wide) : wide,
                   kDirection < 0 ? -INFINITY : INFINITY)};
}

// On the bits, since a comparison of floats would take denormals for zero.
Values NextAfter(Site& site) {
  Builder& b = site.builder;
  const Value x = site.inputs[0];
  const Value y = site.inputs[1];
  if (!IsFloat(x->type()) || x->type() != y->type())
    return site.Fail("next_after takes floats of one type");
  const ElementType integer =
      ParseElementType(absl::StrCat("s", BitWidth(x->type())))
          .value_or(ElementType::kS32);
  const Value from = b.Add(op::Elementwise{kBitcast, integer}, {x});
  const Value to = b.Add(op::Elementwise{kBitcast, integer}, {y});
  const Value magnitude = b.Constant(Scalar::Highest(integer));
  const Value from_size = b.Binary(kAnd, from, magnitude);
  const Value to_size = b.Binary(kAnd, to, magnitude);

  const Value shrinks =
      b.Binary(kOr, b.Binary(kLess, b.Binary(kXor, from, to), 0.0),
               b.Binary(kGreater, from_size, to_size));
  const Value stepped =
      b.Select(shrinks, b.Binary(kSubtract, from, 1), b.Binary(kAdd, from, 1));
  const Value from_zero = b.Binary(kOr, b.Binary(kXor, to, to_size),
                                   b.Binary(kMinimum, to_size, 1));
  const Value next =
      b.Select(b.Binary(kEqual, from_size, 0.0), from_zero,
               b.Select(b.Binary(kEqual, from, to), to, stepped));
  const Value has_nan =
      b.Binary(kOr, b.Binary(kNotEqual, x, x), b.Binary(kNotEqual, y, y));
  return {b.Select(has_nan, b.Constant(x->type(), NAN),
                   b.Add(op::Elementwise{kBitcast, x->type()}, {next}))};
}

Values PrependDimensions(Site& site) {
  const Value x = site.inputs[0];
  return {site.builder.BroadcastTo(
      x, JoinSizes({site.attributes.Integers("broadcast_sizes"), x->dims()}))};
}

Values MatrixProduct(Site& site) {
  site.attributes.Text("precision_config");  // Products always have the full.
  if (site.inputs[0]->rank() > 2 || site.inputs[1]->rank() > 2)
    return site.Fail("dot takes vectors and matrices");
  return {
      site.builder.Matmul(site.inputs[0], site.inputs[1], site.shape().type)};
}

hlo::Rule AsTarget(std::string_view name, std::string_view target) {
  hlo::Rule rule = *hlo::Find(hlo::AllTargets(), target);
  rule.name = name;
  return rule;
}

}  // namespace

hlo::Rules ChloRules() {
  return {
      {"chlo.atan", 1, Atan},
      {"chlo.conj", 1, Conjugate},
      AsTarget("chlo.digamma", "cpu_digamma_ffi"),
      {"chlo.is_inf", 1, IsInfinite<0>},
      {"chlo.is_neg_inf", 1, IsInfinite<-1>},
      {"chlo.is_pos_inf", 1, IsInfinite<1>},
      AsTarget("chlo.lgamma", "cpu_lgamma_ffi"),
      {"chlo.next_after", 2, NextAfter},
      {"chlo.square", 1, Square},
      {"stablehlo.broadcast", 1, PrependDimensions},
      {"stablehlo.dot", 2, MatrixProduct},
  };
}

}  // namespace thunkrt::stablehlo
