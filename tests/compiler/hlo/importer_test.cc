#include "compiler/hlo/importer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <utility>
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
using ::testing::Field;

// `body` starts on line 3.
std::string Entry(std::string_view body, std::string_view header = "") {
  return absl::StrCat("HloModule m", header, "\nENTRY e {\n", body, "\n}\n");
}

absl::StatusOr<Module> Import(std::string_view text,
                              const ImportOptions& options = {}) {
  return ImportHlo(text, "m.hlo", options);
}

absl::StatusOr<Tensor> FirstResult(std::string_view text,
                                   const ImportOptions& options = {}) {
  ASSIGN_OR_RETURN(const Module module, Import(text, options));
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   Evaluate(*module.graph, {}));
  return results.at(0);
}

constexpr std::string_view kDump = R"(HloModule jit_f, is_scheduled=true

FileNames
1 "C:\\work\\model.py"

FunctionNames
1 "f"

FileLocations
1 {file_name_id=1 function_name_id=1 line=12 end_line=12 column=2 end_column=9}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%fused (p.1: f32[2]) -> f32[2] {
  %p.1 = f32[2]{0} parameter(0)
  %inner.2 = f32[2]{0} negate(f32[2]{0} %p.1), metadata={op_name="jit(f)/neg" stack_frame_id=1}
  ROOT %add.3 = f32[2]{0} add(%inner.2, /*index=1*/%inner.2)
}

ENTRY %main.7 () -> f32[2] {
  %c.4 = f32[2]{0} constant({1, -2.5e0})  // A comment.
  %once.5 = f32[2]{0} fusion(%c.4), kind=kLoop, calls=%fused, backend_config={"a":["}"]}
  ROOT %twice.6 = f32[2]{0} fusion(%once.5), kind=kLoop, calls=%fused
}
)";

std::string Utf16(std::string_view ascii, bool big_endian) {
  std::string bytes;
  for (const char c : ascii)
    bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

TEST(HloImporterTest, ReadsDumpsHoweverTheyWereSaved) {
  const std::string windows = absl::StrReplaceAll(kDump, {{"\n", "\r\n"}});
  for (const std::string& text :
       {std::string(kDump), windows, "\xEF\xBB\xBF" + windows,
        "\xFF\xFE" + Utf16(windows, false), "\xFE\xFF" + Utf16(kDump, true)}) {
    ASSERT_OK_AND_ASSIGN(const Tensor result, FirstResult(text));
    EXPECT_TRUE(TensorsNear(result, MakeTensor({kF32, {2}}, {4, -10})));
  }
}

TEST(HloImporterTest, DecodesAllOfUtf16) {
  const auto named = [](const std::string& name) {
    return Import(
        "\xFF\xFE" +
        Utf16("e { x = f32[] parameter(0), metadata={op_name=\"", false) +
        name + Utf16("\"} }", false));
  };
  ASSERT_OK_AND_ASSIGN(const Module module, named("\xB1\x03\x3D\xD8\x42\xDE"));
  EXPECT_EQ(module.signature.parameters[0].name, "\u03B1\U0001F642");
  EXPECT_THAT(named("\x3D\xD8"), FailsWith("m.hlo: the text is marked"));
}

TEST(HloImporterTest, GivesEachValueOneNameAndItsSource) {
  ASSERT_OK_AND_ASSIGN(const Module module, Import(kDump));
  std::vector<std::string> names;
  for (const Node& node : module.graph->nodes())
    names.push_back(node.origin.name);
  EXPECT_THAT(names,
              ElementsAre("c.4", "inner.2", "once.5", "inner.2@2", "twice.6"));
  EXPECT_EQ(module.graph->nodes()[1].origin.source,
            "jit(f)/neg at model.py:12");
  EXPECT_EQ(module.graph->nodes()[2].origin.source, "add at m.hlo:18");
}

TEST(HloImporterTest, RefusesEveryTruncationOfTheEntry) {
  for (size_t size = kDump.find("ENTRY") + 1; size < kDump.rfind('}'); ++size) {
    EXPECT_THAT(Import(std::string(kDump.substr(0, size))), FailsWith("m.hlo:"))
        << size;
  }
}

TEST(HloImporterTest, ReadsLiteralsToTheBit) {
  const std::pair<std::string_view, std::vector<uint32_t>> cases[] = {
      {"f32[4] constant({-0, -inf, -nan, nan(0x12)})",
       {0x80000000, 0xFF800000, 0xFFC00000, 0x7F800012}},
      {"f32[2] constant({1e-45, 1e999})", {1, 0x7F800000}},
      {"s64[] constant(-9223372036854775808)", {0, 0x80000000}},
      {"u64[] constant(18446744073709551615)", {0xFFFFFFFF, 0xFFFFFFFF}},
      {"pred[2,2] constant({ {true, false}, {0, 1} })", {0x01000001}},
      {"c64[1] constant({(1, -2)})", {0x3F800000, 0xC0000000}},
      {"(s32[1], f32[]) constant(({7}, 1))", {7}},
  };
  for (const auto& [text, words] : cases) {
    ASSERT_OK_AND_ASSIGN(const Tensor got,
                         FirstResult(Entry(absl::StrCat("c = ", text))));
    EXPECT_TRUE(got == Tensor::CopyOf(got.shape(), words.data()).value())
        << text;
  }
}

TEST(HloImporterTest, ErrorsGiveThePlaceAndTheCause) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"y = f32[2] negate(z)",
       "m.hlo:4:19: no earlier instruction of this computation is called z"},
      {"y = f32[3] negate(x)",
       "m.hlo:4:1: y: is declared as f32[3], but this negate gives f32[2]"},
      {"y = f32[2] add(x)", "m.hlo:4:1: y: add takes 2 operands, not 1"},
      {"y = f32[2] negate(x", "m.hlo:5:1: expected ',' or ')', but found '}'"},
      {"y = pred[2] compare(x, x)",
       "m.hlo:4:1: the attribute direction is missing"},
      {"y = pred[2] compare(x, x), direction=LESS",
       "m.hlo:4:38: expected one of EQ"},
      {"y = f32[2] call(x), to_apply=e", "no earlier computation is called e"},
      {"x = f32[2] negate(x)", "a second instruction is called x"},
      {"y = f32[2] parameter(2)", "expected 1, but found 2"},
      {"y = f32[2]{1} negate(x)", "the layout {1} does not order"},
      {"y = f32[2] constant({1})", "needs 2 entries, but has 1"},
      {"y = s8[] constant(128)", "expected a value of s8"},
      {"y = f32[99999999999] constant({1})",
       "the text ends before all the elements"},
      {"y = f32[] get-tuple-element(x), index=0", "takes one tuple"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(Import(Entry(absl::StrCat("x = f32[2] parameter(0)\n", line))),
                FailsWith(std::string(message)));
  }
}

TEST(HloImporterTest, ListsAllThatIsUnsupportedAtOnce) {
  const absl::StatusOr<Module> module =
      Import(Entry(R"(x = f32[2,2] parameter(0)
    t = token[] after-all()
    a = (f32[], token[]) infeed(t)
    b = f32[2,2] all-reduce(x), replica_groups={{0,1}}
    c = f32[2,2] custom-call(x), custom_call_target="xla_ffi_python_cpu_callback"
    d = f32[2,2] custom-call(x, x), custom_call_target="__onednn$matmul", backend_config={"onednn_matmul_config":{"optimization_config":{"weights_prepacked":true}}}
    e = f32[2,2] negate(x), twice=true
    f = f4e2m1fn[2,2] convert(x)
    g = f32[<=2,2] copy(x))"));
  EXPECT_EQ(module.status().code(), absl::StatusCode::kUnimplemented);
  for (const char* what :
       {"line 5: the operation infeed", "all-reduce among several devices",
        "callback into Python", "weights_prepacked",
        "the attribute twice of negate", "type f4e2m1fn", "dynamic shapes"}) {
    EXPECT_THAT(module, FailsWith(what));
  }
}

TEST(HloImporterTest, RefusesByNameWhatNoRuleReads) {
  const auto call = [](std::string_view target, std::string_view rest) {
    return absl::StrCat("y = f32[2,2] custom-call(x), custom_call_target=\"",
                        target, "\", ", rest);
  };
  const std::string dot =
      "y = f32[2,2] dot(x, x), lhs_contracting_dims={1}, "
      "rhs_contracting_dims={0}, ";
  const std::pair<std::string, const char*> cases[] = {
      {"y = f32[] parameter(1), scale=2", "scale of parameter"},
      {"y = f32[2,2] negate(x), kind=kLoop", "kind of negate"},
      {"y = f32[2,2] copy(x), a=1, b=2", "attribute b of copy"},
      {"y = f32[2,2] negate(x) }, repeat=2 f { z = s8[] constant(0)",
       "repeat of computation"},
      {"y = f32[2,2] sine(x), result_accuracy={mode=rough}", "rough"},
      {"y = pred[2,2] compare(x, x), direction=LT, type=SIGNED",
       "not suit f32"},
      {dot + "algorithm=dot_s2_s2_s32", "dot_s2_s2_s32"},
      {dot + "operand_precision={packed_nibble,default}", "packed_nibble"},
      {"y = f32[2,2] convolution(x, x), dim_labels=bf_io->bf, "
       "operand_precision={packed_nibble,default}",
       "packed_nibble"},
      {"y = f32[2,2] convolution(x, x), dim_labels=bf_io->bf, "
       "convolution_kind=dgrad",
       "convolution_kind"},
      {call("mine", "called_computations={f}"), "called_computations"},
      {call("TopK", "backend_config={largest = false}"), "config.largest"},
      {call("Sharding", "backend_config=\"how?\""), "neither JSON nor"},
      {call("lapack_spotrf_ffi",
            "backend_config={uplo = 76 : ui8}, "
            "operand_layout_constraints={f32[2,2]{1,0}}"),
       "column-major"},
      {call("__onednn$softmax",
            R"(backend_config={"onednn_softmax_config":{"log":true}})"),
       "backend_config.onednn_softmax_config.log"},
      {call("__onednn$softmax",
            absl::StrCat("backend_config={\"a\":", std::string(100'000, '['),
                         std::string(100'000, ']'), "}")),
       "backend_config.a.0"},
  };
  for (const auto& [line, name] : cases) {
    EXPECT_THAT(Import(Entry("x = f32[2,2] parameter(0)\n" + line)),
                FailsWith(name));
  }
  EXPECT_THAT(Import(Entry("x = f32[] parameter(0)", ", rounding=up")),
              FailsWith("rounding of module"));
  EXPECT_OK(Import(Entry(
      "x = f32[2,2] parameter(0)\n" +
      call(
          "__onednn$softmax",
          R"(feature_group_count=1, backend_config={"onednn_softmax_config":{"log":false,"more":[]}})"))));
}

TEST(HloImporterTest, SaysWhatAMistakenFileIs) {
  const std::pair<std::string_view, const char*> cases[] = {
      {"module @jit_f attributes {", "starts with 'module @jit_f"},
      {"module {\n  func.func @main() {", "starts with 'module {"},
      {"ML\xEFR\x0D", "starts with 'ML\\xefR"},
      {"\x0A\x05jit_f\x12\x04main", "not HLO text"},
      {"\x89THUNK\r\n", "THUNK"},
      {"", "empty"}};
  for (const auto& [bytes, kind] : cases) {
    EXPECT_THAT(Import(bytes),
                AllOf(FailsWith(kind), FailsWith("as_text(\"hlo\")")));
  }
}

TEST(HloImporterTest, AppliesLimitsBeforeInlining) {
  std::string doubling = "f0 { ROOT x = f32[] constant(1) }\n";
  for (int i = 1; i < 60; ++i) {
    absl::StrAppend(&doubling, "f", i, " { a = f32[] call(), to_apply=f", i - 1,
                    "\nROOT b = f32[] call(), to_apply=f", i - 1, " }\n");
  }
  EXPECT_THAT(Import(doubling), FailsWith("max_instructions"));
  EXPECT_THAT(Import(doubling, {.limits = {.max_nesting = 3}}),
              FailsWith("max_nesting"));
  EXPECT_THAT(Import(Entry("x = " + std::string(100'000, '('))),
              FailsWith("max_nesting"));
}

TEST(HloImporterTest, ElidedConstantsAreSuppliedOrMadeUpButNeverRead) {
  const std::string text = Entry("constant.1 = f32[2] constant({...})");
  EXPECT_THAT(Import(text), AllOf(FailsWith("line 3: constant.1, f32[2]"),
                                  FailsWith("--weights")));

  const Tensor value = MakeTensor({kF32, {2}}, {3, 4});
  const ImportOptions supplied{.weights = {{"constant.1", value}},
                               .fill_elided_constants = true};
  EXPECT_TRUE(FirstResult(text, supplied).value() == value);
  EXPECT_FALSE(Import(text, supplied).value().timing_only);
  EXPECT_TRUE(
      Import(text, {.fill_elided_constants = true}).value().timing_only);
}

constexpr std::string_view kPorts = R"(
  w.1 = f32[2,3]{0,1} parameter(0), metadata={op_name="p[\'w\']"}
  x.2 = f32[2,3] parameter(1)
  pair.3 = (s32[], f32[3,2]) parameter(2)
  ROOT all = (f32[2,3], (s32[], f32[3,2]), f32[2,3]) tuple(w.1, pair.3, x.2))";

TEST(HloImporterTest, NamesPortsAndKeepsTheirNumbersUnderWeights) {
  const ImportOptions options{
      .weights = {{"p.w", Tensor::Zeros({kF32, {2, 3}}).value()}}};
  const std::string text = Entry(
      kPorts,
      ", input_output_alias={ {0}: (0, {}), {1,1}: (2, {1}, may-alias) }");
  ASSERT_OK_AND_ASSIGN(const Module module, Import(text, options));
  const auto port = [](const char* name, int number) {
    return AllOf(Field(&SymbolicPort::name, name),
                 Field(&SymbolicPort::number, number));
  };
  EXPECT_THAT(module.signature.parameters,
              ElementsAre(port("x", 1), port("pair.0", 2), port("pair.1", 3)));
  EXPECT_THAT(module.signature.aliases,
              ElementsAre(Alias{.parameter = 2, .result = 2}));
  EXPECT_EQ(module.signature.denormals, Denormals::kFlush);
  EXPECT_THAT(Import(text, {.weights = {{"x", Tensor()}}}),
              FailsWith("f32[2,3] is expected"));
}

TEST(HloImporterTest, PairsDonorsWithResultsOfTheirShapeFirst) {
  ASSERT_OK_AND_ASSIGN(
      const Module module,
      Import(Entry(kPorts, ", buffer_donor={ (1, {}), (2, {1}) }")));
  EXPECT_THAT(module.signature.aliases, ElementsAre(Alias{1, 0}, Alias{3, 2}));
  EXPECT_THAT(Import(Entry(kPorts, ", input_output_alias={ {0}: (2, {0}) }")),
              FailsWith("cannot alias"));
}

TEST(HloImporterTest, HostLayoutsAreRowMajorUnlessAskedFor) {
  const auto layout = [](const ImportOptions& options) {
    return Import(Entry(kPorts), options)
        .value()
        .signature.parameters[0]
        .host_layout.ToString();
  };
  EXPECT_EQ(layout({}), "{1,0}");
  EXPECT_EQ(layout({.host_layouts = HostLayouts::kModule}), "{0,1}");
  EXPECT_EQ(layout({.layouts = {{"arg0", {{0, 1}}}}}), "{0,1}");
  EXPECT_THAT(Import(Entry(kPorts), {.layouts = {{"out0", {{0}}}}}),
              FailsWith("does not order"));
}

TEST(HloImporterTest, AnAliasedResultOfAHostsCallStartsAsItsOperand) {
  ASSERT_OK_AND_ASSIGN(const Module module, Import(Entry(R"(
    a = s32[] parameter(0)
    b = f32[2] parameter(1)
    t = (s32[], f32[2]) tuple(a, b)
    y = (s32[], f32[2]) custom-call(a, t), custom_call_target="mine", output_to_operand_aliasing={{1}: (1, {1})})")));
  const Value call = module.graph->results()[0]->operands[0];
  EXPECT_EQ(call->As<op::CustomCall>()->starts_as, (Dims{-1, 2}));
}

TEST(HloImporterTest, LeavesOtherCustomCallsToTheHost) {
  ASSERT_OK_AND_ASSIGN(
      const Module module,
      Import(Entry(
          R"(y = f32[2] custom-call(), custom_call_target="mine", custom_call_has_side_effect=true, backend_config="a\"b")")));
  EXPECT_TRUE(*module.graph->results()[0]->As<op::CustomCall>() ==
              (op::CustomCall{"mine", "a\"b", true, {{kF32, {2}}}}));
}

}  // namespace
}  // namespace thunkrt::testing
