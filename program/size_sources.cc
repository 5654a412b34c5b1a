#include "program/size_sources.h"

#include <optional>

#include "base/status.h"

namespace thunkrt {
namespace {

// Passes over the dimensions. One more is needed only when a dimension depends
// on a later one, and a forged file could chain thousands.
constexpr int kMaxPasses = 8;

// If `size` is a multiple of one unsolved variable, plus terms in solved ones.
std::optional<SizeSource> AsSource(Size size, const std::vector<bool>& solved) {
  std::optional<SizeSource> source;
  for (const Monomial& term : PolynomialOf(size)) {
    for (const Formula* atom : term.atoms) {
      if (atom->kind != Formula::Kind::kVariable) return std::nullopt;
      if (solved[atom->variable]) continue;
      if (source || term.atoms.size() > 1) return std::nullopt;
      source = {.variable = atom->variable, .scale = term.coefficient};
    }
  }
  return source;
}

}  // namespace

int64_t SizeSource::Solve(absl::Span<const SymbolicPort> parameters,
                          int64_t given,
                          const std::vector<int64_t>& values) const {
  const Size size = parameters[parameter].shape.dims[dimension];
  if (FormulaOf(size, Formula::Kind::kVariable) != nullptr) return given;
  const int64_t rest = SizeBinding(values)(size).value_or(0);
  return Saturated(FloorQuotient(WideSize{given} - rest, scale));
}

std::vector<SizeSource> SourcesOf(absl::Span<const SymbolicPort> parameters,
                                  absl::Span<const SizeVariable> variables) {
  std::vector<SizeSource> sources;
  std::vector<bool> solved(variables.size());
  for (int pass = 0; pass < kMaxPasses && sources.size() < variables.size();
       ++pass) {
    const size_t before = sources.size();
    for (int32_t i = 0; i < std::ssize(parameters); ++i) {
      for (int d = 0; d < parameters[i].shape.rank(); ++d) {
        const Size size = parameters[i].shape.dims[d];
        if (pass == 0 ? FormulaOf(size, Formula::Kind::kVariable) == nullptr
                      : size.is_fixed()) {
          continue;
        }
        const std::optional<SizeSource> found = AsSource(size, solved);
        if (!found || !variables[found->variable].is_dimension()) continue;
        solved[found->variable] = true;
        sources.push_back({found->variable, i, d, found->scale});
      }
    }
    if (pass > 0 && sources.size() == before) break;
  }
  return sources;
}

absl::Status CheckSolvable(absl::Span<const SymbolicPort> parameters,
                           absl::Span<const SizeVariable> variables) {
  std::vector<bool> solved(variables.size());
  for (const SizeSource& source : SourcesOf(parameters, variables))
    solved[source.variable] = true;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (solved[i] || !variables[i].is_dimension()) continue;
    return InvalidArgument(
        "the size '", variables[i].name,
        "' cannot be worked out from the parameters' shapes");
  }
  return absl::OkStatus();
}

}  // namespace thunkrt
