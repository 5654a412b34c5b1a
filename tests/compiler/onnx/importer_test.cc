// Models are written in ONNX's text syntax, and run by the evaluator.

#include "compiler/onnx/importer.h"

#include <onnx/defs/parser.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "compiler/ir/evaluator.h"
#include "compiler/onnx/dimensions.h"
#include "compiler/onnx/operators/table.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt {
namespace {

using enum ElementType;
using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::FailsWith;
using testing::MakeTensor;
using testing::TensorsNear;
using Modules = absl::StatusOr<std::vector<Module>>;

Tensor Floats(Dims dims, const std::vector<double>& values) {
  return MakeTensor({kF32, std::move(dims)}, values);
}

template <typename Op>
std::vector<const Node*> NodesOf(const Module& module) {
  std::vector<const Node*> found;
  for (const Node& node : module.graph->nodes()) {
    if (node.Is<Op>()) found.push_back(&node);
  }
  return found;
}

class OnnxImporterTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = ::testing::TempDir() + "onnxXXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    root_ = name;
    std::filesystem::create_directory(root_ / "model");
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  static onnx::ModelProto Parse(const std::string& graph, int opset = 21) {
    const std::string text = absl::StrCat(
        R"(<ir_version: 10, opset_import: ["" : )", opset, "]> m ", graph);
    onnx::ModelProto model;
    const auto status = onnx::OnnxParser(text.c_str()).Parse(model);
    EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
    return model;
  }
  std::string Write(const std::string& name, const std::string& bytes) {
    std::ofstream(root_ / name, std::ios::binary) << bytes;
    return root_ / name;
  }
  Modules Import(const onnx::ModelProto& model) {
    return ImportOnnx({Write("model/net.onnx", model.SerializeAsString())},
                      options_);
  }
  Modules Import(const std::string& graph) { return Import(Parse(graph)); }

  static void ExpectGives(const Modules& modules,
                          const std::vector<Tensor>& inputs,
                          const Tensor& want) {
    ASSERT_OK(modules);
    ASSERT_OK_AND_ASSIGN(const auto got,
                         Evaluate(*modules->front().graph, inputs));
    EXPECT_TRUE(TensorsNear(got[0], want, 1e-6, 1e-6));
  }

  // x + w, where the two floats of w lie at `offset` in the file `location`.
  Modules ImportExternal(const std::string& location,
                         const std::string& offset) {
    onnx::ModelProto model = Parse(
        "(float[2] x) => (float[2] y) <float[2] w = {0, 0}> { y = Add(x, w) }");
    onnx::TensorProto& w = *model.mutable_graph()->mutable_initializer(0);
    w.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", location), std::pair("offset", offset)}) {
      onnx::StringStringEntryProto& entry = *w.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return Import(model);
  }

  std::filesystem::path root_;
  ImportOptions options_;
};

TEST_F(OnnxImporterTest, KeepsNamesAndFoldsShapeArithmetic) {
  const Modules modules = Import(R"((float[2,1,2] image) => (float[2,2] flat)
      <int64[1] rest = {-1}, int64[1] zero = {0}> {
        flat = Reshape(image, wanted)
        shape = Shape(image)
        batch = Gather(shape, zero)
        wanted = Concat<axis = 0>(batch, rest)
      })");
  ExpectGives(modules, {Floats({2, 1, 2}, {1, 2, 3, 4})},
              Floats({2, 2}, {1, 2, 3, 4}));
  const Module& module = modules->front();
  EXPECT_EQ(module.signature.name, "net");
  EXPECT_EQ(module.signature.parameters[0].name, "image");
  EXPECT_EQ(module.signature.results[0].name, "flat");
  EXPECT_EQ(module.graph->nodes().size(), 2);
}

constexpr char kSymbolic[] =
    R"((float[batch,2] x, float["past + 1"] mask) => (float[batch,2] y)
    <float[2] w = {1, 2}> { y = Mul(x, w) })";

TEST_F(OnnxImporterTest, EachSetOfDimensionsIsAnEntryPointWithTheSameWeights) {
  options_.dims = {{{"batch", {3}}, {"past", {0}}},
                   {{"batch", {0}}, {"past", {4}}}};
  ASSERT_OK_AND_ASSIGN(const auto modules, Import(kSymbolic));
  ASSERT_EQ(modules.size(), 2);
  EXPECT_EQ(modules[1].signature.name, "batch=0,past=4");
  EXPECT_THAT(modules[1].signature.parameters[1].shape.dims, ElementsAre(5));
  EXPECT_THAT(modules[1].signature.results[0].shape.dims, ElementsAre(0, 2));
  const auto weights = [](const Module& module) {
    return NodesOf<op::Constant>(module)[0]->As<op::Constant>()->value.data();
  };
  EXPECT_EQ(weights(modules[0]), weights(modules[1]));
}

std::string ShapeOf(const SymbolicPort& port) { return port.shape.ToString(); }

TEST_F(OnnxImporterTest, EachSymbolIsASizeOfItsOwn) {
  ASSERT_OK_AND_ASSIGN(auto modules, Import(kSymbolic));
  EXPECT_EQ(ShapeOf(modules[0].signature.results[0]), "f32[batch,2]");
  EXPECT_EQ(ShapeOf(modules[0].signature.parameters[1]), "f32['past + 1']");
  options_.dims = {{{"past", {2, 9}}}};
  ASSERT_OK_AND_ASSIGN(modules, Import(kSymbolic));
  const Size length = modules[0].signature.parameters[1].shape.dims[0];
  EXPECT_EQ(length.least(), 3);
  EXPECT_EQ(length.most(), 10);
  options_.dims = {{{"bach", {1}}}};
  EXPECT_THAT(Import(kSymbolic),
              FailsWith("no dimension called bach; it has batch"));
}

TEST_F(OnnxImporterTest, ADimensionWithoutANameIsNamedAfterItsPlace) {
  const std::string unnamed = "(float[?,2] x) => (float[?,2] y) { y = Neg(x) }";
  ASSERT_OK_AND_ASSIGN(auto modules, Import(unnamed));
  EXPECT_EQ(ShapeOf(modules[0].signature.results[0]), "f32[x.0,2]");
  options_.dims = {{{"x.0", {1}}}};
  ExpectGives(Import(unnamed), {Floats({1, 2}, {1, 2})},
              Floats({1, 2}, {-1, -2}));
  options_.dims.clear();
  options_.input_shapes["x"] = {"1", "3"};
  EXPECT_THAT(Import(unnamed), FailsWith("is [?,2], but is given [1,3]"));
  options_.input_shapes["x"] = {"rows", "2"};
  ASSERT_OK_AND_ASSIGN(modules, Import(unnamed));
  EXPECT_EQ(ShapeOf(modules[0].signature.results[0]), "f32[rows,2]");
}

TEST(DimensionsTest, EvaluatesExpressions) {
  const auto evaluate = [&](const char* text) {
    return onnx_import::RangeOfSymbol(text, {{"n", {7}}, {"odd-name", {3}}});
  };
  EXPECT_EQ(evaluate("2*(n - 1) + n//2"), SizeRange{15});
  EXPECT_EQ(evaluate("floor(n/2) + 1"), SizeRange{4});
  EXPECT_EQ(evaluate("odd-name"), SizeRange{3});
  EXPECT_EQ(evaluate("n / (m - 1)"), std::nullopt);
  EXPECT_EQ(evaluate("n / 0"), std::nullopt);
  EXPECT_EQ(evaluate("n * 9223372036854775807"), std::nullopt);
}

TEST_F(OnnxImporterTest, NoNodeComputesTheShapeOfAFreeArray) {
  ASSERT_OK_AND_ASSIGN(const auto modules,
                       Import(R"((float[b,n,8] x) => (float[?] y)
      <int64[1] zero = {0}, int64[1] two = {2}, int64[2] heads = {2, -1},
       int64 last = {-1}> {
        shape = Shape(x)
        leading = Slice(shape, zero, two)
        wanted = Concat<axis = 0>(leading, heads)
        split = Reshape(x, wanted)
        split_shape = Shape(split)
        size = Gather(split_shape, last)
        scale = Cast<to = 1>(size)
        y = Div(split, scale) })"));
  const Module& module = modules[0];
  EXPECT_EQ(ShapeOf(module.signature.results[0]), "f32[b,n,2,4]");
  EXPECT_TRUE(module.special_cases.empty());
  EXPECT_TRUE(NodesOf<op::SizeValues>(module).empty());
}

TEST_F(OnnxImporterTest, SaysWhichDimensionMustBeFixed) {
  EXPECT_THAT(Import("(float[1,1,9] x, float[1,1,taps] w) => (float[?] y) "
                     "{ y = Conv(x, w) }"),
              FailsWith("the dimension taps, which --dims can fix"));
}

TEST_F(OnnxImporterTest, AShapeMayComeFromASmallInputOrAWeight) {
  const std::string graph =
      "(int64[1] size, float[1] x) => (float[?] y) { y = Expand(x, size) }";
  ASSERT_OK_AND_ASSIGN(const auto free, Import(graph));
  EXPECT_EQ(ShapeOf(free[0].signature.results[0]), "f32['size[0]']");
  options_.weights = {{"size", MakeTensor({kS64, {1}}, {2})}};
  const Modules modules = Import(graph);
  ExpectGives(modules, {Floats({1}, {5})}, Floats({2}, {5, 5}));
  EXPECT_EQ(modules->front().signature.parameters[0].number, 1);
}

TEST_F(OnnxImporterTest, RefusesAllThatIsUnsupportedAtOnce) {
  EXPECT_THAT(
      Import(
          R"((float[n] x, string[1] words, seq(float[1]) list) => (float[?] y) {
                a = Pack(x)
                y = acme.Blend(a, words, list)
              })"),
      AllOf(FailsWith("Pack"), FailsWith("acme.Blend"),
            FailsWith("string (input words)"),
            FailsWith("a sequence (input list)")));
  EXPECT_THAT(Import(Parse("(float x) => (float y) { y = Neg(x) }", 99)),
              FailsWith("opset 99"));
}

TEST_F(OnnxImporterTest, RefusesWhatARuleDoesNotRead) {
  const auto import = [&](const std::string& nodes, int opset = 21) {
    return Import(
        Parse("(float[1,1,2] x) => (float[?] y) {" + nodes + "}", opset));
  };
  EXPECT_THAT(import("y = Neg<twice = 1>(x)"), FailsWith("attribute twice"));
  EXPECT_THAT(import("y = Relu<alpha = 0.5>(x)"), FailsWith("attribute alpha"));
  EXPECT_THAT(import("y = Neg(x, x)"), FailsWith("input 1 (x)"));
  EXPECT_THAT(import("y, z = Neg(x)"), FailsWith("output 1"));
  EXPECT_THAT(import("y = Softmax<axis = 1, axis = 2>(x)"),
              FailsWith("two attributes of Softmax are called axis"));
  EXPECT_THAT(import("y = Softmax<axis: int = @a>(x)"),
              FailsWith("refers to a outside a function"));
  EXPECT_THAT(import("y = Constant<value_int = 1, value_float = 1.0>()"),
              FailsWith("attribute value_float"));
  EXPECT_THAT(import("y = Conv<kernel_shape = [1]>(x, x)"),
              FailsWith("kernel_shape is [1]"));
  EXPECT_THAT(import("y = Add<axis = 0, broadcast = 1>(x, x)", 6),
              FailsWith("attribute axis"));
  EXPECT_THAT(import("y = MeanVarianceNormalization(x)", 8),
              FailsWith("MeanVarianceNormalization of opset 8"));
  // The rule does not read spatial in training, and 1 is its default.
  EXPECT_OK(import("y = BatchNormalization<spatial = 1>(x, x, x, x, x)", 6));
  EXPECT_THAT(import("y = BatchNormalization<spatial = 0>(x, x, x, x, x)", 6),
              FailsWith("this value of the attribute spatial"));
}

TEST_F(OnnxImporterTest, RefusesOpsetsThatItDoesNotKnow) {
  onnx::ModelProto model =
      Parse("(float x) => (float y) { z = com.microsoft.Gelu(x) y = Neg(z) }");
  onnx::OperatorSetIdProto& other = *model.add_opset_import();
  other.set_domain("com.microsoft");
  other.set_version(2);
  EXPECT_THAT(Import(model), FailsWith("com.microsoft.Gelu of opset 2"));
  other.set_domain("ai.onnx");
  EXPECT_THAT(Import(model), FailsWith("both opset 21 and opset 2"));
  model.clear_opset_import();
  EXPECT_THAT(Import(model), FailsWith("Neg without an opset"));
}

TEST_F(OnnxImporterTest, ACallGivesOnlyTheAttributesOfItsFunction) {
  const auto import = [&](const std::string& attribute) {
    return Import("(float x) => (float y) { y = own.F<" + attribute +
                  R"( = 1>(x) }
        <domain: "own", opset_import: ["" : 21]>
        F<idle>(a) => (b, c) { b = Neg(a) c = Pack(a) })");
  };
  ExpectGives(import("idle"), {Floats({}, {2})}, Floats({}, {-2}));
  EXPECT_THAT(import("other"), FailsWith("function has no attribute other"));
}

TEST_F(OnnxImporterTest, WhatNoOutputNeedsIsNotImported) {
  const std::string graph = R"((bool c, float[1] x) => (float[1] y)
      <string[1] words = {"a"}> {
      logged = acme.Log(x, words)
      for_then = Abs(x)
      for_else = Unpack(x)
      y = If(c) <then_branch = t () => (float[1] a) { a = Neg(for_then) },
                 else_branch = e () => (float[1] b) { b = Neg(for_else) }> })";
  EXPECT_THAT(Import(graph), FailsWith("not supported: Unpack"));
  options_.weights = {{"c", MakeTensor({kPred}, {1})}};
  ExpectGives(Import(graph), {Floats({1}, {-2})}, Floats({1}, {-2}));
}

TEST_F(OnnxImporterTest, WhatOnlyANestedDeadBranchNeedsIsNotRefused) {
  const std::string graph = R"((bool c, bool d, float[1] x) => (float[1] y) {
      odd = Unpack(x)
      even = Abs(odd)
      y = If(c) <else_branch = e () => (float[1] a) { a = Identity(x) },
                 then_branch = t () => (float[1] b) {
        b = If(d) <then_branch = tt () => (float[1] p) { p = Neg(x) },
                   else_branch = te () => (float[1] q) { q = Neg(even) }> }> })";
  EXPECT_THAT(Import(graph), AllOf(FailsWith("Unpack node that gives odd"),
                                   FailsWith("not supported: Unpack")));
  const Tensor yes = MakeTensor({kPred}, {1});
  options_.weights = {{"d", yes}};
  ExpectGives(Import(graph), {yes, Floats({1}, {2})}, Floats({1}, {-2}));
  options_.weights = {{"c", yes}, {"d", yes}};
  ExpectGives(Import(graph), {Floats({1}, {2})}, Floats({1}, {-2}));
  options_.weights = {{"c", yes}, {"d", MakeTensor({kPred}, {0})}};
  EXPECT_THAT(Import(graph), FailsWith("not supported: Unpack"));
}

TEST_F(OnnxImporterTest, AnUnusedInputOfAnUnsupportedTypeKeepsOnlyItsNumber) {
  const Modules modules = Import(
      "(string[1] words, seq(float[1]) list, float[1] x) => (float[1] y) "
      "{ y = Neg(x) }");
  ExpectGives(modules, {Floats({1}, {2})}, Floats({1}, {-2}));
  EXPECT_EQ(modules->front().signature.parameters[0].number, 2);
}

TEST_F(OnnxImporterTest, AnInputWithAnInitializerMayBeGiven) {
  const std::string graph = R"((float[1] w, float[1] x) => (float[1] y)
      <float[1] w = {10}> { y = Sub(x, w) })";
  const Tensor one = Floats({1}, {1});
  ExpectGives(Import(graph), {one}, Floats({1}, {-9}));
  options_.weights = {{"w", Floats({1}, {3})}};
  ExpectGives(Import(graph), {one}, Floats({1}, {-2}));
  options_.weights.clear();
  options_.input_shapes["w"] = {"1"};
  ExpectGives(Import(graph), {one, Floats({1}, {5})}, Floats({1}, {-4}));
}

TEST_F(OnnxImporterTest, ABoundConditionHidesItsDeadBranch) {
  const std::string graph = R"((bool c, float[1] x) => (float[1] y) {
      y = If(c) <then_branch = t () => (float[1] a) { a = Neg(x) },
                 else_branch = e () => (float[1] b) { b = Unpack(x) }> })";
  EXPECT_THAT(Import(graph), FailsWith("Unpack"));
  options_.weights = {{"c", MakeTensor({kPred}, {1})}};
  ExpectGives(Import(graph), {Floats({1}, {2})}, Floats({1}, {-2}));
}

TEST_F(OnnxImporterTest, NearestResizeRoundsATieAsItIsAsked) {
  // Element 26 of 53 lies halfway between 12 and 13 of 26.
  for (const auto& [mode, want] : {std::pair("floor", 12), {"ceil", 13}}) {
    ExpectGives(Import(absl::StrCat(R"(() => (float y)
        <float a = {0}, float b = {26}, float c = {1}, int64[1] size = {53},
         int64 middle = {26}> {
          x = Range(a, b, c)
          z = Resize<nearest_mode = "round_prefer_)",
                                    mode, R"(">(x, , , size)
          y = Gather(z, middle) })")),
                {}, Floats({}, {1.0 * want}));
  }
}

TEST_F(OnnxImporterTest, WhatCeilModeAddsToAnAverageIsNotPadding) {
  // The last window has taps at 3 and 5, and the input ends at 4.
  ExpectGives(Import(R"((float[1,1,5] x) => (float[1,1,2] y) {
                  y = AveragePool<kernel_shape = [2], dilations = [2],
                                  strides = [3], ceil_mode = 1,
                                  count_include_pad = 1>(x) })"),
              {Floats({1, 1, 5}, {1, 2, 3, 4, 5})}, Floats({1, 1, 2}, {2, 4}));
}

TEST_F(OnnxImporterTest, TopKPutsEveryNanFirstAndTiesZeros) {
  ExpectGives(Import(R"((float[5] x) => (int64[5] i) <int64[1] k = {5}> {
                  v, i = TopK(x, k) })"),
              {Floats({5}, {-0.0, -NAN, 0.0, INFINITY, NAN})},
              MakeTensor({kS64, {5}}, {1, 4, 3, 0, 2}));
}

TEST_F(OnnxImporterTest, AMeanOfIntegersDoesNotOverflow) {
  const std::string body = " x) => (int32[1] y) { y = ReduceMean(x) }";
  ExpectGives(Import("(int32[2]" + body), {MakeTensor({kS32, {2}}, {2e9, 1e9})},
              MakeTensor({kS32, {1}}, {1.5e9}));
  ExpectGives(Import("(int32[0]" + body), {MakeTensor({kS32, {0}}, {})},
              MakeTensor({kS32, {1}}, {0}));
}

TEST_F(OnnxImporterTest, ScalesByColumnAddNoAxisToAVectorsProduct) {
  ExpectGives(Import(R"((uint8[1] x) => (uint8[2] y)
      <float one = {1}, uint8 z = {0}, uint8[1,2] w = {1, 2},
       float[2] s = {1, 2}, uint8[2] zs = {0, 0}> {
        y = QLinearMatMul(x, one, z, w, s, zs, one, z) })"),
              {MakeTensor({kU8, {1}}, {3})}, MakeTensor({kU8, {2}}, {3, 12}));
}

TEST_F(OnnxImporterTest, ProductsAndSumsRoundSeparately) {
  ASSERT_OK_AND_ASSIGN(const auto modules,
                       Import("(float x) => (float y) { y = Neg(x) }"));
  EXPECT_EQ(modules[0].signature.rounding, Rounding::kSeparate);
}

TEST_F(OnnxImporterTest, BranchesAndLoopsUseOuterValues) {
  const Modules modules = Import(
      R"((bool c, float x) => (float[3] y) <int64 n = {3}, bool go = {1}> {
      step = If(c) <then_branch = t () => (float a) { a = Neg(x) },
                    else_branch = e () => (float b) { b = Add(x, x) }>
      last, y = Loop(n, go, x) <body = l (int64 i, bool goes, float v) => (bool more, float w, float row) {
        more = Identity(goes)
        w = Add(v, step)
        row = Identity(w)
      }> })");
  ExpectGives(modules, {MakeTensor({kPred}, {0}), Floats({}, {1})},
              Floats({3}, {3, 5, 7}));
  ExpectGives(modules, {MakeTensor({kPred}, {1}), Floats({}, {1})},
              Floats({3}, {0, -1, -2}));
  EXPECT_EQ(
      NodesOf<op::While>(modules->front())[0]->As<op::While>()->trip_count, 3);
}

TEST_F(OnnxImporterTest, ExpandsFunctionsToABoundedDepth) {
  const std::string header = R"( <domain: "own", opset_import: ["" : 21]> )";
  ExpectGives(
      Import("(float[2] x) => (float[2] y) { y = own.Leak<slope = 0.5>(x) }" +
             header +
             "Leak<slope>(a) => (b) { c = LeakyRelu<alpha: float = @slope>(a) "
             "b = Shrink(c) }"),
      {Floats({2}, {-4, 0.25})}, Floats({2}, {-2, 0}));
  EXPECT_THAT(Import("(float x) => (float y) { y = own.Again(x) }" + header +
                     "Again(a) => (b) { b = own.Again(a) }"),
              FailsWith("max_nesting"));
}

TEST_F(OnnxImporterTest, CountsWhatWouldBeUnrolledBeforeUnrollingIt) {
  const std::string header = R"( <domain: "own", opset_import: ["" : 21]> )";
  std::string text = "(float x) => (float y) { y = own.F40(x) }" + header +
                     "F0(a) => (b) { b = Sin(a) }";
  for (int i = 1; i <= 40; ++i) {
    absl::StrAppend(&text, header, "F", i, "(a) => (b) { c = own.F", i - 1,
                    "(a) b = own.F", i - 1, "(c) }");
  }
  EXPECT_THAT(Import(text),
              FailsWith("3298534883327 is over the limit max_instructions"));
  EXPECT_THAT(Import(R"((float[1,100000000,1] x) => (float[1,1,10000,10000] y)
      <int64[2] sizes = {10000, 10000}> { y = Col2Im(x, sizes, sizes) })"),
              FailsWith("100000000 is over the limit max_instructions"));
}

TEST_F(OnnxImporterTest, DequantizedOperandsAreMultipliedAsIntegers) {
  const Modules modules = Import(R"((uint8[1,1,2] x) => (float[1,1,2] y)
      <float s = {0.5}, uint8 z = {3}, int8[1,1,2] w = {127, -128}, int8 wz = {1}> {
        fx = DequantizeLinear(x, s, z)
        fw = DequantizeLinear(w, s, wz)
        y = Conv<pads = [1, 0]>(fx, fw)
      })");
  ExpectGives(
      modules, {MakeTensor({kU8, {1, 1, 2}}, {255, 0})},
      Floats({1, 1, 2}, {252 * -129 / 4.0, (252 * 126 + 3 * 129) / 4.0}));
  for (const Node* convolution : NodesOf<op::Convolution>(modules->front())) {
    EXPECT_EQ(convolution->type(), kS32);
  }
}

TEST_F(OnnxImporterTest, PoolingBetweenEqualScalesStaysInBytes) {
  const Modules modules = Import(
      R"((int8[1,1,3] x) => (int8[1,1,2] y) <float s = {0.1}, int8 z = {-5}> {
      a = DequantizeLinear(x, s, z)
      b = Relu(a)
      c = MaxPool<kernel_shape = [2]>(b)
      y = QuantizeLinear(c, s, z)
    })");
  ExpectGives(modules, {MakeTensor({kS8, {1, 1, 3}}, {-9, -7, 8})},
              MakeTensor({kS8, {1, 1, 2}}, {-5, 8}));
  for (const Node& node : modules->front().graph->nodes())
    EXPECT_EQ(node.type(), kS8);
}

TEST_F(OnnxImporterTest, BlockedWeightsStayIntegers) {
  // 33 and 15 pack the four-bit numbers 1, 2, -1 and 0.
  const Modules modules = Import(R"((float[1,4] x) => (float[1,1] y)
      <int4[4,1] w = {33, 15}, float[2,1] s = {1, 10}> {
        f = DequantizeLinear<axis = 0, block_size = 2>(w, s)
        y = MatMul(x, f)
      })");
  ExpectGives(modules, {Floats({1, 4}, {1, 2, 3, 4})}, Floats({1, 1}, {-25}));
  EXPECT_EQ(NodesOf<op::Matmul>(modules->front())[0]->operands[1]->type(), kS4);
}

TEST_F(OnnxImporterTest, ReadsExternalDataOnlyFromTheModelsFolder) {
  const float w[] = {10, 20};
  const std::string bytes =
      "odd" + std::string(reinterpret_cast<const char*>(w), sizeof(w));
  Write("model/w.bin", bytes);
  ExpectGives(ImportExternal("w.bin", "3"), {Floats({2}, {1, 2})},
              Floats({2}, {11, 22}));
  EXPECT_THAT(ImportExternal("w.bin", "4"), FailsWith("too few"));
  EXPECT_THAT(ImportExternal("absent.bin", "0"), FailsWith("absent.bin"));
  const std::string outside = Write("outside.bin", bytes);
  std::filesystem::create_symlink(outside, root_ / "model/link.bin");
  for (const std::string& location :
       std::vector<std::string>{"../outside.bin", outside, "link.bin"}) {
    EXPECT_THAT(ImportExternal(location, "3"),
                FailsWith("not inside the model's folder"));
  }
}

TEST_F(OnnxImporterTest, NamesTheFaultOfABadModel) {
  EXPECT_THAT(ImportOnnx({Write("text.onnx", "not a model")}, {}),
              FailsWith("not an ONNX model"));
  const auto import = [&](const std::string& nodes) {
    return Import("(float[2,3] x) => (float[?] y) <int64[1] far = {9}> {" +
                  nodes + "}");
  };
  EXPECT_THAT(import("y = Neg(z) z = Neg(y)"), FailsWith("cycle"));
  EXPECT_THAT(import("y = Neg(z)"), FailsWith("no value is called z"));
  EXPECT_THAT(import("y = Add(x)"), FailsWith("input 1 is missing"));
  EXPECT_THAT(import("y = Softmax<axis = 2>(x)"),
              FailsWith("f32[2,3] has no axis 2"));
  EXPECT_THAT(import("y = Softmax<axis = 0.5>(x)"),
              FailsWith("axis has the wrong type"));
  EXPECT_THAT(import("y = Gather(x, far)"), FailsWith("index 9 is outside"));
  EXPECT_THAT(import("y = Reshape(x, far)"),
              FailsWith("Reshape node that gives y"));
  EXPECT_THAT(import("y = Conv(x, x)"), FailsWith("spatial dimensions"));
}

TEST(OnnxOperatorsTest, AreAllInTheManual) {
  ASSERT_OK_AND_ASSIGN(const FileBytes page, ReadFile("docs/onnx.md"));
  for (const onnx_import::Operator& op : onnx_import::AllOperators()) {
    const std::string name =
        absl::StrReplaceAll(op.name, {{"com.microsoft", "ms"},
                                      {"ai.onnx.ml", "ml"},
                                      {"thunkrt.Padded", ""}});
    if (name.starts_with("thunkrt.")) continue;  // No model has these.
    EXPECT_NE(page.view().find("`" + name + "`"), std::string::npos) << name;
  }
}

TEST_F(OnnxImporterTest, ReadsATensorFile) {
  const onnx::ModelProto model =
      Parse("() => () <int16[2] pixels = {-3, 300}> {}");
  ASSERT_OK_AND_ASSIGN(
      const NamedTensor read,
      ReadOnnxTensor(
          Write("in.pb", model.graph().initializer(0).SerializeAsString())));
  EXPECT_EQ(read.name, "pixels");
  EXPECT_TRUE(TensorsNear(read.tensor, MakeTensor({kS16, {2}}, {-3, 300})));
  EXPECT_THAT(ReadOnnxTensor(Write("empty.pb", "")),
              FailsWith("not an ONNX tensor"));
}

}  // namespace
}  // namespace thunkrt
