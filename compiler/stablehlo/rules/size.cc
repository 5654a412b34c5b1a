// How JAX computes and checks sizes.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "compiler/stablehlo/rules.h"

namespace thunkrt::stablehlo {
namespace {

using enum ScalarOp;
using hlo::Site;

// Finds Python's // and % in the selections with which JAX corrects C's.
class FlooredDivision {
 public:
  explicit FlooredDivision(SizeFolder& sizes) : sizes_(sizes) {}

  // `wrong` is (signs differ) and (a rem b != 0).
  std::optional<Size> Match(Value wrong, Value corrected, Value truncated) {
    if (!wrong->Is(kAnd) || !wrong->operands[0]->Is(kNotEqual) ||
        !IsWith(wrong->operands[1], kNotEqual, 0)) {
      return std::nullopt;
    }
    const Value left_sign = wrong->operands[0]->operands[0];
    const Value right_sign = wrong->operands[0]->operands[1];
    const Value remainder = wrong->operands[1]->operands[0];
    if (!remainder->Is(kRemainder)) return std::nullopt;
    const Value a = remainder->operands[0];
    const Value b = remainder->operands[1];

    const bool is_quotient =
        Is(truncated, kDivide, {a, b}) && Is(left_sign, kSign, {a}) &&
        Is(right_sign, kSign, {b}) && IsWith(corrected, kSubtract, 1) &&
        corrected->operands[0] == truncated;
    const bool is_modulus =
        truncated == remainder && Is(corrected, kAdd, {remainder, b}) &&
        IsWith(left_sign, kLess, 0) && left_sign->operands[0] == remainder &&
        IsWith(right_sign, kLess, 0) && right_sign->operands[0] == b;
    if (!is_quotient && !is_modulus) return std::nullopt;
    const std::optional<Sizes> dividend = sizes_.Fold(a);
    const std::optional<Sizes> divisor = sizes_.Fold(b);
    if (!dividend || !divisor || !Always(divisor->front() > 0))
      return std::nullopt;
    return is_quotient ? FloorDiv(dividend->front(), divisor->front())
                       : Mod(dividend->front(), divisor->front());
  }

 private:
  static bool Is(Value value, ScalarOp op, const Values& operands) {
    return value->Is(op) && value->operands == operands;
  }
  // Whether `value` is something, `op`, and `number`.
  bool IsWith(Value value, ScalarOp op, int64_t number) {
    return value->Is(op) && sizes_.Fold(value->operands[1]) == Sizes{number};
  }

  SizeFolder& sizes_;
};

Values SelectOrDivide(Site& site) {
  const Values& in = site.inputs;
  if (site.translator.computes_shapes() && in[1]->rank() == 0 &&
      IsSignedInteger(in[1]->type())) {
    if (const std::optional<Size> size =
            FlooredDivision(site.builder.sizes).Match(in[0], in[1], in[2])) {
      return {site.builder.SizeValue(in[1]->type(), *size)};
    }
  }
  return hlo::Find(hlo::AllRules(), "select")->translate(site);
}

// JAX's message, with formulas for the {0}, {1}... that stand for `values`. It
// goes on to list every dimension, where an error of ours lists those at fault.
std::string AssertionMessage(Site& site, ValuesView values) {
  const std::string whole = site.attributes.Text("error_message");
  std::string_view text = whole;
  text = text.substr(0, text.find("Using the following polymorphic shapes"));
  text = absl::StripSuffix(absl::StripTrailingAsciiWhitespace(text), ".");
  std::vector<std::pair<std::string, std::string>> replacements;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<Sizes> sizes = site.builder.sizes.Fold(values[i]);
    replacements.emplace_back(
        absl::StrCat("{", i, "}"),
        sizes && sizes->size() == 1 ? sizes->front().ToString() : "?");
  }
  return absl::StrReplaceAll(text, replacements);
}

// (holds, values for the message...)
Values ShapeAssertion(Site& site) {
  // JAX's own limit. It bounds the work on the message.
  constexpr size_t kMaxValues = 32;
  if (site.inputs.empty() || site.inputs.size() > kMaxValues + 1 ||
      site.inputs[0]->shape() != SymbolicShape(ElementType::kPred)) {
    return site.Fail("shape_assertion takes a pred scalar and a few values");
  }
  const Value holds = site.inputs[0];
  std::string message =
      AssertionMessage(site, ValuesView(site.inputs).subspan(1));
  if (const std::optional<Sizes> known = site.builder.sizes.Fold(holds)) {
    // The message says where it comes from.
    if (SizeSpace* space = known->front().space()) space->set_place("");
    return Assume(Claim::FromValue(known->front()), message)
               ? Values()
               : site.Fail(message);
  }
  return site.builder.AddMulti(op::Assert{std::move(message)}, {holds});
}

}  // namespace

hlo::Rules SizeRules() {
  return {{"shape_assertion", hlo::Rule::kAny, ShapeAssertion},
          {"stablehlo.select", 3, SelectOrDivide}};
}

}  // namespace thunkrt::stablehlo
