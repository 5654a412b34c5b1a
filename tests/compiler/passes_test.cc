#include "compiler/passes/passes.h"

#include <gmock/gmock.h>

#include "compiler/ir/uses.h"
#include "tests/compiler/compiled.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using ::testing::ElementsAre;
using enum ScalarOp;
constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kS32 = ElementType::kS32;

// The kinds of the live nodes that do any work.
std::vector<std::string> WorkOf(const Graph& graph) {
  const Uses uses(graph);
  std::vector<std::string> kinds;
  for (const Node& node : graph.nodes()) {
    const bool is_free = node.operands.empty() || node.Is<op::Broadcast>() ||
                         node.Is<op::Reshape>() || node.Is<op::Transpose>() ||
                         node.Is<op::Slice>() || node.Is<op::Result>();
    if (uses.IsLive(&node) && !is_free) kinds.emplace_back(node.kind());
  }
  return kinds;
}

// Checks the program's results too.
GraphPtr Optimized(GraphMaker make) {
  CompileAndCheck(make);
  return RunPasses(MakeGraph(make), {}).value();
}

const op::While& LoopOf(const Graph& graph) {
  return *std::ranges::find(graph.nodes(), "while", &Node::kind)
              ->As<op::While>();
}

TEST(SimplifyTest, FoldsConstantsAndSharesEqualWork) {
  const GraphPtr graph = Optimized([](Builder& b) {
    const Value x = b.Parameter(F32({1, 5}));
    const Value two =
        b.Binary(kAdd, b.Full(Scalar::FromDouble(kF32, 1), {1, 5}), 1);
    b.Unary(kSin, x);
    return Values{b.Binary(kAdd, b.Binary(kMultiply, x, two),
                           b.Binary(kMultiply, b.Reshape(x, {5}), 2))};
  });
  EXPECT_THAT(WorkOf(*graph), ElementsAre("multiply", "add"));
}

TEST(SimplifyTest, KeepsWhatChangesNanOrTheSignOfZero) {
  const GraphPtr graph = Optimized([](Builder& b) {
    const Value x = b.Parameter(F32({5}));
    return Values{b.Binary(kMultiply, x, 0.0), b.Binary(kAdd, x, 0.0),
                  b.Binary(kSubtract, x, x),
                  b.Binary(kAdd, b.Binary(kMultiply, x, 1), -0.0)};
  });
  EXPECT_THAT(WorkOf(*graph), ElementsAre("multiply", "add", "subtract"));
}

TEST(SimplifyTest, NeverSpellsOutAHugeBroadcast) {
  const GraphPtr graph = MakeGraph([](Builder& b) {
    const Value huge = b.Broadcast(Weights(b, {4}), {1 << 20, 1 << 16, 4}, {2});
    return Values{b.Reduce(kAdd, b.Unary(kExp, huge), {0, 1})};
  });
  EXPECT_THAT(WorkOf(*RunPasses(graph, {}).value()), ElementsAre("reduce"));
}

TEST(SimplifyTest, WeightsStayNarrow) {
  for (const ElementType narrow : {ElementType::kBF16, ElementType::kS8}) {
    const GraphPtr graph = Optimized([&](Builder& b) {
      const Value weights =
          b.Convert(b.Constant(RandomTensor({narrow, {3, 1500}}, 1)), kF32);
      return Values{b.Matmul(b.Parameter(F32({2, 3})), weights, kF32)};
    });
    ASSERT_THAT(WorkOf(*graph), ElementsAre("matmul"));
    EXPECT_EQ(graph->results()[0]->operands[1]->type(), narrow);
  }
}

TEST(SimplifyTest, MultipliesOnlyByAnExactReciprocal) {
  const GraphPtr graph = Optimized([](Builder& b) {
    const Value x = b.Parameter(F32({5}));
    return Values{b.Binary(kDivide, x, -8), b.Binary(kDivide, x, 3),
                  b.Binary(kDivide, x, 0x1p127)};
  });
  EXPECT_THAT(WorkOf(*graph), ElementsAre("multiply", "divide", "divide"));
}

TEST(InterleavingTest, NeedsNoPadding) {
  for (const int64_t extra : {0, 1}) {
    const GraphPtr graph = Optimized([&](Builder& b) {
      const Value zero = b.Constant(kF32, 0);
      const Value even = b.Add(op::Pad{{0, 0}, {1 - extra, 0}, {1, 0}},
                               {b.Parameter(F32({4 + extra, 3})), zero});
      const Value odd = b.Add(op::Pad{{1, 0}, {extra, 0}, {1, 0}},
                              {b.Parameter(F32({4, 3})), zero});
      return Values{b.Binary(kAdd, even, odd)};
    });
    EXPECT_EQ(std::ranges::count(WorkOf(*graph), "pad"), 0);
  }
}

TEST(FoldScalesTest, BatchNormAndPaddingGoIntoTheConvolution) {
  const GraphPtr graph = Optimized([](Builder& b) {
    const Value padded =
        b.Add(op::Pad{{0, 0, 1, 0}, {0, 0, 1, 2}, {0, 0, 0, 0}},
              {b.Parameter(F32({1, 3, 6, 5})), b.Constant(kF32, 0)});
    const Value kernel = b.Transpose(Weights(b, {4, 3, 3, 3}), {2, 3, 1, 0});
    const Value y =
        b.Transpose(b.Add(op::Convolution{kF32, {{.size = 3}, {.size = 3}}},
                          {b.Transpose(padded, {0, 2, 3, 1}), kernel}),
                    {0, 3, 1, 2});
    auto channels = [&] { return Weights(b, {4, 1, 1}); };
    return Values{b.Binary(
        kAdd,
        b.Binary(kMultiply, b.Binary(kSubtract, y, channels()), channels()),
        channels())};
  });
  EXPECT_THAT(WorkOf(*graph), ElementsAre("convolution", "add"));
}

TEST(AttentionTest, IsRecognisedUnlessItsWeightsAreUsedElsewhere) {
  for (const bool returns_weights : {false, true}) {
    const GraphPtr graph = Optimized([&](Builder& b) {
      const Value scores = b.Matmul(b.Parameter(F32({1, 3, 9, 8})),
                                    b.Parameter(F32({1, 3, 8, 11})), kF32);
      const Value masked =
          b.Select(b.Parameter({ElementType::kPred, {11}}),
                   b.Binary(kMultiply, scores, 0.3), b.Constant(kF32, -1e9));
      const Value weights = Softmax(b, masked);
      const Value mixed =
          b.Matmul(weights, b.Parameter(F32({1, 3, 11, 4})), kF32);
      return returns_weights ? Values{mixed, weights} : Values{mixed};
    });
    EXPECT_EQ(WorkOf(*graph) == std::vector<std::string>{"attention"},
              !returns_weights);
  }
}

TEST(AttentionTest, IsRecognisedWhenHeadsShareKeys) {
  const GraphPtr graph = Optimized([](Builder& b) {
    // Tokens, key heads, heads in a group, and features; as JAX orders them.
    const Value q = b.Parameter(F32({7, 2, 3, 8}));
    const Value k = b.Parameter(F32({9, 2, 8}));
    const Value v = b.Parameter(F32({9, 2, 5}));
    const Value scores =
        b.Binary(kDivide, b.Dot(q, k, {{1}, {1}, {3}, {2}}, kF32), 3);
    const Value weights =
        Softmax(b, b.Binary(kAdd, b.Transpose(scores, {2, 0, 1, 3}),
                            b.Parameter(F32({7, 9}))));
    return Values{b.Dot(v, weights, {{1}, {1}, {0}, {3}}, kF32)};
  });
  EXPECT_THAT(WorkOf(*graph), ElementsAre("attention"));
}

TEST(ReductionsTest, AWindowOverAllSoFarIsCumulative) {
  for (const double initial : {0.0, 1.0}) {
    const GraphPtr graph = Optimized([&](Builder& b) {
      const op::ReduceWindow sum{{{}, {.size = 9, .padding_high = 8}},
                                 Expression::Binary(kAdd, kF32)};
      return Values{
          b.Add(sum, {b.Parameter(F32({2, 9})), b.Constant(kF32, initial)})};
    });
    EXPECT_THAT(WorkOf(*graph),
                ElementsAre(initial == 0 ? "cumulative" : "reduce-window"));
  }
}

TEST(ReductionsTest, TheGradientOfAveragePoolingOnlyRepeatsElements) {
  for (const int64_t size : {2, 3}) {
    const GraphPtr graph = Optimized([&](Builder& b) {
      const Value zero = b.Constant(kF32, 0);
      const Value spread = b.Add(op::Pad{{0, 1}, {0, 2}, {0, 1}},
                                 {b.Parameter(F32({3, 5})), zero});
      return Values{b.Add(op::ReduceWindow{{{}, {.size = size}},
                                           Expression::Binary(kAdd, kF32)},
                          {spread, zero})};
    });
    EXPECT_EQ(WorkOf(*graph).back(), size == 2 ? "pad" : "reduce-window");
  }
}

TEST(ScatterTest, ALoneWindowIsAnUpdateThatIsSkippedOutOfRange) {
  const op::Scatter add_to_row{.update_window_dims = {0},
                               .inserted_window_dims = {0},
                               .scatter_dims_to_operand_dims = {0},
                               .combiner = Expression::Binary(kAdd, kF32)};
  for (const int64_t first : {-2, 0, 2}) {
    const GraphPtr graph = Optimized([&](Builder& b) {
      return ForLoop(
          b, 10, {b.Parameter(F32({10, 3})), b.Parameter(F32({3}))},
          [&](Builder& in, Value i, const Values& state) {
            const Value row = in.Reshape(in.Binary(kAdd, i, first), {1});
            return Values{in.Add(add_to_row, {state[0], row, state[1]}),
                          state[1]};
          });
    });
    const std::vector<std::string> work = WorkOf(*LoopOf(*graph).body);
    EXPECT_EQ(work.back(), "dynamic-update-slice");
    EXPECT_EQ(std::ranges::count(work, "select"), first == 0 ? 0 : 1);
  }
}

TEST(LoopsTest, CountsTripsHoistsInvariantsAndDropsDeadState) {
  const GraphPtr graph = Optimized([](Builder& b) {
    const Value x = b.Parameter(F32({4}));
    return Values{
        ForLoop(b, 20, {x, x, x}, [](Builder& in, Value, const Values& state) {
          return Values{in.Binary(kAdd, state[0], in.Unary(kSin, state[1])),
                        state[1], in.Unary(kCos, state[2])};
        })[0]};
  });
  EXPECT_THAT(WorkOf(*graph), ElementsAre("sine", "while"));
  EXPECT_EQ(LoopOf(*graph).trip_count, 20);
  EXPECT_THAT(WorkOf(*LoopOf(*graph).body), ElementsAre("add"));
}

TEST(LoopsTest, ACounterIsNeverNegative) {
  const GraphPtr graph = Optimized([](Builder& b) {
    return ForLoop(b, 20, {b.Parameter({kS32, {}})},
                   [](Builder& in, Value i, const Values& state) {
                     const Value wrapped = in.Select(in.Binary(kLess, i, 0.0),
                                                     in.Binary(kAdd, i, 20), i);
                     return Values{in.Binary(kXor, state[0],
                                             in.Select(in.Binary(kLess, i, 19),
                                                       wrapped, state[0]))};
                   });
  });
  EXPECT_THAT(WorkOf(*LoopOf(*graph).body),
              ElementsAre("less", "select", "xor"));
}

TEST(LoopsTest, ShortElementwiseLoopsAreUnrolled) {
  const GraphPtr graph = Optimized([](Builder& b) {
    return ForLoop(b, 3, {b.Parameter(F32({4}))},
                   [](Builder& in, Value, const Values& state) {
                     return Values{in.Unary(kTanh, state[0])};
                   });
  });
  EXPECT_THAT(WorkOf(*graph), ElementsAre("tanh", "tanh", "tanh"));
}

}  // namespace
}  // namespace thunkrt::testing
