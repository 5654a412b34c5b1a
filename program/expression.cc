#include "program/expression.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt {
namespace {

using enum ScalarOp;

bool Commutes(ScalarOp op) {
  return RowReductionOf(op).has_value() || op == kXor || op == kEqual ||
         op == kNotEqual;
}

absl::Status ExpectType(const Term& term, ElementType type) {
  if (term.type == type) return absl::OkStatus();
  return InvalidArgument(ScalarOpName(term.op), " gives ",
                         ElementTypeName(type), ", not ",
                         ElementTypeName(term.type));
}

absl::Status ValidateLeaf(const Term& term,
                          absl::Span<const ElementType> inputs, int rank) {
  if (term.op == kConstant) {
    if (static_cast<int>(term.constant.type()) >= kNumElementTypes) {
      return InvalidArgument("the constant has an unknown type");
    }
    return ExpectType(term, term.constant.type());
  }
  if (term.op == kInput) {
    if (term.index < 0 || term.index >= std::ssize(inputs)) {
      return InvalidArgument("there is no input ", term.index, " among ",
                             inputs.size());
    }
    return ExpectType(term, inputs[term.index]);
  }
  if (term.index < 0 || term.index >= rank) {
    return InvalidArgument("there is no dimension ", term.index, " among ",
                           rank);
  }
  if (term.type != ElementType::kS32 && term.type != ElementType::kS64) {
    return InvalidArgument("iota gives s32 or s64, not ",
                           ElementTypeName(term.type));
  }
  return absl::OkStatus();
}

// `earlier` are the terms before this one, and are valid.
absl::Status ValidateTerm(const Term& term, absl::Span<const Term> earlier,
                          absl::Span<const ElementType> inputs,
                          std::optional<int> rank) {
  if (static_cast<int>(term.op) >= kNumScalarOps) {
    return InvalidArgument("unknown operation ", static_cast<int>(term.op));
  }
  if (static_cast<int>(term.type) >= kNumElementTypes) {
    return InvalidArgument("unknown type ", static_cast<int>(term.type));
  }
  if (!rank && (term.op == kIota || IsRowReduction(term.op))) {
    return InvalidArgument(ScalarOpName(term.op),
                           " is allowed only in a fusion");
  }
  const int arity = Arity(term.op);
  std::array<ElementType, 3> types{};
  for (int i = 0; i < std::ssize(term.arguments); ++i) {
    const int32_t argument = term.arguments[i];
    if (i >= arity) {
      if (argument == -1) continue;
      return InvalidArgument(ScalarOpName(term.op), " takes only ", arity,
                             " arguments");
    }
    if (argument < 0 || argument >= std::ssize(earlier)) {
      return InvalidArgument("argument ", argument, " is not an earlier term");
    }
    types[i] = earlier[argument].type;
  }
  if (arity == 0) return ValidateLeaf(term, inputs, rank.value_or(0));
  if (term.op == kReducePrecision &&
      (term.exponent_bits < 1 || term.mantissa_bits < 0)) {
    return InvalidArgument("reduce-precision cannot keep ", term.exponent_bits,
                           " exponent bits and ", term.mantissa_bits,
                           " mantissa bits");
  }
  ASSIGN_OR_RETURN(
      const ElementType type,
      InferScalarType(term.op, absl::MakeConstSpan(types.data(), arity),
                      term.type));
  return ExpectType(term, type);
}

std::string TermToString(const Term& term) {
  std::string text =
      absl::StrCat(ElementTypeName(term.type), " ", ScalarOpName(term.op), "(");
  if (term.op == kConstant) absl::StrAppend(&text, term.constant.ToString());
  if (term.op == kInput || term.op == kIota) absl::StrAppend(&text, term.index);
  for (int i = 0; i < Arity(term.op); ++i) {
    absl::StrAppend(&text, i == 0 ? "%" : ", %", term.arguments[i]);
  }
  if (term.op == kReducePrecision) {
    absl::StrAppend(&text, ", e", term.exponent_bits, "m", term.mantissa_bits);
  }
  return text + ")";
}

}  // namespace

Expression Expression::Binary(ScalarOp op, ElementType type) {
  Expression expression;
  const int32_t a = expression.AddInput(0, type);
  const int32_t b = expression.AddInput(1, type);
  // Validate reports an op that does not take this type.
  const ElementType result =
      InferScalarType(op, {type, type}, type).value_or(type);
  expression.results = {expression.AddOp(op, result, {a, b})};
  return expression;
}

int32_t Expression::Add(const Term& term) {
  terms.push_back(term);
  return static_cast<int32_t>(terms.size()) - 1;
}

int32_t Expression::AddInput(int32_t index, ElementType type) {
  return Add({.op = kInput, .type = type, .index = index});
}

int32_t Expression::AddConstant(const Scalar& value) {
  return Add({.op = kConstant, .type = value.type(), .constant = value});
}

int32_t Expression::AddOp(ScalarOp op, ElementType type,
                          absl::Span<const int32_t> arguments) {
  Term term{.op = op, .type = type};
  std::copy_n(arguments.begin(),
              std::min(arguments.size(), term.arguments.size()),
              term.arguments.begin());
  return Add(term);
}

absl::Status Expression::Validate(absl::Span<const ElementType> inputs,
                                  std::optional<int> rank) const {
  for (size_t i = 0; i < terms.size(); ++i) {
    const absl::Status status =
        ValidateTerm(terms[i], {terms.data(), i}, inputs, rank);
    if (!status.ok()) return Annotate(status, absl::StrCat("term ", i));
  }
  for (const int32_t result : results) {
    if (result < 0 || result >= std::ssize(terms)) {
      return InvalidArgument("result ", result, " is not among the ",
                             terms.size(), " terms");
    }
  }
  return absl::OkStatus();
}

std::vector<ElementType> Expression::ResultTypes() const {
  std::vector<ElementType> types;
  types.reserve(results.size());
  for (const int32_t result : results) types.push_back(terms[result].type);
  return types;
}

std::optional<ScalarOp> Expression::AsBinaryOp() const {
  if (results.size() != 1) return std::nullopt;
  const Term& root = terms[results[0]];
  if (Arity(root.op) != 2) return std::nullopt;
  const Term& a = terms[root.arguments[0]];
  const Term& b = terms[root.arguments[1]];
  if (a.op != kInput || b.op != kInput) return std::nullopt;
  if (a.index == 0 && b.index == 1) return root.op;
  if (a.index == 1 && b.index == 0 && Commutes(root.op)) return root.op;
  return std::nullopt;
}

std::vector<Scalar> Expression::Evaluate(
    absl::Span<const Scalar> inputs) const {
  std::vector<Scalar> values;
  values.reserve(terms.size());
  for (const Term& term : terms) {
    if (term.op == kInput) {
      values.push_back(inputs[term.index]);
    } else if (term.op == kConstant) {
      values.push_back(term.constant);
    } else {
      std::array<Scalar, 3> arguments;
      const size_t arity = Arity(term.op);
      for (size_t i = 0; i < arity; ++i)
        arguments[i] = values[term.arguments[i]];
      values.push_back(EvaluateTerm(term, {arguments.data(), arity}));
    }
  }
  std::vector<Scalar> outputs;
  outputs.reserve(results.size());
  for (const int32_t result : results) outputs.push_back(values[result]);
  return outputs;
}

std::string Expression::ToString() const {
  std::string text;
  for (size_t i = 0; i < terms.size(); ++i) {
    absl::StrAppend(&text, "%", i, " = ", TermToString(terms[i]), "; ");
  }
  return absl::StrCat(text, results.empty() ? "return" : "return %",
                      absl::StrJoin(results, ", %"));
}

std::vector<bool> VariesAlongRow(const Expression& expression,
                                 const std::vector<bool>& inputs,
                                 int first_row_dimension) {
  std::vector<bool> varies;
  varies.reserve(expression.terms.size());
  for (const Term& term : expression.terms) {
    bool changes =
        (term.op == ScalarOp::kInput && inputs[term.index]) ||
        (term.op == ScalarOp::kIota && term.index >= first_row_dimension);
    for (int i = 0; i < Arity(term.op); ++i)
      changes = changes || varies[term.arguments[i]];
    varies.push_back(changes && !IsRowReduction(term.op));
  }
  return varies;
}

}  // namespace thunkrt
