#include "program/operations.h"

#include <gtest/gtest.h>

#include <cstdint>

#include "tests/testing/status_matchers.h"

namespace thunkrt::op {
namespace {

using enum ElementType;
using testing::FailsWith;

Inferred Infer(const auto& op, Inputs inputs) { return op.InferShapes(inputs); }

std::string Results(const auto& op, Inputs inputs) {
  const Inferred shapes = Infer(op, inputs);
  if (!shapes.ok()) return shapes.status().ToString();
  std::string text;
  for (const SymbolicShape& shape : *shapes) text += shape.ToString();
  return text;
}

Expression Add(ElementType type = kF32) {
  return Expression::Binary(ScalarOp::kAdd, type);
}

TEST(InferShapes, Products) {
  EXPECT_EQ(Results(Matmul{kS32}, {{kS8, {5, 1, 2, 3}}, {kU8, {7, 3, 4}}}),
            "s32[5,7,2,4]");
  EXPECT_THAT(Infer(Matmul{}, {{kF32, {2, 3}}, {kF32, {4, 5}}}),
              FailsWith("3 and 4 differ"));
  EXPECT_THAT(Infer(Matmul{}, {{kF32, {1LL << 40, 0}}, {kF32, {0, 1LL << 40}}}),
              FailsWith("over the limit"));
  EXPECT_THAT(
      Infer(Matmul{kF32, 4},
            {{kF32, {1, 9}}, {kS4, {9, 2}}, {kF32, {2, 2}}, {kF32, {3, 2}}}),
      FailsWith("must be f32[3,2]"));
  const Window window = {
      {.size = 3, .stride = 2, .padding_low = 1, .window_dilation = 2}};
  EXPECT_EQ(Results(Convolution{kF32, window, 2},
                    {{kF32, {1, 10, 4}}, {kF32, {3, 2, 6}}}),
            "f32[1,4,6]");
  EXPECT_THAT(Infer(Convolution{kF32, window, 0},
                    {{kF32, {1, 10, 4}}, {kF32, {3, 2, 6}}}),
              FailsWith("groups"));
  const Shape q{kF32, {2, 3, 4}}, k{kF32, {2, 5, 4}}, v{kF32, {2, 5, 6}};
  EXPECT_EQ(Results(Attention{Add()}, {q, k, v, {kF32, {3, 1}}}), "f32[2,3,6]");
  EXPECT_THAT(Infer(Attention{}, {q, v, v}), FailsWith("must be f32[2,5,4]"));
}

TEST(InferShapes, BoundsWindows) {
  const auto pool = [](const Window& window) {
    return ReduceWindow{window, Add()}.InferShapes(
        {{kF32, {4, 4}}, {kF32, {}}});
  };
  EXPECT_EQ(pool({{.size = 9}, {.padding_low = -1, .base_dilation = 2}})
                .value()[0]
                .dims,
            Dims({0, 6}));
  EXPECT_THAT(pool({{}}), FailsWith("has 1 dimensions"));
  EXPECT_THAT(pool({{}, {.size = 0}}), FailsWith("size is 0"));
  EXPECT_THAT(pool({{}, {.stride = 0}}), FailsWith("stride is 0"));
  EXPECT_THAT(pool({{}, {.padding_low = INT64_MIN}}), FailsWith("low padding"));
  EXPECT_THAT(pool({{}, {.window_dilation = INT64_MAX}}),
              FailsWith("dilation"));
  EXPECT_THAT(pool({{.base_dilation = 1 << 30}, {.base_dilation = 1 << 30}}),
              FailsWith("limit"));
}

TEST(InferShapes, ChecksFunctionsAndDimensions) {
  const Shape x{kF32, {2, 3}}, zero{kF32, {}};
  EXPECT_EQ(Results(Reduce{{0}, Add()}, {x, zero}), "f32[3]");
  EXPECT_THAT(Infer(Reduce{{1, 1}, Add()}, {x, zero}), FailsWith("repeats"));
  EXPECT_THAT(Infer(Reduce{{0}, Add(kS32)}, {x, zero}),
              FailsWith("the combiner"));
  EXPECT_THAT(Infer(Reduce{{0}, Add()}, {x, x}), FailsWith("initial value 0"));
  EXPECT_THAT(Infer(Cumulative{-1, false, Add()}, {x}),
              FailsWith("out of range"));
  EXPECT_THAT(Infer(Sort{0, Add()}, {x}), FailsWith("must give (pred)"));
  EXPECT_THAT(Infer(TopK{4}, {x}), FailsWith("from 0 to 3"));
  EXPECT_EQ(Results(Concatenate{1}, {x, {kF32, {2, 0}}, x}), "f32[2,6]");
  EXPECT_THAT(Infer(Concatenate{1}, {x, zero}), FailsWith("piece 1"));
  EXPECT_THAT(Infer(CustomCall{"f", "", false, {{kF32, {-1}}}}, {}),
              FailsWith("negative"));
}

TEST(InferShapes, GatherAndScatter) {
  const Shape operand{kF32, {2, 5, 6}}, indices{kS32, {7, 2, 1}};
  const auto gather = [&](auto change) {
    Gather op{{1}, {1}, {0}, {1}, {1}, 2, {1, 1, 4}};
    change(op);
    return op.InferShapes({operand, indices});
  };
  EXPECT_EQ(gather([](Gather&) {}).value()[0].dims, Dims({7, 4, 2}));
  EXPECT_THAT(gather([](Gather& op) { op.slice_sizes[2] = 7; }),
              FailsWith("do not fit"));
  EXPECT_THAT(gather([](Gather& op) { op.slice_sizes[1] = 0; }),
              FailsWith("must be 1"));
  EXPECT_THAT(gather([](Gather& op) { op.start_index_map = {0}; }),
              FailsWith("repeats"));
  EXPECT_THAT(gather([](Gather& op) { op.indices_batching_dims = {0}; }),
              FailsWith("sizes [2]"));
  EXPECT_THAT(gather([](Gather& op) { op.offset_dims = {3}; }),
              FailsWith("out of range"));
  EXPECT_THAT(gather([](Gather& op) { op.index_vector_dim = 0; }),
              FailsWith("7 components"));
  const Scatter scatter{{1}, {1}, {0}, {1}, {1}, 2, Add()};
  EXPECT_EQ(Results(scatter, {operand, indices, {kF32, {7, 4, 2}}}),
            "f32[2,5,6]");
  EXPECT_THAT(scatter.InferShapes({operand, indices, {kF32, {7, 7, 2}}}),
              FailsWith("do not fit"));
  EXPECT_THAT(scatter.InferShapes({operand, indices, {kF32, {8, 4, 2}}}),
              FailsWith("must be f32[7,4,2]"));
}

TEST(InferShapes, LinearAlgebra) {
  using enum Decomposition::Kind;
  const Shape a{kC64, {9, 4, 3}};
  EXPECT_EQ(Results(Decomposition{kSvd, true, true}, {a}),
            "f32[9,3]c64[9,4,4]c64[9,3,3]s32[9]");
  EXPECT_EQ(Results(Decomposition{kLu}, {a}), "c64[9,4,3]s32[9,3]s32[9]");
  EXPECT_THAT(Infer(Decomposition{kEigh}, {a}), FailsWith("not square"));
  EXPECT_THAT(Infer(Decomposition{kHouseholderProduct}, {a, {kC64, {9, 4}}}),
              FailsWith("reflectors <="));
  EXPECT_THAT(Infer(TriangularSolve{}, {{kC64, {9, 3, 3}}, a}),
              FailsWith("right-hand side"));
  EXPECT_EQ(Results(Fft{Fft::Kind::kRealInverse, {4, 5}}, {a}), "f32[9,4,5]");
  EXPECT_THAT(Infer(Fft{Fft::Kind::kRealInverse, {6}}, {a}),
              FailsWith("must be c64[9,4,4]"));
}

}  // namespace
}  // namespace thunkrt::op
