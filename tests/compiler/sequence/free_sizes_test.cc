#include <string>
#include <utility>
#include <vector>

#include "compiler/sequence/sequence.h"
#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt {
namespace {

using enum ElementType;
using ::testing::ElementsAre;
using testing::FailsWith;
using testing::MakeTensor;

absl::StatusOr<ProgramDef> Parse(const std::string& text) {
  return ParseSequence(text, "test.json");
}

std::vector<std::string> ConditionsOf(const ProgramDef& program) {
  std::vector<std::string> texts;
  for (const SizeCondition& one : program.entries[0].sizes->conditions())
    texts.push_back(absl::StrCat(one.holds, ": ", one.what));
  return texts;
}

void ExpectRoundTrip(const ProgramDef& program) {
  ASSERT_OK_AND_ASSIGN(const std::string text, PrintSequence(program));
  ASSERT_OK_AND_ASSIGN(const ProgramDef reread, Parse(text));
  EXPECT_TRUE(reread == program) << text;
}

constexpr char kJoinedProduct[] = R"({
  "parameters": ["a: f32[rows,n]", "b: f32[2*n,m]"], "results": ["y"],
  "thunks": [
    {"thunk": "concatenate", "dimension": 1, "inputs": ["a", "a"], "outputs": ["aa"]},
    {"thunk": "matmul", "inputs": ["aa", "b"], "outputs": ["y"]}]})";

TEST(FreeSequenceTest, InfersShapesAndTemporariesAsFormulas) {
  ASSERT_OK_AND_ASSIGN(const ProgramDef program, Parse(kJoinedProduct));
  const EntryDef& entry = program.entries[0];
  EXPECT_EQ(entry.signature.results[0].shape.ToString(), "f32[rows,m]");
  EXPECT_EQ(entry.allocations.back().size.ToString(), "8*n*rows");
  EXPECT_THAT(ConditionsOf(program), ElementsAre());
  ASSERT_OK_AND_ASSIGN(
      const std::vector<Tensor> results,
      testing::RunProgram(program, {MakeTensor({kF32, {2, 1}}, {1, 2}),
                                    MakeTensor({kF32, {2, 1}}, {3, 4})}));
  EXPECT_TRUE(results[0] == MakeTensor({kF32, {2, 1}}, {7, 14}));
  ExpectRoundTrip(program);
}

TEST(FreeSequenceTest, WhatAThunkNeedsBecomesAConditionUnlessItIsStated) {
  const auto with = [](const std::string& keys) {
    return *Parse("{" + keys + R"("parameters": ["a: f32[2,n]", "b: f32[m,2]"],
      "thunks": [{"thunk": "matmul", "inputs": ["a", "b"], "outputs": ["y"]}]})");
  };
  EXPECT_THAT(
      ConditionsOf(with("")),
      ElementsAre(::testing::StartsWith("m == n: the matmul thunk at line 2")));
  EXPECT_THAT(ConditionsOf(
                  with(R"("conditions": [{"holds": "n == m", "what": "x"}],)")),
              ElementsAre("m == n: x"));
  const ProgramDef bare = with(R"("infer_conditions": false,)");
  EXPECT_THAT(ConditionsOf(bare), ElementsAre());
  EXPECT_THAT(testing::RunProgram(bare, {MakeTensor({kF32, {2, 1}}, {1, 2}),
                                         MakeTensor({kF32, {0, 2}}, {})}),
              FailsWith("m = 0 (dimension 0 of 'b')"));
}

TEST(FreeSequenceTest, ARangeOfOneValueIsANumber) {
  ASSERT_OK_AND_ASSIGN(const ProgramDef program, Parse(R"({
    "sizes": ["n: 3", "twice = 2*n"], "parameters": ["x: f32[n,twice]"], "thunks": []})"));
  EXPECT_TRUE(program ==
              *Parse(R"({"parameters": ["x: f32[3,6]"], "thunks": []})"));
}

TEST(FreeSequenceTest, AwkwardSizesSurviveARoundTrip) {
  std::string sum = "n";
  for (int i = 2; i < 20; ++i) absl::StrAppend(&sum, " + n//", i);
  const std::string long_one = "(" + sum + ")//23";
  ASSERT_OK_AND_ASSIGN(const ProgramDef program, Parse(R"json({
    "sizes": [{"name": "a:b, ]'c'+", "least": 2, "typical": 5, "reason": "why"},
              {"name": {"hex": "ff"}},
              {"name": "f", "parameter": 3, "element": 1, "least": -9223372036854775808,
               "most": 9223372036854775807},
              "odd = 'a:b, ]''c''+'", "long = )json" + long_one +
                                                       R"json("],
    "parameters": ["x: f32[odd,n]{0,1}", "i: s32[]",
                   {"name": "raw", "shape": {"hex": "75385b27ff275d"}}, "f: f32[2]"],
    "results": ["y"], "buffers": [{"name": "t", "bytes": "4*odd + 4*long"}],
    "thunks": [
      {"thunk": "copy", "outputs": ["t+4*odd: f32[long]"], "inputs": [
        {"buffer": "x", "shape": "f32[]", "dynamic_offsets": [
          {"index": "i", "limit": "max(n, 1) - 1", "stride": "odd"}]}]},
      {"thunk": "size-values", "shape": "s64[2]", "outputs": ["y"],
       "elements": ["s64.convert.f32(f)", -9223372036854775808]},
      {"thunk": "custom-call", "target": "f", "results": ["s8[min(n, 4),odd]"],
       "outputs": ["z"]}]})json"));
  ExpectRoundTrip(program);
  EXPECT_THAT(*PrintSequence(program), ::testing::HasSubstr("\"formula\""));
}

TEST(FreeSequenceTest, ErrorsGiveThePlaceAndTheCause) {
  const std::string x = R"("parameters": ["x: f32[n]"], )";
  const auto copy = [&](const std::string& input) {
    return x + R"("thunks": [{"thunk": "copy", "outputs": ["y"], "inputs": [)" +
           "\n" + input + "]}]";
  };
  const std::pair<std::string, std::string> cases[] = {
      {"\"parameters\": [\n\"x: f32[2*]\"]",
       "the size '2*': expected a number"},
      {"\"parameters\": [\n\"x: f32[n/2]\"]",
       "expected an operator before '/2'"},
      {"\"parameters\": [\n\"x: f32[-n - 1]\"]", "negative size"},
      {"\"parameters\": [\n\"x: f32[n*m]\"]", "no call gives the size 'n'"},
      {"\"sizes\": [\n\"unused\"]", "no call gives the size 'unused'"},
      {"\"sizes\": [\n\"n: 9..1\"]", "cannot be from 9 to 1"},
      {"\"sizes\": [\n\"n: 1-9\"]", "is not a size such as"},
      {"\"sizes\": [\"n\",\n\"n = 2\"]", "declared or used already"},
      {"\"sizes\": [\n\"n = n + 1\"]", "declared or used already"},
      {"\"sizes\": [\n{\"least\": 1}]", "\"name\" is missing"},
      {"\"sizes\": [{\"name\": \"n\",\n\"max\": 1}]", "unknown key \"max\""},
      {"\"sizes\": [\n{\"name\": \"k\", \"parameter\": 4}]", "parameter 4"},
      {"\"parameters\": [\n\"x: f32[?]\"]", "give the size a name"},
      {x + "\"conditions\": [\n\"n < 0\"]", "never holds"},
      {x + "\"conditions\": [\n\"n + 1\"]", "is not a comparison"},
      {x + "\"conditions\": [\n\"m > 1\"]", "no size called 'm'"},
      {x + "\"results\": [\n\"y: f32[m]\"]", "'m'; the choices are n"},
      {x + "\"buffers\": [\n{\"name\": \"t\", \"bytes\": \"-n - 1\"}]",
       "cannot have -n - 1 bytes"},
      {"\"constants\": {\"c\": {\"fill\": 0, \"shape\":\n\"f32[n]\"}}",
       "a constant's sizes are numbers"},
      {copy(R"("x+4")"), "takes bytes 4 to 4*n + 4 of only 4*n"},
      {copy(R"("x+m")"), "no size called 'm'"},
      {copy(R"({"buffer": "x", "strides": ["n", 1]})"), "cannot have strides"},
      {x + "\"thunks\": [\n" +
           R"({"thunk": "topk", "k": "n + 1", "inputs": ["x"], "outputs": ["a", "b"]}])",
       "n + 1"},
      {R"("special_cases": [{"thunks": [], "special_cases": [)"
       "\n{}]}]",
       "no cases of its own"},
  };
  for (const auto& [keys, error] : cases) {
    const bool has_thunks = keys.find("\"thunks\": [{") != keys.npos ||
                            keys.find("\"thunks\": [\n") != keys.npos;
    const auto program =
        Parse("{" + keys + (has_thunks ? "}" : R"(, "thunks": []})"));
    EXPECT_THAT(program, FailsWith(error)) << keys;
    EXPECT_THAT(program, FailsWith("test.json:2:")) << keys;
  }
}

}  // namespace
}  // namespace thunkrt
