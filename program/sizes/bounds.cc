// What can be shown about a formula for all values of its variables.

#include <algorithm>

#include "program/sizes/formula.h"
#include "program/sizes/size_space.h"

namespace thunkrt {
namespace {

using Kind = Formula::Kind;

// The polynomials that one proof may look at. The claims that real models make
// take a handful; more only makes the failures slower.
constexpr int kMaxProofSteps = 48;
// How many of the latest assumptions a proof tries.
constexpr size_t kMaxSlacks = 16;

Interval Sum(Interval a, Interval b) {
  const bool has_low = a.low > -kUnbounded && b.low > -kUnbounded;
  const bool has_high = a.high < kUnbounded && b.high < kUnbounded;
  return {has_low ? SaturatingSum(a.low, b.low) : -kUnbounded,
          has_high ? SaturatingSum(a.high, b.high) : kUnbounded};
}

Interval Product(Interval a, Interval b) {
  const auto [low, high] = std::minmax(
      {SaturatingProduct(a.low, b.low), SaturatingProduct(a.low, b.high),
       SaturatingProduct(a.high, b.low), SaturatingProduct(a.high, b.high)});
  // A product that has saturated is not known to be that far out.
  if (low >= kUnbounded) return {0, kUnbounded};
  if (high <= -kUnbounded) return {-kUnbounded, 0};
  return {low, high};
}

Interval Hull(absl::Span<const Size> sizes) {
  Interval hull = BoundsOf(sizes.front());
  for (const Size size : sizes) {
    hull.low = std::min(hull.low, BoundsOf(size).low);
    hull.high = std::max(hull.high, BoundsOf(size).high);
  }
  return hull;
}

Interval Quotient(Interval a, Interval b) {
  if (b.low < 0) return {};
  const auto over = [](WideSize x, WideSize y) {
    return x >= kUnbounded || x <= -kUnbounded ? x : FloorQuotient(x, y);
  };
  const WideSize least = std::max<WideSize>(b.low, 1);
  const WideSize most = std::max<WideSize>(b.high, 1);
  const Interval quotient{over(a.low, a.low < 0 ? least : most),
                          over(a.high, a.high < 0 ? most : least)};
  if (b.low > 0) return quotient;
  return {std::min<WideSize>(quotient.low, 0),
          std::max<WideSize>(quotient.high, 0)};
}

Interval BoundsOf(const Polynomial& polynomial) {
  Interval sum{0, 0};
  for (const Monomial& term : polynomial) {
    Interval product{term.coefficient, term.coefficient};
    for (const Formula* atom : term.atoms)
      product = Product(product, atom->bounds);
    sum = Sum(sum, product);
  }
  return sum;
}

// Positive integers that go through floats, as in scaling an image, stay so.
bool IsNonNegativeScalar(const Formula& atom) {
  constexpr ScalarOp kKeepTheSign[] = {ScalarOp::kConvert, ScalarOp::kFloor,
                                       ScalarOp::kCeil};
  const bool has_floats = IsFloat(atom.type) || IsFloat(atom.argument_type);
  return has_floats && std::ranges::count(kKeepTheSign, atom.op) > 0 &&
         BoundsOf(atom.arguments[0]).low >= 0 && atom.type != ElementType::kU64;
}

Interval ScalarBounds(const Formula& atom) {
  Interval bounds{INT64_MIN, INT64_MAX};
  if (!IsFloat(atom.type) && atom.type != ElementType::kU64) {
    bounds = {Scalar::Lowest(atom.type).AsInt(),
              Scalar::Highest(atom.type).AsInt()};
  }
  if (IsNonNegativeScalar(atom)) bounds.low = 0;
  return bounds;
}

// Shows that a polynomial is never negative, by putting bounds in the place of
// its atoms, outermost first, until intervals are enough.
class Prover {
 public:
  bool Prove(const std::optional<Polynomial>& claim) {
    if (!claim || --steps_left_ < 0) return false;
    const Interval bounds = BoundsOf(*claim);
    if (bounds.low >= 0 || bounds.high < 0) return bounds.low >= 0;
    std::vector<const Formula*> atoms;
    for (const Monomial& term : *claim)
      atoms.insert(atoms.end(), term.atoms.begin(), term.atoms.end());
    std::ranges::sort(atoms, std::greater(), &Formula::id);
    atoms.erase(std::ranges::unique(atoms).begin(), atoms.end());
    return std::ranges::any_of(
        atoms, [&](const Formula* atom) { return Eliminate(*claim, *atom); });
  }

 private:
  // A claim as factor * atom + rest.
  struct Split {
    Polynomial factor;
    Polynomial rest;
    // factor * value + scale * rest + constant.
    std::optional<Polynomial> With(const Polynomial& value, int64_t scale = 1,
                                   int64_t constant = 0) const {
      std::optional<Polynomial> sum = Multiply(factor, value);
      if (sum) sum = AddScaled(*sum, rest, scale);
      return sum ? AddScaled(*sum, {{1, {}}}, constant) : sum;
    }
  };

  bool Eliminate(const Polynomial& claim, const Formula& atom) {
    Split split;
    for (Monomial term : claim) {
      const auto* place = std::ranges::find(term.atoms, &atom);
      const bool has_atom = place != term.atoms.end();
      if (has_atom) term.atoms.erase(place);
      (has_atom ? split.factor : split.rest).push_back(std::move(term));
    }
    const auto holds_for = [&](Size value) {
      return Prove(split.With(PolynomialOf(value)));
    };
    const absl::Span<const Size> arguments = atom.arguments;
    if (atom.kind == Kind::kSelect)
      return std::ranges::all_of(arguments.subspan(1), holds_for);
    if (atom.kind == Kind::kBroadcast)
      return std::ranges::all_of(arguments, holds_for);

    const Interval factor = BoundsOf(split.factor);
    const bool rises = factor.low >= 0;
    const bool is_monotonic = rises || factor.high <= 0;
    if (atom.kind == Kind::kMin || atom.kind == Kind::kMax) {
      return is_monotonic && rises == (atom.kind == Kind::kMax)
                 ? std::ranges::any_of(arguments, holds_for)
                 : std::ranges::all_of(arguments, holds_for);
    }
    if (!is_monotonic) return false;
    if (atom.kind == Kind::kFloorDiv && arguments[1].is_fixed()) {
      // k * (x // k) is from x - (k - 1) to x, and an integer that is above -1
      // is not negative.
      const int64_t k = arguments[1].fixed();
      const std::optional<Polynomial> bound =
          AddScaled(PolynomialOf(arguments[0]), {{1, {}}}, rises ? 1 - k : 0);
      if (bound && Prove(split.With(*bound, k, k - 1))) return true;
    }
    const WideSize bound = rises ? atom.bounds.low : atom.bounds.high;
    return Saturated(bound) == bound && holds_for(Saturated(bound));
  }

  int steps_left_ = kMaxProofSteps;
};

}  // namespace

Interval BoundsOf(Size size) {
  return size.is_fixed() ? Interval{size.fixed(), size.fixed()}
                         : size.formula()->bounds;
}

Interval BoundsOf(const Formula& formula) {
  const absl::Span<const Size> arguments = formula.arguments;
  const Interval a = arguments.empty() ? Interval() : BoundsOf(arguments[0]);
  const Interval b = arguments.empty() ? a : BoundsOf(arguments.back());
  switch (formula.kind) {
    case Kind::kPolynomial:
      return BoundsOf(formula.terms);
    case Kind::kVariable:
      return formula.bounds;
    case Kind::kFloorDiv:
      return Quotient(a, b);
    case Kind::kMin:
    case Kind::kMax: {
      Interval bounds = Hull(arguments);
      for (const Size argument : arguments) {
        const auto [low, high] = BoundsOf(argument);
        if (formula.kind == Kind::kMax) bounds.low = std::max(bounds.low, low);
        if (formula.kind == Kind::kMin)
          bounds.high = std::min(bounds.high, high);
      }
      return bounds;
    }
    case Kind::kBroadcast:
      return Hull(arguments);
    case Kind::kNonNegative:
    case Kind::kZero:
      return {0, 1};
    case Kind::kSelect:
      return Hull(arguments.subspan(1));
    case Kind::kScalar:
      return ScalarBounds(formula);
    case Kind::kAdd:
      return Sum(a, b);
    case Kind::kSubtract:
      return Sum(a, {-b.high, -b.low});
    case Kind::kMultiply:
      return Product(a, b);
  }
  return {};
}

bool IsNeverNegative(const Polynomial& polynomial) {
  if (BoundsOf(polynomial).low >= 0) return true;
  if (polynomial.front().atoms.empty()) return false;
  const absl::Span<const Size> slacks =
      polynomial.front().atoms[0]->space->slacks();
  for (const Size slack : slacks.last(std::min(slacks.size(), kMaxSlacks))) {
    const auto spare = AddScaled(polynomial, PolynomialOf(slack), -1);
    if (spare && BoundsOf(*spare).low >= 0) return true;
  }
  return Prover().Prove(polynomial);
}

}  // namespace thunkrt
