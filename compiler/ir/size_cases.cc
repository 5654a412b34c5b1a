#include "compiler/ir/size_cases.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/status.h"

namespace thunkrt {
namespace {

using Import = absl::FunctionRef<absl::StatusOr<Module>(SizeSpace&)>;
using Kind = Formula::Kind;

// Each case is a whole compilation, and a copy of the thunks in the file.
constexpr int kMaxCases = 32;
// Real models settle in two or three rounds. Stopping early is safe.
constexpr int kMaxLearningRounds = 6;
// How far a variable's least value is looked for, one value at a time.
constexpr int64_t kMaxLeastSearched = 1 << 14;

// Turns conditions into facts about single variables.
class Learner {
 public:
  Learner(const SizeSpace& space, SizeSpace::LearntSizes& learnt)
      : variables_(space.variables()), learnt_(learnt) {}

  // Whether it taught anything.
  bool Learn(const SizeCondition& condition) {
    const std::vector<int32_t> used = VariablesOf(condition.holds);
    if (used.size() == 1) return Narrow(used[0], condition);
    const Formula* zero = FormulaOf(condition.holds, Kind::kZero);
    return zero != nullptr && Substitute(used, zero->arguments[0]);
  }

 private:
  bool Narrow(int32_t index, const SizeCondition& condition) {
    const SizeVariable& variable = variables_[index];
    SizeSpace::Learnt& learnt = learnt_[variable.name];
    const int64_t old_least = std::max(learnt.least, variable.least);
    const int64_t old_most = std::min(learnt.most, variable.most);
    int64_t least = old_least;
    int64_t most = old_most;
    const Formula& claim = *condition.holds.formula();
    const bool compares =
        claim.kind == Kind::kNonNegative || claim.kind == Kind::kZero;
    const Polynomial terms =
        compares ? PolynomialOf(claim.arguments[0]) : Polynomial();
    if (IsLinear(terms)) {
      const int64_t sign = terms[0].coefficient;
      const int64_t bound = -sign * ConstantTerm(terms);
      if (sign > 0 || claim.kind == Kind::kZero) least = std::max(least, bound);
      if (sign < 0 || claim.kind == Kind::kZero) most = std::min(most, bound);
    } else if (variable.is_dimension()) {
      least = LeastThatHolds(condition.holds, index, least, most);
      most = MostThatHolds(condition.holds, variable, most);
    }
    if (least > most || (least == old_least && most == old_most)) return false;
    learnt = {least, most, condition.what, learnt.formula};
    return true;
  }

  // A variable or its negative, plus a constant.
  static bool IsLinear(const Polynomial& terms) {
    return !terms.empty() && std::abs(terms[0].coefficient) == 1 &&
           terms[0].atoms.size() == 1 &&
           terms[0].atoms[0]->kind == Kind::kVariable &&
           (terms.size() == 1 || terms[1].atoms.empty());
  }

  // `least`, if none is found.
  int64_t LeastThatHolds(Size holds, int32_t index, int64_t least,
                         int64_t most) const {
    std::vector<int64_t> values(variables_.size());
    const int64_t steps = std::min(most - least, kMaxLeastSearched);
    for (int64_t step = 0; step <= steps; ++step) {
      values[index] = least + step;
      if (SizeBinding(values)(holds) != 0) return least + step;
    }
    return least;
  }

  // Tries each constant that `holds` compares with, as a table's length is.
  static int64_t MostThatHolds(Size holds, const SizeVariable& variable,
                               int64_t most) {
    for (const Formula* part : FormulasIn({holds})) {
      if (part->kind != Kind::kNonNegative) continue;
      const int64_t bound = ConstantTerm(PolynomialOf(part->arguments[0]));
      if (bound < variable.least || bound >= most) continue;
      SizeSpace beyond;
      beyond.Declare({.name = variable.name, .least = bound + 1, .most = most});
      if (beyond.Parse(holds.ToString()).value_or(1) == 0) most = bound;
    }
    return most;
  }

  // Solves `zero` for the last of the variables that it uses.
  bool Substitute(const std::vector<int32_t>& used, Size zero) {
    if (!std::ranges::all_of(
            used, [&](int32_t i) { return variables_[i].is_dimension(); })) {
      return false;
    }
    const std::string& name = variables_[used.back()].name;
    const Size last = *zero.space()->Find(name);
    for (const Size formula : {last - zero, last + zero}) {
      const bool is_spelt_out = std::ranges::all_of(
          FormulasIn({formula}),
          [](const Formula* part) { return part->definition.empty(); });
      if (std::ranges::count(VariablesOf(formula), used.back()) == 0 &&
          is_spelt_out && learnt_[name].formula.empty()) {
        learnt_[name].formula = formula.ToString();
        return true;
      }
    }
    return false;
  }

  const std::vector<SizeVariable>& variables_;
  SizeSpace::LearntSizes& learnt_;
};

// All the cases with presumptions, or all those without.
class Exploration {
 public:
  Exploration(Import import, bool presumes)
      : import_(import), presumes_(presumes) {}

  // Adds to `cases`, and keeps the first failure in `failure`.
  absl::Status Run(std::vector<Module>& cases, absl::Status& failure) {
    absl::StatusOr<Module> module = Attempt();
    for (int round = 0; round < kMaxLearningRounds && Learn(); ++round) {
      decisions_.clear();
      module = Attempt();
    }
    for (int count = 1;; ++count) {
      failure.Update(module.status());
      if (module.ok()) cases.push_back(*std::move(module));
      while (!decisions_.empty() && !decisions_.back()) decisions_.pop_back();
      if (decisions_.empty()) return absl::OkStatus();
      if (count == kMaxCases) {
        return Unimplemented("the model's structure depends on its sizes in ",
                             "more than ", kMaxCases, " ways, as in ",
                             last_branch_, "; fix some of them");
      }
      decisions_.back() = false;
      module = Attempt();
    }
  }

  bool has_presumed() const { return has_presumed_; }

 private:
  // Follows `decisions_`, and takes any further branch to hold.
  absl::StatusOr<Module> Attempt() {
    size_t next = 0;
    unconditional_ = SIZE_MAX;
    space_ = std::make_shared<SizeSpace>(
        learnt_, [&](Claim claim, bool is_presumption) -> bool {
          if (is_presumption) {
            has_presumed_ |= presumes_;
            return presumes_;
          }
          unconditional_ =
              std::min(unconditional_, space_->conditions().size());
          last_branch_ = claim.value().ToString();
          if (next == decisions_.size()) decisions_.push_back(true);
          return decisions_[next++];
        });
    absl::StatusOr<Module> module = import_(*space_);
    space_->EndChoices();
    if (module.ok() && !space_->variables().empty()) module->sizes = space_;
    return module;
  }

  // Only what precedes every branch holds for all the cases.
  bool Learn() {
    Learner learner(*space_, learnt_);
    bool has_learnt = false;
    for (const SizeCondition& condition :
         absl::MakeSpan(space_->conditions()).subspan(0, unconditional_)) {
      has_learnt |= learner.Learn(condition);
    }
    return has_learnt;
  }

  const Import import_;
  const bool presumes_;
  bool has_presumed_ = false;
  SizeSpace::LearntSizes learnt_;
  std::vector<bool> decisions_;
  std::string last_branch_;
  std::shared_ptr<SizeSpace> space_;  // Of the last attempt,
  size_t unconditional_ = 0;          // and its conditions before any branch.
};

}  // namespace

absl::StatusOr<Module> ImportCases(Import import) {
  std::vector<Module> cases;
  absl::Status failure;
  Exploration presuming(import, /*presumes=*/true);
  RETURN_IF_ERROR(presuming.Run(cases, failure));
  if (presuming.has_presumed()) {
    std::vector<Module> general;
    const absl::Status status =
        Exploration(import, /*presumes=*/false).Run(general, failure);
    if (status.ok()) std::ranges::move(general, std::back_inserter(cases));
  }
  if (cases.empty()) return failure;
  Module module = std::move(cases.back());
  cases.pop_back();
  module.special_cases = std::move(cases);
  return module;
}

}  // namespace thunkrt
