// Arithmetic on the polynomials of formula.h.

#include <algorithm>
#include <iterator>
#include <numeric>

#include "program/sizes/formula.h"
#include "program/sizes/size_space.h"

namespace thunkrt {
namespace {

// Past these, arithmetic is left unexpanded, so that its cost stays bounded.
constexpr size_t kMaxTerms = 32;
constexpr size_t kMaxDegree = 12;

bool AtomPrecedes(const Formula* a, const Formula* b) {
  return a != b && a->text < b->text;
}

bool Precedes(const Monomial& a, const Monomial& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, AtomPrecedes);
}

// Every coefficient can be negated.
std::optional<int64_t> AsCoefficient(WideSize value) {
  if (value < -INT64_MAX || value > INT64_MAX) return std::nullopt;
  return static_cast<int64_t>(value);
}

std::optional<Polynomial> Normalized(Polynomial terms) {
  std::ranges::sort(terms, Precedes);
  Polynomial sum;
  for (auto term = terms.begin(); term != terms.end();) {
    const Monomial& first = *term;
    WideSize total = 0;
    for (; term != terms.end() && term->atoms == first.atoms; ++term)
      total += term->coefficient;
    const std::optional<int64_t> coefficient = AsCoefficient(total);
    if (!coefficient) return std::nullopt;
    if (total != 0) sum.push_back({*coefficient, first.atoms});
  }
  if (sum.size() > kMaxTerms) return std::nullopt;
  return sum;
}

}  // namespace

Polynomial PolynomialOf(Size size) {
  if (size == 0) return {};
  if (size.is_fixed()) return {{size.fixed(), {}}};
  const Formula* formula = size.formula();
  if (formula->kind == Formula::Kind::kPolynomial) return formula->terms;
  return {{1, {formula}}};
}

Size SizeOf(Polynomial polynomial) {
  if (polynomial.empty()) return 0;
  const Monomial& first = polynomial.front();
  if (first.atoms.empty()) return first.coefficient;
  if (polynomial.size() == 1 && first.coefficient == 1 &&
      first.atoms.size() == 1) {
    return Size(*first.atoms[0]);
  }
  SizeSpace& space = *first.atoms[0]->space;
  return space.Intern({.terms = std::move(polynomial)});
}

std::optional<Polynomial> AddScaled(const Polynomial& a, const Polynomial& b,
                                    int64_t scale) {
  Polynomial terms = a;
  for (const Monomial& term : b) {
    const auto coefficient = AsCoefficient(WideSize{term.coefficient} * scale);
    if (!coefficient) return std::nullopt;
    terms.push_back({*coefficient, term.atoms});
  }
  return Normalized(std::move(terms));
}

std::optional<Polynomial> Multiply(const Polynomial& a, const Polynomial& b) {
  Polynomial terms;
  for (const Monomial& left : a) {
    for (const Monomial& right : b) {
      const auto coefficient =
          AsCoefficient(WideSize{left.coefficient} * right.coefficient);
      if (!coefficient || left.atoms.size() + right.atoms.size() > kMaxDegree)
        return std::nullopt;
      Monomial& term = terms.emplace_back(Monomial{*coefficient, {}});
      std::merge(left.atoms.begin(), left.atoms.end(), right.atoms.begin(),
                 right.atoms.end(), std::back_inserter(term.atoms),
                 AtomPrecedes);
    }
  }
  return Normalized(std::move(terms));
}

std::optional<Polynomial> DivideExactly(Polynomial a, const Polynomial& b) {
  if (b.empty()) return std::nullopt;
  const Monomial& divisor = b.front();
  Polynomial quotient;
  while (!a.empty()) {
    const Monomial& leader = a.front();
    const WideSize coefficient = leader.coefficient;
    const auto factor = AsCoefficient(coefficient / divisor.coefficient);
    if (!factor || coefficient % divisor.coefficient != 0 ||
        quotient.size() == kMaxTerms ||
        !std::ranges::includes(leader.atoms, divisor.atoms, AtomPrecedes)) {
      return std::nullopt;
    }
    Monomial& term = quotient.emplace_back(Monomial{*factor, {}});
    std::set_difference(leader.atoms.begin(), leader.atoms.end(),
                        divisor.atoms.begin(), divisor.atoms.end(),
                        std::back_inserter(term.atoms), AtomPrecedes);
    std::optional<Polynomial> rest = Multiply({term}, b);
    if (rest) rest = AddScaled(a, *rest, -1);
    if (!rest) return std::nullopt;
    a = *std::move(rest);
  }
  return quotient;
}

int64_t ConstantTerm(const Polynomial& polynomial) {
  return !polynomial.empty() && polynomial.back().atoms.empty()
             ? polynomial.back().coefficient
             : 0;
}

int64_t CommonFactor(const Polynomial& polynomial) {
  int64_t factor = 0;
  for (const Monomial& term : polynomial) {
    if (!term.atoms.empty()) factor = std::gcd(factor, term.coefficient);
  }
  return factor;
}

}  // namespace thunkrt
