#include <cmath>
#include <limits>

#include "tests/testing/run_thunk.h"
#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr WindowDimension kSame = {3, 1, 1, 1};

// Its results are clipped, so that a huge one does not widen the tolerance.
ProductCase Clipped(int64_t side, int64_t channels, int64_t outputs) {
  Expression clip;
  int32_t value = clip.AddInput(0, kF32);
  for (const auto& [op, bound] :
       {std::pair(ScalarOp::kMaximum, -50), {ScalarOp::kMinimum, 50}}) {
    value = clip.AddOp(op, kF32,
                       {value, clip.AddConstant(Scalar::FromInt(kF32, bound))});
  }
  clip.results = {value};
  Chooser c(side);
  return {spec::Convolution{{kF32, {kSame, kSame}}, clip},
          {c.Dense({kF32, {1, side, side, channels}}),
           c.Dense({kF32, {3, 3, channels, outputs}}, true)}};
}

TEST(Winograd, MatchesPlainLoopsForAnyPaddingLayoutAndEpilogue) {
  int next_seed = 0;
  ForEachHighwayTarget([&] {
    for (int i = 0; i < 8; ++i) {
      Chooser c(next_seed++);
      const bool small = i % 2 == 0;
      op::Convolution op{kF32};
      Dims input = {small ? 1 : c.Between(1, 2)};
      for (int d = 0; d < 2; ++d) {
        op.window.push_back({3, 1, c.Between(-1, 3), c.Between(0, 2)});
        const WindowDimension& w = op.window.back();
        input.push_back((small ? 10 : c.Between(18, 21)) + 2 - w.padding_low -
                        w.padding_high);
      }
      const int64_t channels = small ? c.Between(33, 40) : c.Between(25, 32);
      input.push_back(channels);
      const int64_t outputs = small ? c.Between(72, 100) : c.Between(29, 33);
      const Shape shapes[] = {{kF32, input}, {kF32, {3, 3, channels, outputs}}};
      ProductCase test;
      test.inputs = {c.Dense(shapes[0]), c.Dense(shapes[1], true)};
      test.inputs[0].storage = c.Among({Storage::kDense, Storage::kPadded});
      test.inputs[1].storage = c.Among({Storage::kDense, Storage::kTransposed});
      const Shape result =
          Fixed(op.InferShapes({shapes[0], shapes[1]}).value()[0]);
      test.spec = spec::Convolution{op, c.AnyEpilogue(result, test.inputs)};
      test.output_storage = c.AnyStorage();
      test.num_threads = static_cast<int>(c.Between(1, 3));
      test.implementation = small ? "winograd_2x2" : "winograd_4x4";
      ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << next_seed - 1;
    }
  });
}

TEST(Winograd, KeepsNanInfinitiesAndOutliersToTheirOwnOutputs) {
  const ScopedBackend backend("highway");
  for (const double special : {std::nan(""), kInfinity, 3e38, -1e9, 1e5}) {
    ProductCase test = Clipped(16, 32, 32);
    // In the first line, the middle or the last element.
    const int64_t place = std::isnan(special) ? 16 * 16 * 32 - 1
                          : special > 1e9     ? 70
                                              : (7 * 16 + 7) * 32 + 3;
    test.inputs[0].value.Set(place, Scalar::FromDouble(kF32, special));
    test.implementation = "winograd_4x4";
    EXPECT_TRUE(MatchesEvaluator(test)) << special;
  }
}

TEST(Winograd, IsNotUsedWithWeightsThatAreNotFinite) {
  const ScopedBackend backend("highway");
  ProductCase test = Clipped(16, 32, 32);
  test.inputs[1].value.Set(4 * 32 * 32, Scalar::FromDouble(kF32, kInfinity));
  test.implementation = "gemm_f32";
  EXPECT_TRUE(MatchesEvaluator(test));
}

// The direct way is exact on small whole numbers, and so tells which one ran.
TEST(Winograd, IsTakenOnlyForOrdinaryInputs) {
  const ScopedBackend backend("highway");
  const auto is_exact = [](double unit) {
    constexpr int64_t kSide = 24, kChannels = 32;
    const auto full = [](const Dims& dims, double value) {
      return MakeTensor({kF32, dims},
                        std::vector<double>(Product(dims), value));
    };
    const Tensor want =
        full({1, kSide - 2, kSide - 2, kChannels}, 63 * kChannels * unit);
    TestProgram p;
    p.Add(spec::Convolution{{kF32, {{3}, {3}}}},
          {p.Parameter(full({1, kSide, kSide, kChannels}, unit)),
           p.Constant(full({3, 3, kChannels, kChannels}, 7))},
          {p.Result(want.shape())});
    const Tensor got = p.Run().value()[0];
    EXPECT_TRUE(TensorsNear(got, want, 1e-5));
    return got == want;
  };
  EXPECT_FALSE(is_exact(1));
  EXPECT_TRUE(is_exact(0));
  EXPECT_TRUE(is_exact(0x1p-120));
  EXPECT_TRUE(is_exact(0x1p110));
}

}  // namespace
}  // namespace thunkrt::testing
