#include "compiler/stablehlo/importer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/ir/evaluator.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string Function(std::string_view name, std::string_view body,
                     std::string_view attributes = "") {
  return absl::StrCat("\"func.func\"() <{sym_name = \"", name, "\"", attributes,
                      "}> ({\n", body, "\n}) : () -> ()\n");
}

// The first function's body starts on line 3.
std::string Wrapped(std::string_view functions) {
  return absl::StrCat("\"builtin.module\"() ({\n", functions,
                      "}) : () -> ()\n");
}

std::string Main(std::string_view body, std::string_view attributes = "") {
  return Wrapped(Function("main", body, attributes));
}

absl::StatusOr<Module> Import(std::string_view text,
                              const ImportOptions& options = {}) {
  ASSIGN_OR_RETURN(const std::vector<Module> modules,
                   ImportStableHlo(text, "m.mlir", options));
  return modules.at(0);
}

std::string ErrorOf(std::string_view text, const ImportOptions& options = {}) {
  return std::string(Import(text, options).status().message());
}

absl::StatusOr<Tensor> FirstResult(std::string_view text,
                                   const std::vector<Tensor>& arguments = {}) {
  ASSIGN_OR_RETURN(const Module module, Import(text));
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   Evaluate(*module.graph, arguments));
  return results.at(0);
}

std::string Constant(std::string_view value, std::string_view type) {
  return Main(absl::StrReplaceAll(
      R"(%0 = "stablehlo.constant"() <{value = $v : $t}> : () -> $t
         "func.return"(%0) : ($t) -> ())",
      {{"$v", value}, {"$t", absl::StrCat("tensor<", type, ">")}}));
}

TEST(StableHloImporterTest, ReadsLiteralsInEverySpelling) {
  const struct {
    std::string_view value, type;
    Tensor wanted;
  } cases[] = {
      {"dense<[[1, -2], [3, 4]]>", "2x2xi8",
       MakeTensor({kS8, {2, 2}}, {1, -2, 3, 4})},
      {"dense<7>", "3xui4", MakeTensor({kU4, {3}}, {7, 7, 7})},
      {"dense<[0xFF800000, 1.5e+00]>", "2xf32",
       MakeTensor({kF32, {2}}, {-INFINITY, 1.5})},
      {"dense<0x38>", "f8E4M3FN", MakeTensor({kF8E4M3FN, {}}, {1})},
      {R"(dense<"0x803F00C0">)", "2xbf16", MakeTensor({kBF16, {2}}, {1, -2})},
      {R"(dense<"0x0201">)", "2xi16", MakeTensor({kS16, {2}}, {258, 258})},
      {R"(dense<"0x010001">)", "3xi1", MakeTensor({kPred, {3}}, {1, 0, 1})},
      {R"(dense<"0x0301">)", "9xi1",
       MakeTensor({kPred, {9}}, {1, 1, 0, 0, 0, 0, 0, 0, 1})},
      {"dense<[true, false]>", "2xi1", MakeTensor({kPred, {2}}, {1, 0})},
      {"dense<(1.0,0xC0000000)>", "complex<f32>",
       Tensor::FromScalar(Scalar::FromComplex(kC64, {1, -2}))},
      {"dense<>", "0x3xf64", Tensor::Zeros({kF64, {0, 3}}).value()},
  };
  for (const auto& [value, type, wanted] : cases) {
    ASSERT_OK_AND_ASSIGN(const Tensor got, FirstResult(Constant(value, type)));
    EXPECT_EQ(got, wanted) << value;
  }
}

TEST(StableHloImporterTest, ReadsResourcesAndReportsElidedOnes) {
  const std::string text = Constant("dense_resource<w>", "2xi8");
  ASSERT_OK_AND_ASSIGN(
      const Tensor got,
      FirstResult(
          text +
          R"({-# dialect_resources: {builtin: {w: "0x0100000005FF"}} #-})"));
  EXPECT_EQ(got, MakeTensor({kS8, {2}}, {5, -1}));
  EXPECT_THAT(ErrorOf(text), HasSubstr("elided"));
}

TEST(StableHloImporterTest, RefusesLiteralsThatDoNotFit) {
  EXPECT_THAT(ErrorOf(Constant(R"(dense<"0x010203">)", "2xi16")),
              HasSubstr("needs 4 bytes, but has 3"));
  EXPECT_THAT(ErrorOf(Constant("dense<[1, 2]>", "3xi8")),
              HasSubstr("needs 3 entries"));
  EXPECT_THAT(ErrorOf(Constant("dense<0x1FFFF>", "f16")),
              HasSubstr("m.mlir:3:"));
  EXPECT_THAT(ErrorOf(Constant("dense<1>", "?xi8")), HasSubstr("fixed sizes"));
}

TEST(StableHloImporterTest, RegionsUseValuesFromOutside) {
  // Adds the step while below the limit; a branch inside adds it.
  const std::string text = absl::StrReplaceAll(Main(R"(
    ^bb0(%step: $, %limit: $):
    %zero = "stablehlo.constant"() <{value = dense<0> : $}> : () -> $
    %0 = "stablehlo.while"(%zero) ({
    ^bb0(%a: $):
      %1 = "stablehlo.compare"(%a, %limit) <{comparison_direction = #stablehlo<comparison_direction LT>}> : ($, $) -> tensor<i1>
      "stablehlo.return"(%1) : (tensor<i1>) -> ()
    }, {
    ^bb0(%a: $):
      %1 = "stablehlo.case"(%zero) ({
        %2 = "stablehlo.add"(%a, %step) : ($, $) -> $
        "stablehlo.return"(%2) : ($) -> ()
      }, {
        "stablehlo.return"(%limit) : ($) -> ()
      }) : ($) -> $
      "stablehlo.return"(%1) : ($) -> ()
    }) : ($) -> $
    "func.return"(%0) : ($) -> ())"),
                                               {{"$", "tensor<i32>"}});
  ASSERT_OK_AND_ASSIGN(const Tensor got,
                       FirstResult(text, {MakeTensor({kS32, {}}, {4}),
                                          MakeTensor({kS32, {}}, {10})}));
  EXPECT_EQ(got, MakeTensor({kS32, {}}, {12}));
  EXPECT_THAT(ErrorOf(text, {.limits = {.max_nesting = 1}}),
              HasSubstr("max_nesting"));
  EXPECT_THAT(ErrorOf(text, {.limits = {.max_instructions = 8}}),
              HasSubstr("max_instructions"));
}

TEST(StableHloImporterTest, NextAfterStepsOneFloat) {
  const std::string text = absl::StrReplaceAll(Main(R"(^bb0(%x: $, %y: $):
    %0 = "chlo.next_after"(%x, %y) : ($, $) -> $
    "func.return"(%0) : ($) -> ())"),
                                               {{"$", "tensor<8xf32>"}});
  const Tensor x = MakeTensor({kF32, {8}}, {1, 1, -1, -1, 0, 0, INFINITY, 2});
  const Tensor y = MakeTensor({kF32, {8}}, {2, -2, -2, 0, -1, -0.0, 0, 2});
  ASSERT_OK_AND_ASSIGN(const Tensor got, FirstResult(text, {x, y}));
  for (int i = 0; i < 8; ++i) {
    EXPECT_EQ(got.Get(i),
              Scalar::FromDouble(kF32, std::nextafter(x.elements<float>()[i],
                                                      y.elements<float>()[i])))
        << i;
  }
}

TEST(StableHloImporterTest, NamesPortsAndSourceLines) {
  const std::string text =
      Main(
          R"(
    ^bb0(%arg0: tensor<2xf32> loc("p[\22w\22]"), %arg1: tensor<2xf32> loc(unknown)):
    %7 = "stablehlo.add"(%arg0, %arg1) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32> loc(#op)
    "func.return"(%arg0, %7) : (tensor<2xf32>, tensor<2xf32>) -> ())",
          R"(, arg_attrs = [{}, {tf.aliasing_output = 1 : i32}], res_attrs = [{}, {jax.result_info = "sum"}])") +
      R"mlir(#file = loc("/home/model.py":12:3 to :9)
      #op = loc("jit(f)/plus"(callsite("f"(#file) at "main.py":1:1))))mlir";
  ASSERT_OK_AND_ASSIGN(const Module module, Import(text));
  const SymbolicSignature& signature = module.signature;
  EXPECT_EQ(signature.parameters[0].name, "p[\"w\"]");
  EXPECT_EQ(signature.parameters[1].name, "arg1");
  EXPECT_EQ(signature.results[0].name, "out0");
  EXPECT_EQ(signature.results[1].name, "sum");
  EXPECT_THAT(signature.aliases, ElementsAre(Alias{1, 1}));
  const Origin& origin = module.graph->results()[1]->origin;
  EXPECT_EQ(origin.name, "plus.7");
  EXPECT_EQ(origin.source, "jit(f)/plus at model.py:12");
}

TEST(StableHloImporterTest, ReadsTheHeaderOfAModuleThatWasHlo) {
  const std::string text = absl::StrCat(
      "\"builtin.module\"() ({", Function("main", R"(^bb0(%x: tensor<2x3xf32>):
        "func.return"(%x) : (tensor<2x3xf32>) -> ())"),
      R"(}) {mhlo.input_output_alias = [{alias = {kind = "may_alias", parameter_index = array<i64>,
               parameter_number = 0 : i64}, output_index = array<i64>}],
             mhlo.xla_entry_computation_parameter_layouts = [dense<[0, 1]> : tensor<2xindex>]} : () -> ())");
  ASSERT_OK_AND_ASSIGN(const Module module,
                       Import(text, {.host_layouts = HostLayouts::kModule}));
  EXPECT_THAT(module.signature.aliases, ElementsAre(Alias{0, 0}));
  EXPECT_EQ(module.signature.parameters[0].host_layout.ToString(), "{0,1}");
}

TEST(StableHloImporterTest, ListsAllThatIsUnsupported) {
  EXPECT_THAT(ErrorOf(Main(R"(^bb0(%x: tensor<f32>):
    %0 = "stablehlo.negate"(%x) {rounding = 3 : i32} : (tensor<f32>) -> tensor<f32>
    %1 = "stablehlo.unheard_of"(%x) : (tensor<f32>) -> tensor<f4E2M1FN>
    "func.return"(%0) : (tensor<f32>) -> ())")),
              AllOf(HasSubstr("line 4: the attribute rounding of negate"),
                    HasSubstr("line 5: the operation stablehlo.unheard_of"),
                    HasSubstr("line 5: the element type f4E2M1FN")));
}

TEST(StableHloImporterTest, RefusesWhatIsIllFormed) {
  EXPECT_THAT(ErrorOf(Main(R"("func.return"(%x) : (tensor<f32>) -> ())")),
              HasSubstr("m.mlir:3:16: no earlier value is called %x"));
  EXPECT_THAT(
      ErrorOf(Main(
          R"(^bb0(%x: tensor<f32>): "func.return"(%x) : (tensor<f64>) -> ())")),
      HasSubstr("another type"));
  EXPECT_THAT(ErrorOf(Main(R"("func.call"() <{callee = @main}> : () -> ()
                              "func.return"() : () -> ())")),
              HasSubstr("calls itself"));
  EXPECT_THAT(ErrorOf(Main("")), HasSubstr("must end with a return"));
}

TEST(StableHloImporterTest, TellsHowToConvertOtherForms) {
  for (const char* other :
       {"#loc = loc(unknown)\nmodule @jit_f attributes {} {}",
        "module {\n func.func @main() {}}", "ML\xEFR\r"}) {
    EXPECT_THAT(ErrorOf(other), HasSubstr("thunkrt.generic_form")) << other;
  }
  EXPECT_EQ(MlirFormOf("module { ROOT x = f32[] parameter(0) }"),
            MlirForm::kNone);
}

// Asserts that its vector is longer than 2, and gives an iota that is 2
// shorter.
constexpr std::string_view kShorter = R"(^bb0(%x: tensor<?xf32>):
  %two = "stablehlo.constant"() <{value = dense<2> : tensor<i32>}> : () -> tensor<i32>
  %n = "stablehlo.get_dimension_size"(%x) <{dimension = 0 : i64}> : (tensor<?xf32>) -> tensor<i32>
  %0 = "stablehlo.compare"(%n, %two) <{comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
  "stablehlo.custom_call"(%0, %n) <{call_target_name = "shape_assertion", has_side_effect = true}> {error_message = "{0} is too short."} : (tensor<i1>, tensor<i32>) -> ()
  %1 = "stablehlo.subtract"(%n, %two) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %2 = "stablehlo.reshape"(%1) : (tensor<i32>) -> tensor<1xi32>
  %3 = "stablehlo.dynamic_iota"(%2) <{iota_dimension = 0 : i64}> : (tensor<1xi32>) -> tensor<?xf32>
  "func.return"(%3) : (tensor<?xf32>) -> ())";

TEST(StableHloImporterTest, SizesBecomeFormulasAndAssertionsConditions) {
  ASSERT_OK_AND_ASSIGN(const Module module, Import(Main(kShorter)));
  EXPECT_EQ(module.signature.results[0].shape.ToString(), "f32[x.0 - 2]");
  EXPECT_EQ(module.sizes->variables().at(0).least, 3);
  EXPECT_THAT(module.sizes->variables().at(0).reason,
              HasSubstr("x.0 is too short"));

  ASSERT_OK_AND_ASSIGN(
      const Module named,
      Import(Main(kShorter), {.input_shapes = {{"x", {"2*k + 3"}}}}));
  EXPECT_EQ(named.signature.results[0].shape.ToString(), "f32[2*k + 1]");
  ASSERT_OK_AND_ASSIGN(const Module fixed,
                       Import(Main(kShorter), {.dims = {{{"x.0", {7}}}}}));
  EXPECT_EQ(fixed.signature.results[0].shape.ToString(), "f32[5]");
  EXPECT_THAT(ErrorOf(Main(kShorter), {.dims = {{{"x.0", {2}}}}}),
              HasSubstr("2 is too short"));
  EXPECT_THAT(ErrorOf(Main(kShorter), {.dims = {{{"n", {2}}}}}),
              HasSubstr("no dimension called n; it has x.0"));
}

TEST(StableHloImporterTest, RefusesSizesThatDependOnData) {
  EXPECT_THAT(ErrorOf(Main(R"(^bb0(%x: tensor<100xi32>):
    %0 = "stablehlo.slice"(%x) <{start_indices = array<i64: 0>, limit_indices = array<i64: 1>, strides = array<i64: 1>}> : (tensor<100xi32>) -> tensor<1xi32>
    %1 = "stablehlo.dynamic_iota"(%0) <{iota_dimension = 0 : i64}> : (tensor<1xi32>) -> tensor<?xf32>
    "func.return"(%1) : (tensor<?xf32>) -> ())")),
              HasSubstr("line 5: iota with sizes that depend on data"));
}

}  // namespace
}  // namespace thunkrt::testing
