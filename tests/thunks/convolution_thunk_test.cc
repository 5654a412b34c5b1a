#include <cmath>

#include "backends/highway/gemm/sliding_depthwise.h"
#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

WindowDimension AnyWindow(Chooser& c, bool plain) {
  WindowDimension w{c.Between(1, 4), c.Among({1, 1, 2, 3})};
  if (c.OneIn(3)) w.window_dilation = c.Between(2, 3);
  if (c.OneIn(3)) return w;
  w.padding_low = plain ? c.Between(0, w.size - 1) : c.Between(-2, 5);
  w.padding_high = plain ? c.Between(0, w.size - 1) : c.Between(-2, 5);
  if (!plain && c.OneIn(2)) w.base_dilation = c.Between(2, 4);
  return w;
}

// A `plain` one is of the kind that oneDNN takes.
ProductCase AnyConvolution(uint64_t seed, bool plain) {
  Chooser c(seed);
  const Chooser::Types types =
      plain ? Chooser::Types{kF32, kF32, kF32} : c.AnyTypes();
  op::Convolution op{types.result};
  op.groups = c.Among({1, 1, 1, 2, 5, 16, 19});
  const int64_t most = op.groups > 2 ? 2 : 20;
  const int64_t channels = c.OneIn(40) ? 0 : c.Between(1, most);
  Dims input = {c.Between(1, 2)}, kernel;
  const int64_t spatial = c.Among({0, 1, 1, 2, 2, 2, 3});
  for (int64_t d = 0; d < spatial; ++d) {
    op.window.push_back(AnyWindow(c, plain));
    input.push_back(c.OneIn(40) ? 0 : c.Between(1, 12 / spatial + 1));
    kernel.push_back(op.window.back().size);
  }
  input.push_back(channels * op.groups);
  kernel.insert(kernel.end(), {channels, c.Between(1, most) * op.groups});
  const Shape shapes[] = {{types.lhs, input}, {types.rhs, kernel}};
  ProductCase test;
  test.inputs = {c.AnyInput(shapes[0]), c.AnyInput(shapes[1])};
  if (plain) {
    test.inputs[0].storage = Storage::kDense;
    test.inputs[1].constant = true;
  }
  const Shape result = Fixed(op.InferShapes({shapes[0], shapes[1]}).value()[0]);
  test.spec = spec::Convolution{op, c.AnyEpilogue(result, test.inputs)};
  test.output_storage = c.AnyStorage();
  test.num_threads = static_cast<int>(c.Between(1, 3));
  test.allows_vnni = c.OneIn(2);
  return test;
}

ProductCase Square(Chooser::Types types, int64_t side, int64_t channels,
                   int64_t outputs, const WindowDimension& window,
                   int64_t groups, bool constant) {
  Chooser c(side);
  return {spec::Convolution{{types.result, {window, window}, groups}},
          {c.Dense({types.lhs, {1, side, side, channels}}),
           c.Dense({types.rhs,
                    {window.size, window.size, channels / groups, outputs}},
                   constant)}};
}

TEST(ConvolutionThunk, MatchesPlainLoopsForAnyTypesWindowsGroupsAndStrides) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 300; ++seed) {
      ASSERT_TRUE(MatchesEvaluator(AnyConvolution(seed, false)))
          << "seed " << seed;
    }
  });
}

TEST(ConvolutionThunk, SumsOverSeveralChunksAndBlocks) {
  const ScopedBackend backend("highway");
  for (const Chooser::Types types :
       {Chooser::Types{kF32, kF32, kF32}, {kU8, kS8, kS32}}) {
    for (const bool constant : {false, true}) {
      EXPECT_TRUE(MatchesEvaluator(
          Square(types, 7, 131, 35, {3, 1, 1, 1}, 1, constant)));
      EXPECT_TRUE(MatchesEvaluator(
          Square(types, 45, 3, 20, {7, 2, 3, 3}, 1, constant)));
      EXPECT_TRUE(MatchesEvaluator(
          Square(types, 21, 40, 40, {3, 1, 1, 1}, 40, constant)));
      // As the gradient of weights is: a huge window and a small result.
      EXPECT_TRUE(MatchesEvaluator(
          Square(types, 26, 3, 18, {26, 1, 1, 1}, 1, constant)));
      EXPECT_TRUE(MatchesEvaluator(
          Square(types, 26, 12, 6, {26, 1, 1, 1}, 6, constant)));
    }
  }
}

TEST(ConvolutionThunk, GivesGradientsOfWeightsInAnyLayout) {
  for (int64_t side = 9; side < 25; ++side) {
    ProductCase test =
        Square({kF32, kF32, kF32}, side, 6, 20, {side, 1 + side % 2, 2, 1},
               1 + side % 3 / 2, false);
    test.inputs[0].storage = test.inputs[1].storage = Storage::kScrambled;
    EXPECT_TRUE(MatchesEvaluator(test));
  }
}

TEST(ConvolutionThunk, DepthwiseReadsItsInputInPlace) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 100; ++seed) {
      Chooser c(seed);
      op::Convolution op{
          kF32, {}, c.Among<int64_t>({2, 32, c.Between(3, 80), 300})};
      Dims input = {c.Between(1, 2)}, kernel;
      for (int64_t d = c.Between(1, 2); d > 0; --d) {
        op.window.push_back(AnyWindow(c, false));
        op.window.back().base_dilation = 1;
        input.push_back(c.Between(10, d == 1 ? 24 : 11));
        kernel.push_back(std::min<int64_t>(op.window.back().size, 2 + d % 2));
        op.window.back().size = kernel.back();
      }
      input.push_back(op.groups);
      kernel.insert(kernel.end(), {1, op.groups});
      const Shape shapes[] = {{kF32, input}, {kF32, kernel}};
      ProductCase test{{},
                       {c.Dense(shapes[0]), c.Dense(shapes[1], c.OneIn(2))},
                       c.AnyStorage()};
      test.inputs[0].storage = c.Among({Storage::kDense, Storage::kPadded});
      if (test.inputs[1].constant) test.inputs[1].storage = c.AnyStorage();
      const Shape result =
          Fixed(op.InferShapes({shapes[0], shapes[1]}).value()[0]);
      test.spec = spec::Convolution{op, seed % 4 == 0
                                            ? c.AnyEpilogue(result, test.inputs)
                                            : Expression()};
      if (result.num_elements() > 0) test.implementation = "depthwise";
      ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
    }
  });
}

TEST(ConvolutionThunk, SumsBytesAndSmallGroupsAsDepthwise) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 80; ++seed) {
      Chooser c(seed);
      const auto types = c.Among<Chooser::Types>({{kF32, kF32, kF32},
                                                  {kF32, kF32, kF32},
                                                  {kU8, kS8, kS32},
                                                  {kS8, kU8, kS32}});
      const int64_t size = types.lhs == kF32 ? c.Among({4, 8}) : 1;
      const int64_t channels = size * c.Between(2, size == 1 ? 90 : 15);
      WindowDimension window = AnyWindow(c, true);
      window.size = std::min<int64_t>(window.size, 3);
      ProductCase test = Square(types, 8, channels, channels, window,
                                channels / size, size == 1 || c.OneIn(2));
      if (test.inputs[1].constant) test.inputs[1].storage = c.AnyStorage();
      if (size == 1) test.implementation = "depthwise";
      ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
    }
  });
}

// min(max(product + bias, 0), 1), where any of the three may be missing.
Expression AnyBiasAndBounds(Chooser& c, int64_t channels, ProductCase& test) {
  Expression e;
  int32_t value = e.AddInput(0, kF32);
  if (!c.OneIn(4)) {
    test.inputs.push_back(c.Dense({kF32, {channels}}));
    value = e.AddOp(ScalarOp::kAdd, kF32, {value, e.AddInput(1, kF32)});
  }
  for (const int bound : {0, 1}) {
    if (c.OneIn(3)) continue;
    value = e.AddOp(bound == 0 ? ScalarOp::kMaximum : ScalarOp::kMinimum, kF32,
                    {value, e.AddConstant(Scalar::FromInt(kF32, bound))});
  }
  e.results = {value};
  return e;
}

TEST(ConvolutionThunk, SlidesTheUsualDepthwiseWindowsAlongLines) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 120; ++seed) {
      Chooser c(seed);
      const auto types = c.Among<Chooser::Types>({{kF32, kF32, kF32},
                                                  {kF32, kF32, kF32},
                                                  {kF32, kF32, kF32},
                                                  {kU8, kS8, kS32},
                                                  {kU8, kS8, kS32},
                                                  {kS8, kS8, kS32}});
      const bool floats = types.lhs == kF32;
      const int64_t size = floats && c.OneIn(3) ? c.Among({4, 8, 16}) : 1;
      const int64_t channels = size * c.Between(16 / size + 1, 48 / size);
      const int64_t taps = size > 1 ? 3 : c.Among({3, 3, 5, floats ? 7 : 5});
      const WindowDimension along{taps, c.Between(1, 2),
                                  c.Between(-1, taps / 2),
                                  c.Between(0, taps / 2)};
      const WindowDimension down{c.Between(2, 3), c.Between(1, 2),
                                 c.Between(0, 3), 1};
      const op::Convolution op{types.result, {down, along}, channels / size};
      const int64_t least = taps - along.padding_low - along.padding_high;
      const Shape shapes[] = {
          {types.lhs, {1, 2, least + c.Among({0, 1, 6, 12, 21}), channels}},
          {types.rhs, {down.size, taps, size, channels}}};
      ProductCase test;
      test.inputs = {c.Dense(shapes[0]),
                     c.Dense(shapes[1], !floats || c.OneIn(2))};
      test.inputs[0].storage = c.Among({Storage::kDense, Storage::kPadded});
      if (test.inputs[1].constant) test.inputs[1].storage = c.AnyStorage();
      if (floats && c.OneIn(4))
        test.inputs[0].value.Set(5, Scalar::FromDouble(kF32, std::nan("")));
      const Shape result =
          Fixed(op.InferShapes({shapes[0], shapes[1]}).value()[0]);
      test.spec = spec::Convolution{
          op, floats && c.OneIn(2) ? AnyBiasAndBounds(c, channels, test)
                                   : c.AnyEpilogue(result, test.inputs)};
      test.output_storage = c.AnyStorage();
      if (gemm::SelectSlidingKernel(types.lhs, channels, size, along).sum)
        test.implementation = "_sliding";
      ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
    }
  });
}

TEST(ConvolutionThunk, SharesTheDepthOfAGradientOfWeightsAmongThreads) {
  const ScopedBackend backend("highway");
  for (const Chooser::Types types :
       {Chooser::Types{kF32, kF32, kF32}, {kU8, kS8, kS32}}) {
    ProductCase test = Square(types, 25, 7, 10, {25, 1, 1, 1}, 1, false);
    test.implementation = "+split";
    EXPECT_TRUE(MatchesEvaluator(test));
  }
}

TEST(ConvolutionThunk, DepthwiseBytesStayExactInWideWindows) {
  const ScopedBackend backend("highway");
  for (const int64_t side : {16, 17}) {  // The second's sums are beyond 2^24.
    const std::vector<double> largest(side * side * 2, 255);
    ProductCase test = Square({kU8, kU8, kS32}, side, 2, 2, {side, 1}, 2, true);
    for (ProductInput& input : test.inputs)
      input.value = MakeTensor(input.value.shape(), largest);
    EXPECT_TRUE(MatchesEvaluator(test));
  }
}

TEST(ConvolutionThunk, RunsOnOneDnnWhenAsked) {
  const ScopedBackend backend("onednn");
  for (int seed = 0; seed < 100; ++seed) {
    ASSERT_TRUE(MatchesEvaluator(AnyConvolution(seed, seed % 3 != 0)))
        << "seed " << seed;
  }
  for (const int64_t groups : {1, 2, 16}) {
    ProductCase test =
        Square({kF32, kF32, kF32}, 9, 16, 16, {3, 1, 1, 1}, groups, true);
    test.implementation = "onednn:";
    EXPECT_TRUE(MatchesEvaluator(test));
    test.inputs[1].constant = false;
    EXPECT_TRUE(MatchesEvaluator(test));
    test.inputs[0].storage = Storage::kPadded;
    EXPECT_TRUE(MatchesEvaluator(test));
  }
}

TEST(ConvolutionThunk, GivesBytesToOneDnnOnlyIfItIsExact) {
  const ScopedBackend backend("onednn");
  ProductCase test = Square({kU8, kS8, kS32}, 9, 16, 16, {3, 1, 1, 1}, 1, true);
  EXPECT_TRUE(MatchesEvaluator(test));
  Tensor& weights = test.inputs[1].value;
  for (int64_t i = 0; i < weights.shape().num_elements(); ++i) {
    weights.Set(i, Scalar::FromInt(kS8, weights.Get(i).AsInt() / 2));
  }
  if (OneDnnHasAvx2()) test.implementation = "onednn:";
  EXPECT_TRUE(MatchesEvaluator(test));
}

// Where the CPU has VNNI, oneDNN may still leave a shape to an older kernel.
TEST(ConvolutionThunk, BytesOfAnyShapeAreExactIfOneDnnIsAskedFor) {
  const ScopedBackend backend("onednn");
  for (int seed = 0; seed < 60; ++seed) {
    Chooser c(seed);
    const int64_t groups = c.Among({1, 2, 3});
    const int64_t size = c.Among({1, 3, 7, 15, 33});
    const int64_t inputs = c.Among({1, 3, 4, 8, 12, 16});
    const op::Convolution op{kS32,
                             {{size, c.Between(1, 2), c.Between(0, size - 1),
                               c.Between(0, size - 1), c.Among({1, 1, 2})}},
                             groups};
    ASSERT_TRUE(MatchesEvaluator(
        {spec::Convolution{op},
         {c.Dense({c.Among({kU8, kS8}),
                   {1, 2 * size + c.Between(0, 9), groups * inputs}}),
          c.Dense({kS8, {size, inputs, groups * c.Among({1, 4, 8, 12})}},
                  true)}}))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace thunkrt::testing
