#include "compiler/sequence/expression_text.h"

#include <cmath>
#include <random>

#include "absl/strings/str_join.h"
#include "compiler/sequence/literals.h"
#include "tests/testing/status_matchers.h"

namespace thunkrt::sequence {
namespace {

using enum ElementType;
using testing::FailsWith;

absl::StatusOr<Expression> Parse(const std::string& text) {
  return ParseExpression(text, {{"x", kF64}, {"n", kS32}});
}

// With x = 1.5 and n = 7.
double Evaluate(const std::string& text) {
  const absl::StatusOr<Expression> expression = Parse(text);
  EXPECT_OK(expression);
  if (!expression.ok()) return NAN;
  EXPECT_OK(expression->Validate({kF64, kS32}));
  return expression
      ->Evaluate({Scalar::FromDouble(kF64, 1.5), Scalar::FromInt(kS32, 7)})
      .back()
      .AsDouble();
}

TEST(ExpressionTextTest, FollowsTheUsualPrecedence) {
  EXPECT_EQ(Evaluate("1 + x * 2"), 4);
  EXPECT_EQ(Evaluate("(1 + x) * 2"), 5);
  EXPECT_EQ(Evaluate("x - 1 - 2"), -1.5);
  EXPECT_EQ(Evaluate("-x * -2e+1 - -1"), 31);
  EXPECT_EQ(Evaluate("n / 2 == 3"), 1);
  EXPECT_EQ(Evaluate("select(x + 1 <= 2, 10, $1)"), 7);
}

TEST(ExpressionTextTest, HasNamesCastsAndActivations) {
  EXPECT_EQ(Evaluate("half = 0.5; y = x * half; x, y + f64(n)"), 7.75);
  EXPECT_EQ(Evaluate("bitcast(f32(x), u32)"), 0x3FC00000);
  EXPECT_EQ(Evaluate("relu(-x) + relu6(x * 5)"), 6);
  EXPECT_NEAR(Evaluate("silu(x)"), 1.5 / (1 + std::exp(-1.5)), 1e-14);
  EXPECT_NEAR(Evaluate("gelu(x)"), 1.3997891980967129, 1e-14);
  EXPECT_NEAR(Evaluate("gelu_tanh(x)"), 1.3995715769802328, 1e-14);
}

TEST(ExpressionTextTest, ErrorsQuoteThePlaceAndGiveTheCause) {
  EXPECT_THAT(Parse("x + z"), FailsWith("after 'x + z': unknown name 'z'"));
  EXPECT_THAT(Parse("sqr(x)"), FailsWith("did you mean 'sqrt'"));
  EXPECT_THAT(Parse("x + n"), FailsWith("s32"));
  EXPECT_THAT(Parse("n * 0.5"), FailsWith("'0.5' is not a value of type s32"));
  EXPECT_THAT(Parse("max(x)"), FailsWith("takes 2 arguments, not 1"));
  EXPECT_THAT(Parse("$2"), FailsWith("no input 2"));
  EXPECT_THAT(Parse("(x"), FailsWith("expected ')'"));
  EXPECT_THAT(Parse("x x"), FailsWith("expected an operator"));
  EXPECT_THAT(Parse("y = x"), FailsWith("a result"));
  EXPECT_THAT(Parse(std::string(100'000, '(')), FailsWith("limit"));
  EXPECT_THAT(Parse(std::string(100'000, '-')), FailsWith("limit"));
}

TEST(ExpressionTextTest, EveryOpPrintsAsWhatParsesToIt) {
  std::vector<ExpressionInput> inputs;
  Expression expression;
  for (ElementType type : {kPred, kS32, kF32, kF32}) {
    expression.AddInput(std::min<int>(inputs.size(), 2), type);
    inputs.push_back({"", type});
  }
  expression.Add({.op = ScalarOp::kIota, .type = kS64, .index = 1});
  expression.AddConstant(Scalar::FromComplex(kC64, {-0.0, -INFINITY}));
  for (int i = static_cast<int>(ScalarOp::kConvert); i < kNumScalarOps; ++i) {
    Term term{.op = static_cast<ScalarOp>(i)};
    if (term.op == ScalarOp::kReducePrecision) term.exponent_bits = 5;
    absl::StatusOr<ElementType> type;
    for (int32_t argument = 2; argument > 0 && !type.ok(); --argument) {
      std::fill_n(term.arguments.begin(), Arity(term.op), argument);
      std::vector<ElementType> types(Arity(term.op), inputs[argument].type);
      if (term.op == ScalarOp::kSelect) {
        term.arguments[0] = 0;
        types[0] = kPred;
      }
      type = InferScalarType(term.op, types, kU32);
    }
    ASSERT_OK_AND_ASSIGN(term.type, type);
    expression.results.push_back(expression.Add(term));
  }
  const std::string text = absl::StrJoin(PrintExpression(expression), ";");
  ASSERT_OK_AND_ASSIGN(const Expression parsed, ParseExpression(text, inputs));
  EXPECT_TRUE(parsed == expression) << text;
}

TEST(LiteralsTest, AnyBitsOfAnyTypeSurviveAsText) {
  std::mt19937_64 random(1);
  for (int i = 0; i <= static_cast<int>(kF64); ++i) {
    const auto type = static_cast<ElementType>(i);
    for (int trial = 0; trial < 5000; ++trial) {
      // 0x15AE43FD is an f32 whose shortest decimal, via a double, rounds
      // wrong.
      const uint64_t words[2] = {trial == 0 ? 0x15AE43FD : random()};
      const Scalar value = Scalar::Load(type, words);
      const absl::StatusOr<Scalar> back =
          ParseElement(type, PrintElement(value));
      ASSERT_TRUE(back.ok() && *back == value) << PrintElement(value);
    }
  }
}

TEST(LiteralsTest, RefusesWhatDoesNotFit) {
  const std::pair<ElementType, const char*> cases[] = {
      {kS8, "128"},   {kU8, "-1"},        {kS4, "8"},
      {kPred, "2"},   {kF16, "1e6"},      {kS32, "1.5"},
      {kU8, "0x100"}, {kF32, "one"},      {kS32, "true"},
      {kS64, "1e18"}, {kF8E4M3FN, "inf"}, {kU64, "18446744073709551616"}};
  for (const auto& [type, text] : cases) {
    EXPECT_THAT(ParseElement(type, text), FailsWith("is not a value")) << text;
  }
}

}  // namespace
}  // namespace thunkrt::sequence
