#include "program/sizes/formula.h"

#include <algorithm>

#include "program/sizes/scalar_sizes.h"

namespace thunkrt {
namespace {

using Values = absl::InlinedVector<WideSize, 4>;

bool IsUnbounded(WideSize value) {
  return value >= kUnbounded || value <= -kUnbounded;
}

WideSize EvaluatePolynomial(const Polynomial& terms,
                            absl::FunctionRef<WideSize(const Formula&)> part) {
  WideSize sum = 0;
  for (const Monomial& term : terms) {
    WideSize product = term.coefficient;
    for (const Formula* atom : term.atoms)
      product = SaturatingProduct(product, part(*atom));
    sum = SaturatingSum(sum, product);
    if (IsUnbounded(sum)) return kUnbounded;
  }
  return sum;
}

WideSize EvaluateScalar(const Formula& formula, const Values& values) {
  absl::InlinedVector<int64_t, 4> narrow;
  for (const WideSize value : values) {
    if (narrow.emplace_back(Saturated(value)) != value) return kUnbounded;
  }
  return ApplyToValues(formula.op, formula.type, formula.argument_type, narrow);
}

}  // namespace

WideSize SaturatingSum(WideSize a, WideSize b) {
  if (IsUnbounded(a)) return a;
  return IsUnbounded(b) ? b : std::clamp(a + b, -kUnbounded, kUnbounded);
}

WideSize SaturatingProduct(WideSize a, WideSize b) {
  WideSize product = 0;
  if (__builtin_mul_overflow(a, b, &product))
    return (a < 0) == (b < 0) ? kUnbounded : -kUnbounded;
  return std::clamp(product, -kUnbounded, kUnbounded);
}

WideSize FloorQuotient(WideSize a, WideSize b) {
  if (b == 0) return 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t Saturated(WideSize value) {
  return static_cast<int64_t>(
      std::clamp<WideSize>(value, INT64_MIN, INT64_MAX));
}

void Formula::ForEachPart(absl::FunctionRef<void(const Formula&)> visit) const {
  for (const Monomial& term : terms) {
    for (const Formula* atom : term.atoms) visit(*atom);
  }
  for (const Size argument : arguments) {
    if (!argument.is_fixed()) visit(*argument.formula());
  }
}

WideSize Formula::Evaluate(
    absl::FunctionRef<WideSize(const Formula&)> part) const {
  Values x;
  for (const Size argument : arguments) {
    x.push_back(argument.is_fixed() ? argument.fixed()
                                    : part(*argument.formula()));
  }
  if (std::ranges::any_of(x, IsUnbounded)) return kUnbounded;
  switch (kind) {
    case Kind::kPolynomial:
    case Kind::kVariable:
      break;
    case Kind::kFloorDiv:
      return FloorQuotient(x[0], x[1]);
    case Kind::kMin:
      return std::ranges::min(x);
    case Kind::kMax:
      return std::ranges::max(x);
    case Kind::kBroadcast:
      return *std::find_if(x.begin(), x.end() - 1,
                           [](WideSize size) { return size != 1; });
    case Kind::kNonNegative:
      return x[0] >= 0;
    case Kind::kZero:
      return x[0] == 0;
    case Kind::kSelect:
      return x[0] != 0 ? x[1] : x[2];
    case Kind::kScalar:
      return EvaluateScalar(*this, x);
    case Kind::kAdd:
      return SaturatingSum(x[0], x[1]);
    case Kind::kSubtract:
      return SaturatingSum(x[0], -x[1]);
    case Kind::kMultiply:
      return SaturatingProduct(x[0], x[1]);
  }
  return EvaluatePolynomial(terms, part);
}

}  // namespace thunkrt
