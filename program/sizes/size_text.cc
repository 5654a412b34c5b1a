// Formulas as text, as files, JSON and listings have them.

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "program/sizes/formula.h"
#include "program/sizes/scalar_sizes.h"
#include "program/sizes/size_space.h"

namespace thunkrt {
namespace {

using Kind = Formula::Kind;

// These bound what a forged text can cost: the parser's stack, and its memory.
constexpr int kMaxNesting = 128;
constexpr int32_t kMaxFormulas = 1 << 18;
constexpr size_t kMaxNameLength = 256;

bool IsNameCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '.';
}

// `size` as an operand of a product or a comparison.
std::string Factor(Size size) {
  const Formula* formula = size.formula();
  const bool is_infix =
      formula != nullptr && formula->definition.empty() &&
      (formula->kind == Kind::kPolynomial || formula->kind == Kind::kFloorDiv ||
       formula->kind == Kind::kNonNegative || formula->kind == Kind::kZero);
  return is_infix ? absl::StrCat("(", size, ")") : size.ToString();
}

std::string SumText(const Polynomial& terms) {
  std::string text;
  for (const auto& [coefficient, atoms] : terms) {
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += "-";
    std::vector<std::string> factors;
    if (atoms.empty() || std::abs(coefficient) != 1)
      factors.push_back(absl::StrCat(std::abs(coefficient)));
    for (const Formula* atom : atoms) {
      const bool stands_alone = coefficient == 1 && atoms.size() == 1 &&
                                atom->kind == Kind::kFloorDiv;
      factors.push_back(stands_alone ? atom->text : Factor(Size(*atom)));
    }
    text += absl::StrJoin(factors, "*");
  }
  return text.empty() ? "0" : text;
}

// `difference` against 0, with its negative terms on the other side.
std::string ComparisonText(Size difference, std::string_view relation) {
  Polynomial left, right;
  for (const auto& [coefficient, atoms] : PolynomialOf(difference))
    (coefficient > 0 ? left : right).push_back({std::abs(coefficient), atoms});
  return absl::StrCat(SumText(left), " ", relation, " ", SumText(right));
}

std::string CallText(std::string_view function, const Formula& atom) {
  const auto append = [&](std::string* text, Size argument) {
    if (argument.is_fixed() && IsFloat(atom.argument_type)) {
      absl::StrAppendFormat(text, "float(%.17g)",
                            std::bit_cast<double>(argument.fixed()));
    } else {
      absl::StrAppend(text, argument);
    }
  };
  return absl::StrCat(function, "(",
                      absl::StrJoin(atom.arguments, ", ", append), ")");
}

// The first error sticks, and from then on everything is 0.
class Parser {
 public:
  Parser(std::string_view text, SizeSpace& space,
         SizeSpace::UnknownNames unknown)
      : rest_(text), space_(space), unknown_(unknown) {}

  absl::StatusOr<Size> Parse() && {
    const Size size = Comparison();
    if (!Take("") || !rest_.empty()) Expected("an operator");
    RETURN_IF_ERROR(status_);
    return size;
  }

 private:
  template <typename... Parts>
  Size Fail(const Parts&... parts) {
    status_.Update(InvalidArgument(parts...));
    return 0;
  }
  Size Expected(std::string_view what) {
    return rest_.empty() ? Fail("expected ", what, " at the end")
                         : Fail("expected ", what, " before '",
                                rest_.substr(0, kMaxNameLength), "'");
  }

  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return status_.ok() && absl::ConsumePrefix(&rest_, token);
  }
  template <typename Predicate>
  std::string_view TakeWhile(Predicate belongs) {
    const std::string_view word(rest_.begin(),
                                std::ranges::find_if_not(rest_, belongs));
    rest_.remove_prefix(word.size());
    return word;
  }

  Size Checked(Size size) {
    if (size.is_fixed() || size.formula()->id < kMaxFormulas) return size;
    return Fail("there are more than ", kMaxFormulas, " formulas");
  }
  // Constants saturate, which a formula that people write must not hide.
  Size Exact(Size size) {
    if (size != INT64_MAX && size != INT64_MIN) return Checked(size);
    return Fail("a constant overflows");
  }

  Size Comparison() {
    const Size left = Sum();
    if (Take("==")) return Equal(left, Sum()).value();
    if (Take("!=")) return (!Equal(left, Sum())).value();
    if (Take(">=")) return (left >= Sum()).value();
    if (Take("<=")) return (left <= Sum()).value();
    if (Take(">")) return (left > Sum()).value();
    if (Take("<")) return (left < Sum()).value();
    return left;
  }

  Size Sum() {
    for (Size sum = Product();;) {
      if (Take("+")) {
        sum = Exact(sum + Product());
      } else if (Take("-")) {
        sum = Exact(sum - Product());
      } else {
        return sum;
      }
    }
  }

  Size Product() {
    for (Size product = Primary();;) {
      if (Take("*")) {
        product = Exact(product * Primary());
      } else if (const bool divides = Take("//"); divides || Take("%")) {
        const Size divisor = Primary();
        if (divisor == 0) Fail("it divides by 0");
        product = Checked(divides ? FloorDiv(product, divisor)
                                  : Mod(product, divisor));
      } else {
        return product;
      }
    }
  }

  Size Primary() {
    if (++depth_ > kMaxNesting) return Fail("it is nested too deeply");
    const Size size = Checked(Unnested());
    --depth_;
    return size;
  }

  Size Unnested() {
    if (Take("(")) return Closed(Comparison());
    if (Take("'")) return Named(QuotedRest());
    const bool is_negative = Take("-");
    if (!rest_.empty() && absl::ascii_isdigit(rest_[0])) {
      const std::string digits =
          absl::StrCat(is_negative ? "-" : "", TakeWhile(IsNameCharacter));
      int64_t value = 0;
      if (absl::SimpleAtoi(digits, &value)) return value;
      return Fail(digits, " is not a 64-bit integer");
    }
    if (is_negative) return -Primary();
    const std::string word(TakeWhile(IsNameCharacter));
    if (word.empty()) return Expected("a number or a name");
    return Take("(") ? Closed(Call(word)) : Named(word);
  }

  Size Closed(Size size) { return Take(")") ? size : Expected("')'"); }

  std::string QuotedRest() {
    std::string name;
    while (true) {
      name += TakeWhile([](char c) { return c != '\''; });
      if (!absl::ConsumePrefix(&rest_, "'")) Expected("a closing quote");
      if (!absl::ConsumePrefix(&rest_, "'")) return name;
      name += '\'';
    }
  }

  Size Named(const std::string& name) {
    if (const std::optional<Size> size = space_.Find(name)) return *size;
    if (unknown_ == SizeSpace::UnknownNames::kDeclare && status_.ok())
      return space_.Declare({name});
    return Fail("there is no size called '", name, "'");
  }

  Size Call(const std::string& function) {
    if (function == "float") {
      double value = 0;
      if (absl::SimpleAtod(TakeWhile([](char c) { return c != ')'; }), &value))
        return std::bit_cast<int64_t>(value);
      return Expected("a float");
    }
    std::vector<Size> x = {Comparison()};
    while (Take(",")) x.push_back(Comparison());
    if (function == "min" || function == "max" || function == "broadcast") {
      Size result = x[0];
      for (const Size size : x) result = Checked(Fold(function, result, size));
      return result;
    }
    if (function == "select" && x.size() == 3) {
      const bool is_claim = x[0].least() >= 0 && x[0].most() <= 1;
      return Select(is_claim ? Claim::FromValue(x[0]) : !Equal(x[0], 0), x[1],
                    x[2]);
    }
    if (function == "add" && x.size() == 2) return x[0] + x[1];
    if (function == "subtract" && x.size() == 2) return x[0] - x[1];
    if (function == "multiply" && x.size() == 2) return x[0] * x[1];
    return ScalarCall(function, x);
  }

  static Size Fold(const std::string& function, Size a, Size b) {
    if (function == "broadcast") return FirstThatIsNotOne(a, b);
    return function == "min" ? Min(a, b) : Max(a, b);
  }

  // TYPE.OPERATION.ARGUMENT_TYPE(...).
  Size ScalarCall(const std::string& function, const std::vector<Size>& x) {
    const std::vector<std::string_view> parts = absl::StrSplit(function, '.');
    if (parts.size() == 3) {
      const std::optional<ElementType> type = ParseElementType(parts[0]);
      const std::optional<ScalarOp> op =
          ParseScalarOp(absl::StrReplaceAll(parts[1], {{"_", "-"}}));
      const std::optional<ElementType> from = ParseElementType(parts[2]);
      if (type && op && from && CanApplyToSizes(*op, *type, *from) &&
          Arity(*op) == x.size() && *op != ScalarOp::kSelect) {
        return ApplyAsItIs(*op, *type, *from, x);
      }
    }
    return Fail("there is no function ", function, " of ", x.size(),
                " arguments");
  }

  std::string_view rest_;
  SizeSpace& space_;
  const SizeSpace::UnknownNames unknown_;
  int depth_ = 0;
  absl::Status status_;
};

}  // namespace

std::string QuotedName(const std::string& name) {
  if (!name.empty() && !absl::ascii_isdigit(name[0]) &&
      std::ranges::all_of(name, IsNameCharacter)) {
    return name;
  }
  return absl::StrCat("'", absl::StrReplaceAll(name, {{"'", "''"}}), "'");
}

std::string TextOf(const Formula& formula) {
  const std::vector<Size>& x = formula.arguments;
  switch (formula.kind) {
    case Kind::kPolynomial:
      return SumText(formula.terms);
    case Kind::kVariable:
      return formula.text;
    case Kind::kFloorDiv:
      return absl::StrCat(Factor(x[0]), "//", Factor(x[1]));
    case Kind::kMin:
      return CallText("min", formula);
    case Kind::kMax:
      return CallText("max", formula);
    case Kind::kBroadcast:
      return CallText("broadcast", formula);
    case Kind::kNonNegative:
      return ComparisonText(x[0], ">=");
    case Kind::kZero:
      return ComparisonText(x[0], "==");
    case Kind::kSelect:
      return CallText("select", formula);
    case Kind::kScalar:
      return CallText(absl::StrCat(ElementTypeName(formula.type), ".",
                                   absl::StrReplaceAll(ScalarOpName(formula.op),
                                                       {{"-", "_"}}),
                                   ".", ElementTypeName(formula.argument_type)),
                      formula);
    case Kind::kAdd:
      return CallText("add", formula);
    case Kind::kSubtract:
      return CallText("subtract", formula);
    case Kind::kMultiply:
      return CallText("multiply", formula);
  }
  return "";
}

absl::StatusOr<Size> SizeSpace::Parse(std::string_view text,
                                      UnknownNames unknown) {
  absl::StatusOr<Size> size = Parser(text, *this, unknown).Parse();
  if (size.ok()) return size;
  return Annotate(
      size.status(),
      absl::StrCat("the size '", text.substr(0, kMaxNameLength), "'"));
}

}  // namespace thunkrt
