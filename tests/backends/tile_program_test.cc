#include "backends/highway/tile_program.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "base/float_format.h"
#include "tests/backends/targets.h"
#include "tests/backends/tile_testing.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// The values at which operations have special cases, and a few plain ones.
std::vector<Scalar> EdgeValues(ElementType type) {
  std::vector<Scalar> values = {Scalar::Lowest(type), Scalar::Highest(type)};
  if (IsFloat(type) || IsComplex(type)) {
    for (const double value :
         {0.0,        -0.0,    1.0,       -1.0,         0.5,   -0.3,
          0.49999997, -1.5,    2.5,       3.0,          127.6, -129.0,
          1.00390625, 65520.0, 8388609.0, 2147483648.0, 4e9,   -3e9,
          1e19,       1e-6,    1e-40,     1e300,        kNaN}) {
      values.push_back(
          Scalar::FromComplex(type, {value, IsComplex(type) ? 0.25 : 0}));
    }
  } else {
    for (const int64_t value :
         {0L, 1L, -1L, 2L, 3L, -7L, 8L, 16L, 31L, 32L, 63L, 64L, 200L,
          0x1010001L, -0x7654321012345L}) {
      values.push_back(Scalar::FromInt(type, value));
    }
  }
  return values;
}

bool IsApproximate(const Term& term) {
  return (term.op >= kRsqrt && term.op <= kAtanh) || term.op == kPower ||
         term.op == kAtan2;
}

// Zeros must have the right sign, but any NaN stands for another.
bool Matches(const Scalar& got, const Scalar& want, bool approximate) {
  if (got == want) return true;
  if (!IsFloat(RealType(want.type()))) return false;
  // Four units in the last place, which stop shrinking among the denormals.
  const FloatFormat format = FloatFormat::Of(RealType(want.type()));
  const double slack =
      std::ldexp(4, -format.mantissa_bits) *
      std::max(std::abs(want.AsComplex()), std::ldexp(1, 1 - format.bias()));
  const auto near = [&](double a, double b) {
    return (std::isnan(a) && std::isnan(b)) ||
           (a == b && std::signbit(a) == std::signbit(b)) ||
           (approximate && std::isfinite(b) && std::abs(a - b) <= slack &&
            (b != 0 || IsComplex(want.type())));
  };
  return near(got.AsComplex().real(), want.AsComplex().real()) &&
         near(got.AsComplex().imag(), want.AsComplex().imag());
}

// Every combination of edge values, one input after another.
std::vector<Tensor> EdgeInputs(const std::vector<ElementType>& types,
                               bool finite) {
  std::vector<std::vector<Scalar>> values;
  Dims counts;
  for (const ElementType type : types) {
    values.push_back(EdgeValues(type));
    if (type == kPred) values.back().resize(2);
    if (finite)
      std::erase_if(values.back(), [](const Scalar& x) {
        return !(std::abs(x.AsDouble()) < 1e10);
      });
    counts.push_back(values.back().size());
  }
  std::vector<Tensor> inputs;
  inputs.reserve(types.size());
  for (const ElementType type : types)
    inputs.push_back(Tensor::Zeros({type, {Product(counts)}}).value());
  Dims index(types.size());
  int64_t position = 0;
  do {
    for (size_t i = 0; i < types.size(); ++i)
      inputs[i].Set(position, values[i][index[i]]);
    ++position;
  } while (NextIndex(counts, absl::MakeSpan(index)));
  return inputs;
}

void ExpectAgreesWithEvaluate(const Expression& expression,
                              const std::vector<Tensor>& inputs,
                              bool approximate) {
  std::vector<Scalar> want, arguments(inputs.size());
  for (int64_t i = 0; i < inputs[0].shape().dims[0]; ++i) {
    for (size_t j = 0; j < inputs.size(); ++j) arguments[j] = inputs[j].Get(i);
    want.push_back(expression.Evaluate(arguments)[0]);
  }
  ForEachTarget([&] {
    const Tensor got = RunAsRow(expression, inputs)[0];
    for (size_t i = 0; i < want.size(); ++i) {
      ASSERT_TRUE(Matches(got.Get(i), want[i], approximate))
          << expression.ToString() << " of " << inputs[0].Get(i).ToString()
          << ", " << inputs.back().Get(i).ToString() << " is "
          << got.Get(i).ToString() << ", not " << want[i].ToString();
    }
  });
}

// Does nothing if the term does not take these types.
void CheckTerm(Term term, const std::vector<ElementType>& types) {
  const absl::StatusOr<ElementType> result =
      InferScalarType(term.op, types, term.type);
  if (!result.ok()) return;
  term.type = *result;
  // The oracle multiplies c64 in f64, where nothing overflows.
  const bool complex_product = IsComplex(types[0]) && term.op == kMultiply;
  ExpectAgreesWithEvaluate(OneTerm(term, types),
                           EdgeInputs(types, complex_product),
                           IsApproximate(term) || IsComplex(types[0]));
}

std::vector<ElementType> AllTypes() {
  std::vector<ElementType> types(kNumElementTypes);
  for (int i = 0; i < kNumElementTypes; ++i)
    types[i] = static_cast<ElementType>(i);
  return types;
}

TEST(TileProgramTest, EveryOperationOnEveryType) {
  for (const ElementType type : AllTypes()) {
    for (int i = static_cast<int>(kTotalOrderKey);
         i < static_cast<int>(kSelect); ++i) {
      const auto op = static_cast<ScalarOp>(i);
      CheckTerm({.op = op}, std::vector(Arity(op), type));
    }
    CheckTerm({.op = kSelect}, {kPred, type, type});
  }
}

TEST(TileProgramTest, EveryConversion) {
  for (const ElementType from : AllTypes()) {
    for (const ElementType to : AllTypes()) {
      CheckTerm({.op = kConvert, .type = to}, {from});
      CheckTerm({.op = kBitcast, .type = to}, {from});
    }
    for (const auto& [exponent, mantissa] :
         {std::pair{8, 7}, {5, 10}, {4, 0}, {1, 30}}) {
      CheckTerm({.op = kReducePrecision,
                 .exponent_bits = exponent,
                 .mantissa_bits = mantissa},
                {from});
    }
  }
}

TEST(TileProgramTest, OperationsWithAConstant) {
  for (const ElementType type : {kS8, kU16, kS32, kU32, kS64, kF32, kF64}) {
    for (const ScalarOp op : {kMaximum, kMinimum, kPower, kShiftLeft,
                              kShiftRightArithmetic, kShiftRightLogical}) {
      if (!InferScalarType(op, {type, type}, type).ok()) continue;
      for (const Scalar& constant : EdgeValues(type)) {
        Expression e;
        e.results = {
            e.AddOp(op, type, {e.AddInput(0, type), e.AddConstant(constant)})};
        ExpectAgreesWithEvaluate(e, EdgeInputs({type}, false), op == kPower);
      }
    }
  }
}

// Halves and small integers stay exact, whichever operations are fused.
TEST(TileProgramTest, ChainsOfFloatOperations) {
  for (uint32_t seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const ElementType type = seed % 4 == 0 ? kF64 : kF32;
    Expression e;
    std::vector<Tensor> inputs;
    const auto leaf = [&] {
      if (random() % 3 == 0)
        return e.AddConstant(Scalar::FromInt(type, random() % 5));
      std::vector<double> values(45);
      for (double& value : values)
        value = random() % 30 == 0 ? kNaN
                                   : static_cast<int>(random() % 9) / 2.0 - 2;
      inputs.push_back(MakeTensor({type, {45}}, values));
      return e.AddInput(inputs.size() - 1, type);
    };
    int32_t x = leaf();
    for (int i = 0; i < 4; ++i) {
      constexpr ScalarOp kOps[] = {
          kAdd,     kAdd,     kSubtract, kMultiply,     kMultiply,
          kMaximum, kMinimum, kLess,     kGreaterEqual, kEqual};
      const ScalarOp op = kOps[random() % std::size(kOps)];
      int32_t y = random() % 4 == 0 ? e.AddOp(kMultiply, type, {leaf(), leaf()})
                                    : leaf();
      if (random() % 2 == 0) std::swap(x, y);
      x = op >= kEqual ? e.AddOp(kSelect, type,
                                 {e.AddOp(op, kPred, {x, y}), leaf(), leaf()})
                       : e.AddOp(op, type, {x, y});
    }
    e.results = {x};
    if (!inputs.empty()) ExpectAgreesWithEvaluate(e, inputs, false);
  }
}

TEST(TileProgramTest, FunctionsOfProductsAndQuotients) {
  for (const auto& [inner, outer] : {std::pair{kMultiply, kExp},
                                     {kSubtract, kExp},
                                     {kMultiply, kErf},
                                     {kMultiply, kDivide},
                                     {kSqrt, kAdd},
                                     {kSqrt, kMultiply}}) {
    Expression e;
    const std::vector<int32_t> inputs = {e.AddInput(0, kF32),
                                         e.AddInput(1, kF32)};
    const std::vector<int32_t> arguments = {
        e.AddOp(inner, kF32,
                {inputs.data(), static_cast<size_t>(Arity(inner))}),
        inputs[1]};
    e.results = {e.AddOp(
        outer, kF32, {arguments.data(), static_cast<size_t>(Arity(outer))})};
    ExpectAgreesWithEvaluate(e, EdgeInputs({kF32, kF32}, false),
                             Arity(outer) == 1);
  }
}

TEST(TileProgramTest, ScalesBytes) {
  for (const auto& chain : {std::vector{kMultiply, kAdd},
                            {kSubtract, kMultiply},
                            {kMultiply, kSubtract, kMultiply},
                            {kMultiply, kAdd, kDivide}}) {
    Expression e;
    int32_t x = e.AddOp(kConvert, kF32, {e.AddInput(0, kU8)});
    for (const ScalarOp op : chain)
      x = e.AddOp(op, kF32, {x, e.AddConstant(Scalar::FromInt(kF32, x + 2))});
    e.results = {x};
    ExpectAgreesWithEvaluate(e, {RandomTensor({kU8, {77}}, 1)}, false);
  }
}

TEST(TileProgramTest, RotatesBits) {
  Expression e;
  const int32_t x = e.AddInput(0, kU32);
  const auto shift = [&](ScalarOp op, int count) {
    return e.AddOp(op, kU32, {x, e.AddConstant(Scalar::FromInt(kU32, count))});
  };
  for (const int right : {19, 20}) {
    e.results = {e.AddOp(kXor, kU32,
                         {x, e.AddOp(kOr, kU32,
                                     {shift(kShiftLeft, 13),
                                      shift(kShiftRightLogical, right)})})};
    ExpectAgreesWithEvaluate(e, {RandomTensor({kU32, {77}}, 1)}, false);
  }
}

TEST(TileProgramTest, ComparesNarrowFloatsAsRounded) {
  Expression e;
  const int32_t a = e.AddInput(0, kBF16);
  e.results = {e.AddOp(kEqual, kPred,
                       {a, e.AddOp(kAdd, kBF16, {a, e.AddInput(1, kBF16)})})};
  ExpectAgreesWithEvaluate(e, EdgeInputs({kBF16, kBF16}, false), false);
}

TEST(TileProgramTest, ReducesBlocksOfAnySizeInPlace) {
  constexpr int64_t kStride = 3000;
  Expression e;
  const int32_t x = e.AddInput(0, kF32);
  const int32_t top = e.AddOp(kRowMaximum, kF32, {x});
  e.results = {e.AddOp(kSubtract, kF32, {x, top}), top};
  const Tensor input = RandomTensor({kF32, {5, kStride}}, 2);
  ForEachTarget([&] {
    const BlockAccess block{kF32, kStride, 1};
    ASSERT_OK_AND_ASSIGN(
        const TileProgram program,
        TileProgram::Compile({}, e, {block}, {block, {kF32, 1, 0}}, kStride));
    const auto scratch = AllocateBytes(program.scratch_bytes()).value();
    for (const int64_t columns : {1, 8, 13, 2048, 2999}) {
      std::vector<float> got(input.elements<float>().begin(),
                             input.elements<float>().end());
      std::vector<float> want = got, tops(5), want_tops(5);
      for (int64_t row = 0; row < 3; ++row) {
        float* first = &want[row * kStride];
        want_tops[row] = *std::max_element(first, first + columns);
        for (int64_t i = 0; i < columns; ++i) first[i] -= want_tops[row];
      }
      std::byte* const data[] = {reinterpret_cast<std::byte*>(got.data()),
                                 reinterpret_cast<std::byte*>(tops.data())};
      program.Run(data, data, 3, columns, scratch.get());
      EXPECT_TRUE(got == want) << columns;
      EXPECT_EQ(tops, want_tops);
    }
  });
}

}  // namespace
}  // namespace thunkrt::testing
