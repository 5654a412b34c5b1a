#include <bit>
#include <cmath>
#include <limits>

#include "tests/testing/run_thunk.h"
#include "tests/thunks/operation_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using Combine = op::TreeEnsemble::Combine;
using Node = op::TreeNode<int64_t>;

Tensor NodeTable(const std::vector<Node>& nodes, ElementType type) {
  const ElementType integer = type == kF32 ? kS32 : kS64;
  Tensor table =
      Tensor::Zeros({integer, {std::ssize(nodes), op::kTreeNodeColumns}})
          .value();
  int64_t at = 0;
  for (const auto& [feature, threshold, flags, next] : nodes) {
    for (const int64_t field : {feature, threshold, flags, next[0], next[1]})
      table.Set(at++, Scalar::FromInt(integer, field));
  }
  return table;
}

int64_t BitsOf(double value, ElementType type) {
  return type == kF32 ? std::bit_cast<int32_t>(static_cast<float>(value))
                      : std::bit_cast<int64_t>(value);
}

absl::StatusOr<Tensors> RunTrees(const op::TreeEnsemble& op,
                                 const Tensors& inputs, int num_threads = 2) {
  TestProgram program;
  const Shape& x = inputs[0].shape();
  program.Add(op,
              {program.Parameter(inputs[0]), program.Constant(inputs[1]),
               program.Parameter(inputs[2]), program.Parameter(inputs[3])},
              {program.Result({x.type, {x.dims[0], op.targets}})});
  return program.Run({.num_threads = num_threads});
}

// Random trees, of any balance, some of which share children.
class Grower {
 public:
  Grower(Chooser& chooser, const Shape& x) : chooser_(chooser), x_(x) {}

  Tensors Inputs(int64_t trees, int64_t most_nodes, int64_t width,
                 int64_t targets) {
    for (int64_t i = 0; i < trees; ++i) {
      shares_ = chooser_.OneIn(4);
      Grow(chooser_.Between(1, most_nodes));
    }
    return {AwkwardNumbers(chooser_, x_), NodeTable(nodes_, x_.type),
            RandomTensor({x_.type, {leaves_, width}}, trees),
            WholeNumbers(chooser_, {kS32, {trees}}, -1, targets)};
  }

 private:
  int64_t Grow(int64_t size) {
    if (size == 0) return ~leaves_++;
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const double threshold =
        chooser_.OneIn(8)
            ? chooser_.Among<double>({NAN, kInfinity, -kInfinity, -0.0})
            : chooser_.Between(-6, 6) / 2.0;
    const int64_t at = std::ssize(nodes_);
    nodes_.push_back({chooser_.Between(0, x_.dims[1] - 1),
                      BitsOf(threshold, x_.type), chooser_.Between(0, 3)});
    const int64_t first_size = chooser_.Between(0, size - 1);
    const int64_t first = Grow(first_size);
    const int64_t second = shares_ && first_size > 0 && chooser_.OneIn(3)
                               ? chooser_.Between(first, std::ssize(nodes_) - 1)
                               : Grow(size - 1 - first_size);
    const bool swaps = chooser_.OneIn(2);
    nodes_[at].next[swaps] = first;
    nodes_[at].next[!swaps] = second;
    return at;
  }

  Chooser& chooser_;
  const Shape x_;
  std::vector<Node> nodes_;
  int64_t leaves_ = 0;
  bool shares_ = false;
};

TEST(TreeEnsembleThunk, TestsAsItsFlagsSay) {
  const int64_t one = BitsOf(1, kF32);
  ASSERT_OK_AND_ASSIGN(
      const Tensors got,
      RunTrees({.targets = 2},
               {MakeTensor({kF32, {4, 1}}, {0, 1, 2, NAN}),
                NodeTable({{0, one, Node::kTrueForNan, {~0, ~1}},
                           {0, one, Node::kOrEqual, {~0, ~1}}},
                          kF32),
                MakeTensor({kF32, {2, 1}}, {3, 4}),
                MakeTensor({kS32, {2}}, {0, 1})}));
  EXPECT_EQ(got[0], MakeTensor({kF32, {4, 2}}, {3, 3, 3, 4, 4, 4, 4, 3}));
}

TEST(TreeEnsembleThunk, GivesTheEvaluatorsBits) {
  ForEachHighwayTarget([] {
    Chooser chooser(1);
    for (int i = 0; i < 60; ++i) {
      const Shape x{chooser.Among({kF32, kF64}),
                    {chooser.Between(1, chooser.Among({20, 150, 1200})),
                     chooser.Between(1, 40)}};
      const int64_t width = chooser.OneIn(2) ? 1 : chooser.Between(2, 11);
      const op::TreeEnsemble op{
          width + chooser.Between(0, 2),
          chooser.Among({Combine::kSum, Combine::kSum, Combine::kMinimum,
                         Combine::kMaximum})};
      const Tensors inputs =
          Grower(chooser, x)
              .Inputs(chooser.Between(1, 20), chooser.Among({3, 40, 600}),
                      width, op.targets);
      ASSERT_OK_AND_ASSIGN(const Tensors got, RunTrees(op, inputs, 1 + i % 3));
      ASSERT_EQ(got, EvaluateOperation(op, inputs).value()) << i;
    }
  });
}

TEST(TreeEnsembleThunk, SharesTheTreesOfOneRowAmongThreads) {
  Chooser chooser(2);
  const Tensors inputs = Grower(chooser, {kF32, {1, 5}}).Inputs(9001, 12, 1, 1);
  ASSERT_OK_AND_ASSIGN(const Tensors got, RunTrees({}, inputs));
  EXPECT_EQ(got, EvaluateOperation(op::TreeEnsemble{}, inputs).value());
}

TEST(TreeEnsembleThunk, RefusesNodesThatLeadAstray) {
  const auto run = [](const std::vector<Node>& nodes) {
    return RunTrees(
        {}, {RandomTensor({kF32, {3, 2}}, 1), NodeTable(nodes, kF32),
             MakeTensor({kF32, {2, 1}}, {3, 4}), MakeTensor({kS32, {1}}, {0})});
  };
  const Node last = {0, 0, 0, {~0, ~1}};
  EXPECT_THAT(run({{2, 0, 0, {~0, ~1}}}), FailsWith("tests feature 2"));
  EXPECT_THAT(run({{-1, 0, 0, {~0, ~1}}}), FailsWith("tests feature -1"));
  EXPECT_THAT(run({{0, 0, 4, {~0, ~1}}}), FailsWith("unknown flags"));
  EXPECT_THAT(run({{0, 0, 0, {~0, ~2}}}), FailsWith("leads to -3"));
  EXPECT_THAT(run({{0, 0, 0, {0, 1}}, last}), FailsWith("leads to 0"));
  EXPECT_THAT(run({{0, 0, 0, {1, 2}}, last}), FailsWith("leads to 2"));
  EXPECT_THAT(run({last, last}), FailsWith("form 2 trees, not 1"));
}

TEST(TreeEnsembleThunk, NeedsConstantNodes) {
  Chooser chooser(3);
  EXPECT_THAT(RunOperation(op::TreeEnsemble{},
                           Grower(chooser, {kF32, {1, 1}}).Inputs(1, 1, 1, 1)),
              FailsWith("must be a constant"));
}

}  // namespace
}  // namespace thunkrt::testing
