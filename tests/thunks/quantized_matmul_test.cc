// Matmuls whose weights have a scale for each block.

#include <cmath>
#include <limits>

#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;

ProductCase AnyQuantized(uint64_t seed) {
  Chooser c(seed);
  const auto m = c.Among<int64_t>({1, 1, c.Between(2, 9), c.Between(10, 20)});
  const auto k = c.Among<int64_t>({0, 5, 64, 96, 530});
  const int64_t n = c.Between(1, k > 100 ? 20 : 70);
  const ElementType type = c.Among({kS4, kU4, kS8, kU8, kU8, kU8, kS16});
  const op::Matmul op{.block_size = c.Among({1, 7, 32, 32, 1000}),
                      .paired = type == kU8 && !c.OneIn(3),
                      .rounds_lhs = type != kS16 && c.OneIn(2)};
  const Dims blocks = {CeilDiv(k, op.block_size), n};
  Dims rows = {m, k};
  if (c.OneIn(4)) rows.insert(rows.begin(), 2);
  std::vector<ProductInput> inputs = {
      c.AnyInput({c.Among({kF32, kF32, kF16}), rows}),
      c.AnyInput({type, {op.paired ? CeilDiv(k, 2) : k, n}}),
      c.AnyInput({c.Among({kF32, kF16, kBF16}), blocks}),
      c.AnyInput({c.Among({kF32, kS8, kU8}), blocks})};
  if (op.paired || BitWidth(type) == 4) {  // Zero points lie among the weights.
    Tensor& zeros = inputs[3].value;
    for (int64_t i = 0; i < zeros.shape().num_elements(); ++i)
      zeros.Set(i, Scalar::FromDouble(zeros.shape().type,
                                      std::fmod(zeros.Get(i).AsDouble(), 16)));
  }
  if (c.OneIn(2)) inputs[1].storage = Storage::kTransposed;
  if (c.OneIn(2)) {  // One zero point for all.
    inputs[3].storage = Storage::kUniform;
  }
  rows.back() = n;
  const Expression epilogue =
      k < 10 ? c.AnyEpilogue({kF32, rows}, inputs) : Expression();
  return {.spec = spec::Matmul{op, epilogue},
          .inputs = inputs,
          .output_storage = c.AnyStorage(),
          .num_threads = static_cast<int>(c.Between(1, 3)),
          .implementation = op.rounds_lhs ? "rounding" : "",
          .allows_vnni = c.OneIn(2)};
}

TEST(QuantizedMatmul, MatchesPlainLoopsForAnyTypesBlocksAndStrides) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 200; ++seed)
      ASSERT_TRUE(MatchesEvaluator(AnyQuantized(seed))) << "seed " << seed;
  });
}

ProductCase OneBlock(op::Matmul op, int64_t rows, double element,
                     double weight) {
  op.block_size = 256;
  const int64_t depth = op.paired ? 128 : 256;
  std::vector<double> x(rows * 256, -1);
  x[3] = element;
  return {spec::Matmul{op},
          {{MakeTensor({kF32, {rows, 256}}, x)},
           {MakeTensor({kU8, {depth, 1}}, std::vector(depth, weight)), true},
           {MakeTensor({kF32, {1, 1}}, {1}), true},
           {MakeTensor({kU8, {1, 1}}, {8}), true}}};
}

TEST(QuantizedMatmul, ExtremesNeitherSaturateNorHideNan) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  ForEachHighwayTarget([] {
    for (const double element : {-1.0, std::nan(""), kInfinity}) {
      for (const double weight : {0, 255}) {
        for (int flags = 0; flags < 16; ++flags) {
          ProductCase test = OneBlock(
              {.paired = (flags & 1) != 0, .rounds_lhs = (flags & 2) != 0},
              (flags & 4) != 0 ? 1 : 14, element, weight);
          test.allows_vnni = (flags & 8) != 0;
          EXPECT_TRUE(MatchesEvaluator(test))
              << element << " " << weight << " " << flags;
        }
      }
    }
  });
}

}  // namespace
}  // namespace thunkrt::testing
