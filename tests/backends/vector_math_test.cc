// Holds the elementary functions to the errors that docs/numerics.md states.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "tests/backends/targets.h"
#include "tests/backends/tile_testing.h"

namespace thunkrt::testing {
namespace {

using enum ScalarOp;

struct Function {
  ScalarOp op;
  long double (*exact)(long double);
  double f32_ulps;
  double f64_ulps;
};

constexpr Function kFunctions[] = {
    {kExp, expl, 1.5, 1.5},
    {kExpm1, expm1l, 2.5, 2.5},
    {kLog, logl, 1.5, 1.5},
    {kLog1p, log1pl, 2, 2},
    {kTanh, tanhl, 3, 3},
    {kLogistic, [](long double x) { return 1 / (1 + expl(-x)); }, 3, 3},
    {kErf, erfl, 7, 1.5},
    {kSin, sinl, 2.5, 2.5},
    {kCos, cosl, 2.5, 2.5},
    {kTan, tanl, 4, 1.5},
    {kRsqrt, [](long double x) { return 1 / sqrtl(x); }, 1.5, 1.5},
};

// Arguments of every magnitude, of the usual ones, and next to multiples of
// pi/2.
template <typename T>
Tensor Arguments(ElementType type) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr int64_t kCount = 12'000;
  std::mt19937_64 random(GTEST_FLAG_GET(random_seed));
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<T> values;
  while (values.size() < kCount) {
    values.push_back(std::bit_cast<T>(static_cast<Bits>(random())));
    for (const double range : {1.0, 5.0, 110.0, 750.0})
      values.push_back(range * uniform(random));
    values.push_back(std::round(std::pow(1e9, std::abs(uniform(random)))) *
                     std::acos(0.0L));
  }
  return Tensor::CopyOf({type, {kCount}}, values.data()).value();
}

template <typename T>
double ErrorInUlps(T got, long double want) {
  using Limits = std::numeric_limits<T>;
  const T rounded = static_cast<T>(want);
  if (!std::isfinite(rounded) || !std::isfinite(got)) {
    return got == rounded || (std::isnan(got) && std::isnan(rounded))
               ? 0
               : Limits::infinity();
  }
  const int exponent = std::ilogb(std::max(std::abs(rounded), Limits::min()));
  return std::ldexp(std::abs(got - want), Limits::digits - 1 - exponent);
}

template <typename T>
void CheckFunctions(ElementType type, double Function::* bound) {
  const Tensor input = Arguments<T>(type);
  const absl::Span<const T> x = input.elements<T>();
  for (const Function& function : kFunctions) {
    std::vector<long double> want;
    for (const T argument : x) want.push_back(function.exact(argument));
    ForEachTarget([&] {
      const Tensor output =
          RunAsRow(OneTerm({function.op, type}, {type}), {input})[0];
      const T* got = output.elements<T>().data();
      for (size_t i = 0; i < x.size(); ++i) {
        ASSERT_LE(ErrorInUlps(got[i], want[i]), function.*bound)
            << ScalarOpName(function.op) << " of " << input.Get(i).ToString();
      }
    });
  }
}

TEST(VectorMathTest, F32) {
  CheckFunctions<float>(ElementType::kF32, &Function::f32_ulps);
}

TEST(VectorMathTest, F64) {
  CheckFunctions<double>(ElementType::kF64, &Function::f64_ulps);
}

TEST(VectorMathTest, Power) {
  const Tensor base = Arguments<float>(ElementType::kF32);
  std::vector<float> y(base.elements<float>().begin(),
                       base.elements<float>().end());
  std::shuffle(y.begin(), y.end(), std::mt19937(1));
  ForEachTarget([&] {
    const Tensor got =
        RunAsRow(Expression::Binary(kPower, ElementType::kF32),
                 {base, Tensor::CopyOf(base.shape(), y.data()).value()})[0];
    for (size_t i = 0; i < y.size(); ++i) {
      const float x = base.elements<float>()[i];
      ASSERT_LE(ErrorInUlps(got.elements<float>()[i], powl(x, y[i])), 1)
          << x << " to the " << y[i];
    }
  });
}

}  // namespace
}  // namespace thunkrt::testing
