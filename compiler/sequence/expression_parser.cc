#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/names.h"
#include "base/status.h"
#include "compiler/sequence/expression_text.h"
#include "compiler/sequence/literals.h"
#include "compiler/sequence/term_builder.h"

namespace thunkrt::sequence {
namespace {

// The parser recurses once for each open parenthesis or sign.
constexpr int kMaxDepth = 100;

// How much of the text an error quotes.
constexpr size_t kQuotedLength = 40;

// Functions of x that are spelt with others.
constexpr std::pair<std::string_view, std::string_view> kActivations[] = {
    {"relu", "max(x, 0)"},
    {"relu6", "min(max(x, 0), 6)"},
    {"silu", "x * logistic(x)"},
    {"gelu", "0.5 * x * (1 + erf(x * 0.7071067811865476))"},
    {"gelu_tanh",
     "0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))"},
};

bool IsLiteral(std::string_view word) {
  return absl::ascii_isdigit(word.front()) || word.front() == '.' ||
         word == "inf" || word == "nan" || word == "true" || word == "false";
}

class Parser {
 public:
  Parser(std::string_view text, TermBuilder& builder,
         absl::Span<const ExpressionInput> inputs = {})
      : text_(text), rest_(text), builder_(builder) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].name.empty()) inputs_.try_emplace(inputs[i].name, i);
    }
  }

  // (name = value;)* value (, value)*
  absl::StatusOr<std::vector<int32_t>> ParseStatements() {
    for (std::string_view name; !(name = TakeAssignment()).empty();) {
      ASSIGN_OR_RETURN(Value value, ParseInfix());
      names_.insert_or_assign(name, std::move(value));
      if (!Take(";")) return InvalidArgument("expected ';' and then a result");
    }
    ASSIGN_OR_RETURN(const std::vector<Value> values, ParseList());
    Take(";");
    SkipBlanks();
    if (!rest_.empty())
      return InvalidArgument("expected an operator or the end");
    std::vector<int32_t> results;
    for (const Value& value : values) {
      ASSIGN_OR_RETURN(results.emplace_back(), builder_.TermOf(value));
    }
    return results;
  }

  // The text that leads up to where parsing stopped.
  std::string Place() const {
    std::string_view read = text_.substr(0, text_.size() - rest_.size());
    if (read.empty()) return "at the start of the expression";
    read.remove_prefix(read.size() - std::min(read.size(), kQuotedLength));
    return absl::StrCat("after '", absl::StripAsciiWhitespace(read), "'");
  }

 private:
  void SkipBlanks() { rest_ = absl::StripLeadingAsciiWhitespace(rest_); }

  bool Take(std::string_view symbol) {
    SkipBlanks();
    return absl::ConsumePrefix(&rest_, symbol);
  }

  // A name or a number, or nothing.
  std::string_view TakeWord() {
    SkipBlanks();
    const bool is_decimal = !rest_.empty() && IsLiteral(rest_.substr(0, 1)) &&
                            !rest_.starts_with("0x");
    size_t size = 0;
    for (; size < rest_.size(); ++size) {
      const char c = rest_[size];
      const bool is_exponent_sign = is_decimal && (c == '-' || c == '+') &&
                                    absl::ascii_tolower(rest_[size - 1]) == 'e';
      if (!absl::ascii_isalnum(c) && c != '_' && c != '.' && c != '$' &&
          !is_exponent_sign) {
        break;
      }
    }
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  // The name in "name =", or nothing, having taken nothing.
  std::string_view TakeAssignment() {
    const std::string_view start = rest_;
    const std::string_view name = TakeWord();
    if (!name.empty() && !IsLiteral(name) && !Take("==") && Take("=")) {
      return name;
    }
    rest_ = start;
    return {};
  }

  absl::StatusOr<std::vector<Value>> ParseList() {
    std::vector<Value> values;
    do {
      ASSIGN_OR_RETURN(values.emplace_back(), ParseInfix());
    } while (Take(","));
    return values;
  }

  absl::StatusOr<Value> ParseInfix(int min_precedence = 0) {
    if (++depth_ > kMaxDepth) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "this is nested over the limit of ", kMaxDepth, "; name its parts"));
    }
    ASSIGN_OR_RETURN(Value left, ParseOperand());
    while (const InfixOperator* infix = TakeOperator(min_precedence)) {
      ASSIGN_OR_RETURN(const Value right, ParseInfix(infix->precedence + 1));
      ASSIGN_OR_RETURN(left, builder_.Apply({infix->op}, {left, right}));
    }
    --depth_;
    return left;
  }

  const InfixOperator* TakeOperator(int min_precedence) {
    for (const InfixOperator& infix : kInfixOperators) {
      if (infix.precedence >= min_precedence && Take(infix.symbol)) {
        return &infix;
      }
    }
    return nullptr;
  }

  absl::StatusOr<Value> ParseOperand() {
    if (Take("-")) return ParseNegation();
    if (Take("(")) {
      ASSIGN_OR_RETURN(Value value, ParseInfix());
      if (!Take(")")) return InvalidArgument("expected ')'");
      return value;
    }
    const std::string_view word = TakeWord();
    if (word.empty()) return InvalidArgument("expected a value");
    return Take("(") ? ParseCall(word) : Resolve(word);
  }

  absl::StatusOr<Value> ParseNegation() {
    constexpr int kAboveEveryOperator = 4;
    ASSIGN_OR_RETURN(const Value value, ParseInfix(kAboveEveryOperator));
    if (value.is_term()) return builder_.Apply({ScalarOp::kNegate}, {value});
    return Value{.word = value.word.starts_with('-') ? value.word.substr(1)
                                                     : "-" + value.word};
  }

  absl::StatusOr<Value> ParseCall(std::string_view function) {
    ASSIGN_OR_RETURN(std::vector<Value> arguments, ParseList());
    if (!Take(")")) return InvalidArgument("expected ',' or ')'");
    for (const auto& [name, definition] : kActivations) {
      if (name != function) continue;
      if (arguments.size() != 1) {
        return InvalidArgument(function, " takes 1 argument");
      }
      Parser inner(definition, builder_);
      inner.names_["x"] = arguments[0];
      return inner.ParseInfix();
    }
    return builder_.Call(function, std::move(arguments));
  }

  absl::StatusOr<Value> Resolve(std::string_view word) {
    if (const auto found = names_.find(word); found != names_.end()) {
      return found->second;
    }
    if (IsLiteral(word)) return Value{.word = std::string(word)};
    if (const auto found = inputs_.find(word); found != inputs_.end()) {
      return builder_.Input(found->second);
    }
    if (const auto index = NumberAfter(word, "$"))
      return builder_.Input(*index);
    if (ParseElementType(word)) return Value{.word = std::string(word)};
    std::vector<std::string> known;
    for (const auto& [name, index] : inputs_) known.emplace_back(name);
    for (const auto& [name, value] : names_) known.emplace_back(name);
    std::ranges::sort(known);
    return InvalidArgument("unknown name '", word, "'", Suggest(word, known));
  }

  const std::string_view text_;
  std::string_view rest_;
  TermBuilder& builder_;
  absl::flat_hash_map<std::string_view, int32_t> inputs_;
  absl::flat_hash_map<std::string_view, Value> names_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<Expression> ParseExpression(
    std::string_view text, absl::Span<const ExpressionInput> inputs) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return Expression();
  if (const std::optional<ScalarOp> op = TermBuilder::FindOp(text);
      op && Arity(*op) == 2 && inputs.size() >= 2 &&
      std::ranges::count(inputs, text, &ExpressionInput::name) == 0) {
    return Expression::Binary(*op, inputs[0].type);
  }
  Expression expression;
  TermBuilder builder(inputs, expression);
  Parser parser(text, builder, inputs);
  ASSIGN_OR_RETURN(expression.results, parser.ParseStatements(),
                   Annotate(_, parser.Place()));
  return expression;
}

}  // namespace thunkrt::sequence
