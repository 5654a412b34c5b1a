#include "program/sizes/size.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "absl/strings/str_cat.h"
#include "program/sizes/formula.h"
#include "program/sizes/size_space.h"

namespace thunkrt {
namespace {

using Kind = Formula::Kind;

// A min, max or broadcast with more arguments nests, since each pair of them
// costs a proof.
constexpr size_t kMaxArguments = 8;

// Some argument is a formula.
Size Atom(Kind kind, std::vector<Size> arguments) {
  SizeSpace& space =
      *std::ranges::find_if_not(arguments, &Size::is_fixed)->space();
  return space.Intern({.kind = kind, .arguments = std::move(arguments)});
}

Size SizeOrAtom(std::optional<Polynomial> result, Kind kind, Size a, Size b) {
  return result ? SizeOf(*std::move(result)) : Atom(kind, {a, b});
}

bool IsAtLeast(Size a, Size b) {
  if (a == b || BoundsOf(a).low >= BoundsOf(b).high) return true;
  if (BoundsOf(a).high < BoundsOf(b).low) return false;
  const auto slack = AddScaled(PolynomialOf(a), PolynomialOf(b), -1);
  return slack && IsNeverNegative(*slack);
}

// The arguments that an atom of `kind` over `a` and `b` has, flattened.
std::vector<Size> JoinedArguments(Kind kind, Size a, Size b) {
  std::vector<Size> all;
  for (const Size size : {a, b}) {
    const Formula* atom = FormulaOf(size, kind);
    for (const Size part : atom ? atom->arguments : std::vector{size}) {
      if (std::ranges::count(all, part) == 0) all.push_back(part);
    }
  }
  if (all.size() > kMaxArguments) all = {a, b};
  std::ranges::sort(all, {}, [](Size size) {
    return std::pair(size.is_fixed(), size.ToString());
  });
  return all;
}

Size Extreme(Kind kind, Size a, Size b) {
  const auto beats = [&](Size x, Size y) {
    return kind == Kind::kMax ? IsAtLeast(x, y) : IsAtLeast(y, x);
  };
  if (beats(a, b)) return a;
  if (beats(b, a)) return b;
  std::vector<Size> kept;
  for (const Size size : JoinedArguments(kind, a, b)) {
    if (std::ranges::any_of(kept, [&](Size x) { return beats(x, size); }))
      continue;
    std::erase_if(kept, [&](Size x) { return beats(size, x); });
    kept.push_back(size);
  }
  return kept.size() == 1 ? kept[0] : Atom(kind, std::move(kept));
}

// `polynomial` // `factor`, which divides every coefficient but the constant.
Size Reduced(Polynomial polynomial, int64_t factor) {
  for (Monomial& term : polynomial)
    term.coefficient = Saturated(FloorQuotient(term.coefficient, factor));
  std::erase_if(polynomial, [](const auto& x) { return x.coefficient == 0; });
  return SizeOf(std::move(polynomial));
}

// `rest` // k, where each coefficient is between 0 and k.
Size FractionOf(const Polynomial& rest, int64_t k) {
  const int64_t factor = std::gcd(CommonFactor(rest), k);
  const Size numerator = Reduced(rest, factor);
  k /= factor;
  if (numerator.is_fixed() || k == 1) return FloorDiv(numerator, k);
  // (x // j + y) // k is (x + j * y) // (j * k).
  for (const Monomial& term : PolynomialOf(numerator)) {
    if (term.coefficient != 1 || term.atoms.size() != 1) continue;
    const Size inner(*term.atoms[0]);
    const Formula* atom = FormulaOf(inner, Kind::kFloorDiv);
    if (atom == nullptr || !atom->arguments[1].is_fixed()) continue;
    const int64_t j = atom->arguments[1].fixed();
    if (j > INT32_MAX / k) continue;
    return FloorDiv(atom->arguments[0] + j * (numerator - inner), j * k);
  }
  return Atom(Kind::kFloorDiv, {numerator, k});
}

Size FloorDivByPositive(Size a, int64_t k) {
  Polynomial rest = PolynomialOf(a);
  // So that a quotient that is rounded up has one spelling.
  if (rest.front().coefficient < 0) return -FloorDiv(k - 1 - a, k);
  for (Monomial& term : rest)
    term.coefficient = Mod(term.coefficient, k).fixed();
  std::erase_if(rest, [](const auto& x) { return x.coefficient == 0; });
  return Reduced(PolynomialOf(a), k) + FractionOf(rest, k);
}

Claim ClaimAtom(Kind kind, Size argument) {
  const Size claim = Atom(kind, {argument});
  if (argument.space()->IsAssumed(claim)) return true;
  if (argument.space()->IsAssumed(1 - claim)) return false;
  return Claim::FromValue(claim);
}

// a >= b, where `a` is a min or `b` a max with only one argument in doubt.
std::optional<Claim> CompareWithExtreme(Size a, Size b) {
  const Formula* least = FormulaOf(a, Kind::kMin);
  const Formula* most = FormulaOf(b, Kind::kMax);
  if (least == nullptr && most == nullptr) return std::nullopt;
  std::vector<Size> open = (least ? least : most)->arguments;
  std::erase_if(
      open, [&](Size x) { return least ? IsAtLeast(x, b) : IsAtLeast(a, x); });
  if (open.size() != 1) return std::nullopt;
  const Size slack = least ? open[0] - b : a - open[0];
  // One level only, so that a deep formula cannot recurse deeply.
  if (FormulaOf(slack, Kind::kMin) != nullptr) return std::nullopt;
  return slack >= 0;
}

}  // namespace

int64_t Size::typical() const {
  return is_fixed() ? constant_ : Saturated(formula_->typical);
}
int64_t Size::least() const { return Saturated(BoundsOf(*this).low); }
int64_t Size::most() const { return Saturated(BoundsOf(*this).high); }

SizeSpace* Size::space() const {
  return is_fixed() ? nullptr : formula_->space;
}

std::string Size::ToString() const {
  return is_fixed() ? absl::StrCat(constant_) : formula_->text;
}

int64_t Size::FailToBeFixed() const {
  throw std::logic_error("the size " + ToString() + " is not fixed");
}

bool Size::AreAlikeAcrossSpaces(Size a, Size b) {
  return !a.is_fixed() && !b.is_fixed() && a.space() != b.space() &&
         a.formula_->text == b.formula_->text;
}

Size operator+(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed())
    return Saturated(WideSize{a.fixed()} + b.fixed());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  return SizeOrAtom(AddScaled(PolynomialOf(a), PolynomialOf(b), 1), Kind::kAdd,
                    a, b);
}

Size operator-(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed())
    return Saturated(WideSize{a.fixed()} - b.fixed());
  if (b == 0) return a;
  return SizeOrAtom(AddScaled(PolynomialOf(a), PolynomialOf(b), -1),
                    Kind::kSubtract, a, b);
}

Size operator*(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed())
    return Saturated(WideSize{a.fixed()} * b.fixed());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  return SizeOrAtom(Multiply(PolynomialOf(a), PolynomialOf(b)), Kind::kMultiply,
                    a, b);
}

std::optional<Size> ExactQuotient(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed()) {
    if (b == 0 || WideSize{a.fixed()} % b.fixed() != 0) return std::nullopt;
    return FloorDiv(a, b);
  }
  auto quotient = DivideExactly(PolynomialOf(a), PolynomialOf(b));
  return quotient ? std::optional(SizeOf(*std::move(quotient))) : std::nullopt;
}

Size FloorDiv(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed())
    return Saturated(FloorQuotient(a.fixed(), b.fixed()));
  if (b == 0) return 0;
  if (b == INT64_MIN) return FloorDiv(FloorDiv(-a, 2), -(INT64_MIN / 2));
  if (b.is_fixed()) {
    return b.fixed() > 0 ? FloorDivByPositive(a, b.fixed())
                         : FloorDivByPositive(-a, -b.fixed());
  }
  if (const std::optional<Size> exact = ExactQuotient(a, b)) return *exact;
  return Atom(Kind::kFloorDiv, {a, b});
}

Size Mod(Size a, Size b) {
  if (!a.is_fixed() || !b.is_fixed()) return a - b * FloorDiv(a, b);
  return Saturated(a.fixed() - FloorQuotient(a.fixed(), b.fixed()) * b.fixed());
}

Size CeilDiv(Size a, Size b) { return -FloorDiv(-a, b); }
Size RoundUp(Size a, Size b) { return CeilDiv(a, b) * b; }

Size Min(Size a, Size b) { return Extreme(Kind::kMin, a, b); }
Size Max(Size a, Size b) { return Extreme(Kind::kMax, a, b); }
Size Abs(Size a) { return Max(a, -a); }
Size Clamp(Size a, Size low, Size high) { return Min(Max(a, low), high); }

Claim operator>=(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed()) return a.fixed() >= b.fixed();
  if (IsAtLeast(a, b)) return true;
  const Size slack = a - b;
  if (IsAtLeast(-1, slack)) return false;
  if (slack.is_fixed()) return true;
  if (const std::optional<Claim> simpler = CompareWithExtreme(a, b))
    return *simpler;
  const Polynomial terms = PolynomialOf(slack);
  return ClaimAtom(Kind::kNonNegative, Reduced(terms, CommonFactor(terms)));
}

Claim operator>(Size a, Size b) {
  if (a.is_fixed() && b.is_fixed()) return a.fixed() > b.fixed();
  if (b.is_fixed()) return b == INT64_MAX ? Claim(false) : a >= b + 1;
  return a == INT64_MIN ? Claim(false) : a - 1 >= b;
}

Claim Equal(Size a, Size b) {
  if (a == b || (a.is_fixed() && b.is_fixed())) return a == b;
  if (IsAtLeast(a, b)) return b >= a;
  if (IsAtLeast(b, a)) return a >= b;
  const Polynomial difference = PolynomialOf(a - b);
  const int64_t factor = CommonFactor(difference);
  if (factor == 0 || ConstantTerm(difference) % factor != 0) return false;
  return ClaimAtom(
      Kind::kZero,
      Reduced(difference, difference[0].coefficient > 0 ? factor : -factor));
}

Claim operator!(Claim claim) {
  if (const Formula* atom = FormulaOf(claim.value(), Kind::kNonNegative))
    return atom->arguments[0] < 0;
  return Claim::FromValue(1 - claim.value());
}

Claim operator&(Claim a, Claim b) {
  return Claim::FromValue(Min(a.value(), b.value()));
}

Claim operator|(Claim a, Claim b) {
  return Claim::FromValue(Max(a.value(), b.value()));
}

Size Select(Claim claim, Size if_true, Size if_false) {
  const Size value = claim.value();
  if (value.is_fixed()) return value == 0 ? if_false : if_true;
  if (if_true == if_false) return if_true;
  if (const Formula* zero = FormulaOf(value, Kind::kZero)) {
    // Where it holds, the two are equal.
    const Size gap = if_true - if_false;
    if (gap == zero->arguments[0] || -gap == zero->arguments[0])
      return if_false;
  }
  if (const Formula* sign = FormulaOf(value, Kind::kNonNegative)) {
    const Size slack = sign->arguments[0];
    const Size gap = if_true - if_false;
    if (gap == slack || gap == slack + 1) return Max(if_true, if_false);
    if (-gap == slack || -gap == slack + 1) return Min(if_true, if_false);
  }
  return Atom(Kind::kSelect, {value, if_true, if_false});
}

bool Assume(Claim claim, std::string_view what) {
  if (SizeSpace* space = claim.value().space())
    space->Assume(claim, what, /*selects_case=*/false);
  return !Never(claim);
}

bool Presume(Claim claim) {
  SizeSpace* space = claim.value().space();
  return space ? space->Choose(claim, /*is_presumption=*/true) : Always(claim);
}

bool Branch(Claim claim) {
  SizeSpace* space = claim.value().space();
  return space ? space->Choose(claim, /*is_presumption=*/false) : Always(claim);
}

Claim Stretches(Size size, Size target) {
  if (size == 1 || size == target) return true;
  const Formula* common = FormulaOf(target, Kind::kBroadcast);
  if (common != nullptr &&
      JoinedArguments(Kind::kBroadcast, size, target) == common->arguments) {
    return true;
  }
  return Equal(size, target) | Equal(size, 1);
}

Size FirstThatIsNotOne(Size a, Size b) {
  if (a == 1 || Never(Equal(b, 1))) return b;
  if (a == b || b == 1 || Never(Equal(a, 1))) return a;
  return Atom(Kind::kBroadcast, JoinedArguments(Kind::kBroadcast, a, b));
}

std::optional<Size> BroadcastSize(Size a, Size b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_fixed() && b.is_fixed()) return std::nullopt;
  const std::vector<Size> parts = JoinedArguments(Kind::kBroadcast, a, b);
  for (const Size size : {a, b}) {
    const Formula* atom = FormulaOf(size, Kind::kBroadcast);
    if (atom != nullptr && atom->arguments == parts) return size;
  }
  // The plainer of the two stands for both.
  if (b.is_fixed() || (!a.is_fixed() && b.formula()->id < a.formula()->id)) {
    std::swap(a, b);
  }
  const Claim equal = Equal(a, b);
  const Claim a_stretches = Equal(a, 1);
  const Claim b_stretches = Equal(b, 1);
  if (!Never(a_stretches | b_stretches) && Presume(equal)) return a;
  if (!Assume(equal | a_stretches | b_stretches,
              absl::StrCat("cannot broadcast ", a, " with ", b))) {
    return std::nullopt;
  }
  return Always(equal) ? a : FirstThatIsNotOne(b, a);
}

}  // namespace thunkrt
