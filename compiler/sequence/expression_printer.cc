#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/sequence/expression_text.h"
#include "compiler/sequence/literals.h"

namespace thunkrt::sequence {
namespace {

using enum ScalarOp;

std::string TermName(int32_t term) { return absl::StrCat("v", term); }

std::string PrintConstant(const Scalar& value) {
  const ElementType part = RealType(value.type());
  std::string text = PrintElement(Scalar::Load(part, value.data()));
  if (IsComplex(value.type())) {
    const Scalar imaginary = Scalar::Load(part, value.data() + ByteWidth(part));
    absl::StrAppend(&text, ", ", PrintElement(imaginary));
  }
  return text;
}

std::string PrintTerm(const Term& term) {
  const std::string_view type = ElementTypeName(term.type);
  std::vector<std::string> arguments;
  for (int i = 0; i < Arity(term.op); ++i) {
    arguments.push_back(TermName(term.arguments[i]));
  }
  const auto* infix =
      std::ranges::find(kInfixOperators, term.op, &InfixOperator::op);
  if (infix != std::end(kInfixOperators)) {
    return absl::StrCat(arguments[0], " ", infix->symbol, " ", arguments[1]);
  }
  if (term.op == kConstant) {
    return absl::StrCat(type, "(", PrintConstant(term.constant), ")");
  }
  if (term.op == kConvert) return absl::StrCat(type, "(", arguments[0], ")");
  if (term.op == kInput || term.op == kIota) {
    arguments.push_back(absl::StrCat(term.index));
  }
  if (term.op == kIota || term.op == kBitcast) arguments.emplace_back(type);
  if (term.op == kReducePrecision) {
    arguments.push_back(
        absl::StrCat(term.exponent_bits, ", ", term.mantissa_bits));
  }
  return absl::StrCat(FunctionName(term.op), "(",
                      absl::StrJoin(arguments, ", "), ")");
}

}  // namespace

std::string FunctionName(ScalarOp op) {
  std::string name(ScalarOpName(op));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::vector<std::string> PrintExpression(const Expression& expression) {
  if (expression.empty()) return {};
  if (const std::optional<ScalarOp> op = expression.AsBinaryOp();
      op && expression == Expression::Binary(*op, expression.terms[0].type)) {
    return {FunctionName(*op)};
  }
  std::vector<std::string> statements;
  for (const Term& term : expression.terms) {
    statements.push_back(
        absl::StrCat(TermName(statements.size()), " = ", PrintTerm(term)));
  }
  statements.push_back(absl::StrJoin(
      expression.results, ", ",
      [](std::string* text, int32_t result) { *text += TermName(result); }));
  return statements;
}

}  // namespace thunkrt::sequence
