#include "compiler/compile.h"

#include <gtest/gtest.h>

#include <string_view>
#include <vector>

#include "tests/testing/run_thunk.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

constexpr std::string_view kOfA =
    "HloModule m\nENTRY e { a = f32[] parameter(0) ROOT y = f32[] negate(a) }";
constexpr std::string_view kOfB =
    "HloModule m\nENTRY e { b = f32[] parameter(0) ROOT y = f32[] abs(b) }";

NamedTensor Weight(const char* name, double value) {
  return {name, MakeTensor({}, {value})};
}

TEST(CompileTest, NamesEntriesUniquely) {
  ASSERT_OK_AND_ASSIGN(ProgramDef program, CompileHlo({kOfA, kOfB}));
  EXPECT_EQ(program.entries.at(1).signature.name, "m_2");
  ASSERT_OK_AND_ASSIGN(program,
                       CompileHlo({kOfA, kOfB}, {.entry_names = {"x", "y"}}));
  EXPECT_EQ(program.entries.at(1).signature.name, "y");
  EXPECT_THAT(CompileHlo({kOfA, kOfB}, {.entry_names = {"x", "x"}}),
              FailsWith("repeated"));
  EXPECT_THAT(CompileHlo({kOfA, kOfB}, {.entry_names = {"x"}}),
              FailsWith("2 entry points"));
}

TEST(CompileTest, ASharedWeightMustMatchInOneModel) {
  ASSERT_OK_AND_ASSIGN(
      const ProgramDef program,
      CompileHlo({kOfA, kOfB}, {.import = {.weights = {Weight("b", 1)}}}));
  EXPECT_EQ(program.entries.at(0).signature.parameters.size(), 1);
  EXPECT_EQ(program.entries.at(1).signature.parameters.size(), 0);
  EXPECT_THAT(
      CompileHlo({kOfA, kOfB}, {.import = {.weights = {Weight("c", 1)}}}),
      FailsWith("any model"));
}

TEST(CompileTest, AModelsOwnWeightWinsAndMustMatch) {
  const CompileOptions options{.import = {.weights = {Weight("a", 1)}},
                               .model_weights = {{Weight("a", 2)}, {}}};
  ASSERT_OK_AND_ASSIGN(const ProgramDef program,
                       CompileHlo({kOfA, kOfA}, options));
  ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> results,
                       RunProgram(program, {}));
  EXPECT_EQ(results.at(0).Get(0).AsDouble(), -2);
  EXPECT_THAT(CompileHlo({kOfB, kOfA}, options), FailsWith("model 1"));
}

TEST(CompileTest, NamesAnEntryAfterItsFile) {
  ASSERT_OK_AND_ASSIGN(const ProgramDef program,
                       CompileFiles({"examples/digits/digits.hlo"}));
  EXPECT_EQ(program.entries.at(0).signature.name, "digits");
  EXPECT_THAT(CompileFiles({"examples/digits/digits.hlo"},
                           {.import = {.dims = {{{"batch", {1}}}}}}),
              FailsWith("only for an ONNX model"));
}

}  // namespace
}  // namespace thunkrt::testing
