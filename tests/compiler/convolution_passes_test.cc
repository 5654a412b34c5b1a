#include <gmock/gmock.h>

#include "compiler/ir/uses.h"
#include "compiler/passes/passes.h"
#include "tests/compiler/compiled.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ScalarOp;
constexpr ElementType kF32 = ElementType::kF32;

template <typename Op>
int64_t CountAfterPasses(GraphMaker make) {
  const GraphPtr graph = RunPasses(MakeGraph(make), {}).value();
  const Uses uses(*graph);
  return std::ranges::count_if(graph->nodes(), [&](const Node& node) {
    return uses.IsLive(&node) && node.Is<Op>();
  });
}

// With channels first, as ONNX has them. The window is only down the rows.
Value Convolve(Builder& b, Value x, int64_t outputs, int64_t groups = 1,
               const WindowDimension& down = {}) {
  const int64_t channels = x->dims()[1].fixed() / groups;
  const Value kernel = b.Constant(
      RandomTensor({kF32, {down.size, 1, channels, outputs}}, b.num_nodes()));
  const Value y = b.Add(op::Convolution{kF32, {down, {}}, groups},
                        {b.Transpose(x, {0, 2, 3, 1}), kernel});
  return b.Transpose(y, {0, 3, 1, 2});
}

Value Expand(Builder& b, Value x) {
  const Value wide = Convolve(b, x, 4);
  return b.Binary(kMinimum, wide, b.Unary(kNegate, wide));
}

TEST(DepthFirstTest, ComputesALargeDepthwiseBlockInBands) {
  for (const WindowDimension& down :
       {WindowDimension{3, 1, 1, 1}, {3, 2, 0, 1}}) {
    const auto make = [&](Builder& b) {
      const Value x = b.Parameter(F32({1, 1, 301, 300}));
      const Value y = Convolve(b, Convolve(b, Expand(b, x), 4, 4, down), 1);
      return Values{down.stride == 1 ? b.Binary(kAdd, x, y) : y};
    };
    // With a stride, the last one's input is small enough to stay whole.
    EXPECT_EQ(CountAfterPasses<op::Convolution>(make),
              down.stride == 1 ? 3 * 3 : 3 * 2 + 1);
    CompileAndCheck(make);
  }
}

TEST(DepthFirstTest, LeavesArraysWholeThatAreSmallOrUsedElsewhere) {
  for (const bool small : {false, true}) {
    const auto make = [&](Builder& b) {
      const Value wide =
          Expand(b, b.Parameter(F32({1, 1, small ? 200 : 301, 300})));
      const Value y = Convolve(b, wide, 4, 4, {3, 1, 1, 1});
      return small ? Values{y} : Values{y, wide};
    };
    EXPECT_EQ(CountAfterPasses<op::Convolution>(make), 2);
  }
}

TEST(GrowingConcatenationsTest, BecomeUpdatesOfOneArray) {
  for (const bool convolves : {false, true}) {
    const auto make = [&](Builder& b) {
      Values pieces = {b.Parameter(F32({1, 3, 36, 40}))};
      Value all = pieces[0];
      for (int layer = 0; layer < 5; ++layer) {
        const Value x = b.Unary(kTanh, all);
        pieces.push_back(convolves ? Convolve(b, x, 2)
                                   : b.Reduce(kMaximum, x, {1}, true));
        if (!convolves) pieces.push_back(b.Unary(kNegate, pieces.back()));
        all = b.Concatenate(pieces, 1);
      }
      return Values{all};
    };
    EXPECT_EQ(CountAfterPasses<op::Concatenate>(make), 1);
    CompileAndCheck(make);
  }
}

}  // namespace
}  // namespace thunkrt::testing
