#include <cmath>
#include <limits>

#include "tests/testing/tensors.h"
#include "tests/thunks/product_testing.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;

// Builds an epilogue in f32. Scales are powers of two, so that every product is
// exact and ties are common.
class Chain {
 public:
  Chain(Chooser& chooser, ElementType sums)
      : c_(chooser), value_(expression_.AddInput(0, sums)) {
    if (sums != kF32) Convert(kF32);
  }

  void Convert(ElementType type) {
    value_ = expression_.AddOp(kConvert, type, {value_});
  }
  void Apply(ScalarOp op, double constant) {
    const int32_t other =
        expression_.AddConstant(Scalar::FromDouble(kF32, constant));
    value_ = op == kSubtract || op == kDivide || c_.OneIn(2)
                 ? expression_.AddOp(op, kF32, {value_, other})
                 : expression_.AddOp(op, kF32, {other, value_});
  }
  void Quantize(ElementType type) {
    value_ = expression_.AddOp(kRoundToEven, kF32, {value_});
    if (c_.OneIn(2)) Apply(kAdd, c_.Among({-128.0, 3.0, 171.0, 0.5, 1000.0}));
    if (c_.OneIn(3)) Apply(kMaximum, c_.Among({-200.0, -127.0, 5.0, 7.5}));
    if (c_.OneIn(3)) Apply(kMinimum, c_.Among({-9.0, 100.0, 127.0, 256.0}));
    Convert(type);
  }
  void Dequantize() {
    Convert(kF32);
    if (c_.OneIn(2)) Apply(kSubtract, c_.Between(-128, 255));
    if (c_.OneIn(2)) Apply(kMultiply, 0.25);
  }
  void AddBytes(ElementType type) {
    const int32_t sum = std::exchange(value_, expression_.AddInput(1, type));
    Dequantize();
    value_ = expression_.AddOp(kAdd, kF32, {sum, value_});
  }
  Expression Build() {
    expression_.results = {value_};
    return expression_;
  }

 private:
  Chooser& c_;
  Expression expression_;
  int32_t value_;
};

TEST(QuantizingEpilogue, RoundsSaturatesAndAddsResidualsAsTheEvaluatorDoes) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 200; ++seed) {
      Chooser c(seed);
      const int64_t m = c.Between(1, 14), n = c.Between(1, 150);
      const ElementType bytes = c.Among({kU8, kS8});
      ProductCase test;
      test.inputs = {c.Dense({bytes, {m, 8}}), c.Dense({kS8, {8, n}}, true)};
      Chain chain(c, kS32);
      chain.Apply(kMultiply, c.Among({0x1p-8, 0x1p-6}));
      chain.Quantize(bytes);
      if (c.OneIn(2)) {
        chain.Dequantize();
        chain.AddBytes(bytes);
        test.inputs.push_back(c.AnyInput({bytes, {m, n}}));
        chain.Apply(kDivide, 2);
        if (!c.OneIn(4)) {
          chain.Quantize(bytes);
          if (c.OneIn(2)) {
            test.inputs[2] = c.Dense({bytes, {m, n}});
            test.in_place_input = 2;
          }
        }
      }
      test.spec = spec::Matmul{{kS32}, chain.Build()};
      test.output_storage = c.AnyStorage();
      ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
    }
  });
}

// As ONNX's quantisers write a layer, with a scale and a bias for each column.
TEST(QuantizingEpilogue, RequantizesALayerAndItsResidual) {
  ForEachHighwayTarget([] {
    for (int seed = 0; seed < 100; ++seed) {
      Chooser c(seed);
      const int64_t m = c.Between(2, 40), n = c.Between(1, 150);
      const ElementType bytes = c.Among({kU8, kS8});
      ProductCase test;
      test.inputs = {c.Dense({bytes, {m, 4}}), c.Dense({kS8, {4, n}}, true)};
      Expression e;
      int32_t value = e.AddInput(0, kS32);
      const auto input = [&](ProductInput added) {
        test.inputs.push_back(std::move(added));
        return e.AddInput(static_cast<int32_t>(test.inputs.size()) - 2,
                          test.inputs.back().value.shape().type);
      };
      const auto by_column = [&](ScalarOp op, ElementType type, double unit) {
        std::vector<double> values(c.OneIn(4) ? 1 : n);
        for (double& one : values) one = unit * c.Between(-7, 7);
        const Tensor tensor = MakeTensor({type, {std::ssize(values)}}, values);
        value = e.AddOp(op, type, {value, input({tensor})});
      };
      const auto apply = [&](ScalarOp op, double constant) {
        value =
            e.AddOp(op, kF32,
                    {value, e.AddConstant(Scalar::FromDouble(kF32, constant))});
      };
      const auto quantize = [&](double zero) {
        value = e.AddOp(kRoundToEven, kF32, {value});
        apply(kAdd, zero);
        value = e.AddOp(kConvert, bytes, {value});
      };
      const auto dequantize = [&](double zero, double scale) {
        value = e.AddOp(kConvert, kF32, {value});
        apply(kSubtract, zero);
        apply(kMultiply, scale);
      };
      if (c.OneIn(2)) by_column(kSubtract, kS32, 1001);
      value = e.AddOp(kConvert, kF32, {value});
      by_column(kMultiply, kF32, 0x1p-9);
      if (!c.OneIn(4)) by_column(kAdd, kF32, c.OneIn(8) ? std::nan("") : 2.5);
      const double zero = c.OneIn(2) ? 0 : c.Between(0, 127);
      quantize(zero);
      if (c.OneIn(2)) {
        dequantize(zero, 0.25);
        const int32_t own =
            std::exchange(value, input(c.Dense({bytes, {m, n}})));
        dequantize(c.Between(0, 127), 0.5);
        value = e.AddOp(kAdd, kF32, {value, own});
        apply(kDivide, 0.75);
        quantize(c.Between(0, 127));
        if (c.OneIn(2))
          test.in_place_input = static_cast<int>(test.inputs.size()) - 1;
      }
      e.results = {value};
      test.spec = spec::Matmul{{kS32}, e};
      test.output_storage = c.Among({Storage::kDense, Storage::kPadded});
      ASSERT_TRUE(MatchesEvaluator(test)) << "seed " << seed;
    }
  });
}

TEST(QuantizingEpilogue, TakesNanToZeroAndInfinitiesToTheBounds) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor lhs =
      MakeTensor({kF32, {7, 1}},
                 {std::nan(""), kInfinity, -kInfinity, 3e9, -3e9, 2.5, -0.5});
  ForEachHighwayTarget([&] {
    for (int seed = 0; seed < 40; ++seed) {
      Chooser c(seed);
      Chain chain(c, kF32);
      chain.Quantize(c.Among({kU8, kS8}));
      ASSERT_TRUE(MatchesEvaluator(
          {spec::Matmul{{kF32}, chain.Build()},
           {{lhs}, {MakeTensor({kF32, {1, 19}}, std::vector<double>(19, 1))}}}))
          << "seed " << seed;
    }
  });
}

}  // namespace
}  // namespace thunkrt::testing
