#ifndef THUNKRT_COMPILER_SEQUENCE_EXPRESSION_TEXT_H_
#define THUNKRT_COMPILER_SEQUENCE_EXPRESSION_TEXT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "program/expression.h"

// Expressions as text, such as "e = exp(x - row_max(x)); e / row_sum(e)".

namespace thunkrt::sequence {

struct ExpressionInput {
  std::string name;  // May be empty: input N is always $N too.
  ElementType type = ElementType::kF32;
};

// Checks and infers types. Errors quote the text at fault.
absl::StatusOr<Expression> ParseExpression(
    std::string_view text, absl::Span<const ExpressionInput> inputs);

// Statements that, joined by ";", parse to the same valid `expression`.
std::vector<std::string> PrintExpression(const Expression& expression);

// What the parser and the printer share.

// The op's name with "_" for "-", which would read as a subtraction.
std::string FunctionName(ScalarOp op);

struct InfixOperator {
  std::string_view symbol;
  ScalarOp op;
  int precedence;
};

// A symbol comes before any that it starts with.
inline constexpr InfixOperator kInfixOperators[] = {
    {"==", ScalarOp::kEqual, 1},     {"!=", ScalarOp::kNotEqual, 1},
    {"<=", ScalarOp::kLessEqual, 1}, {">=", ScalarOp::kGreaterEqual, 1},
    {"<", ScalarOp::kLess, 1},       {">", ScalarOp::kGreater, 1},
    {"+", ScalarOp::kAdd, 2},        {"-", ScalarOp::kSubtract, 2},
    {"*", ScalarOp::kMultiply, 3},   {"/", ScalarOp::kDivide, 3},
};

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_EXPRESSION_TEXT_H_
