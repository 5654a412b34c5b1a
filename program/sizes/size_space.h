#ifndef THUNKRT_PROGRAM_SIZES_SIZE_SPACE_H_
#define THUNKRT_PROGRAM_SIZES_SIZE_SPACE_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "program/fields.h"
#include "program/sizes/formula.h"
#include "program/sizes/size.h"

namespace thunkrt {

// A number that arrives with the call: a dimension of the parameters that have
// it in their shapes, or one element of a parameter.
struct SizeVariable {
  std::string name;
  int64_t least = 0;
  int64_t most = INT32_MAX;  // So that a dimension is also an s32.
  int64_t typical = 128;
  // For an element, its parameter, whose shape is fixed, and its row-major
  // position there. A float has the form that scalar_sizes.h gives it.
  int32_t parameter = -1;
  int64_t element = 0;
  std::string reason;  // Why the range is narrower than it was declared.
  friend THUNKRT_FIELDS(SizeVariable, name, least, most, typical, parameter,
                        element, reason);
  bool operator==(const SizeVariable&) const = default;

  bool is_dimension() const { return parameter < 0; }
};

// A `typical` for the first of several dimensions, which is mostly a batch.
inline constexpr int64_t kTypicalBatch = 4;

struct SizeCondition {
  Size holds;  // 0 or 1.
  std::string what;
  // Whether a call that fails it may still suit another case of the entry.
  bool selects_case = false;
  bool operator==(const SizeCondition&) const = default;
};

// The free sizes of one case of an entry point: its variables, the formulas
// over them, and the conditions that a call must meet. Once it is sealed, any
// number of threads may use it.
class SizeSpace {
 public:
  // What an earlier compilation found out about a variable.
  struct Learnt {
    int64_t least = INT64_MIN;
    int64_t most = INT64_MAX;
    std::string reason;
    std::string formula;  // If not empty, what it is equal to.
  };
  using LearntSizes = std::map<std::string, Learnt>;
  // Decides for Presume and Branch.
  using Chooser = std::function<bool(Claim, bool is_presumption)>;

  explicit SizeSpace(LearntSizes learnt = {}, Chooser chooser = nullptr)
      : learnt_(std::move(learnt)), chooser_(std::move(chooser)) {}
  SizeSpace(const SizeSpace&) = delete;
  SizeSpace& operator=(const SizeSpace&) = delete;

  // The size called `variable.name`, which is declared unless it exists. It is
  // a constant if the range has one value, and may be a formula of earlier
  // variables if that has been learnt.
  Size Declare(SizeVariable variable);
  // Gives `size` a name, for Parse. False if that is taken.
  bool Define(const std::string& name, Size size);
  std::optional<Size> Find(std::string_view name) const;

  // Reads what Size::ToString writes, and any other arithmetic with + - * //
  // and %. A name that is not known is an error, or else a new dimension.
  enum class UnknownNames : uint8_t { kRefuse, kDeclare };
  absl::StatusOr<Size> Parse(std::string_view text,
                             UnknownNames unknown = UnknownNames::kRefuse);

  // Conditions from now on start with `place`, such as a node of the source.
  void set_place(std::string place) { place_ = std::move(place); }
  // Adds a condition as it is, without relying on it.
  void AddCondition(SizeCondition condition);
  // From now on nothing is presumed, and nothing may branch.
  void EndChoices() {
    chooser_ = nullptr;
    place_.clear();
  }
  // From now on Assume records nothing.
  void Seal() { is_sealed_ = true; }

  const std::vector<SizeVariable>& variables() const { return variables_; }
  const std::vector<SizeCondition>& conditions() const { return conditions_; }
  bool operator==(const SizeSpace& other) const {
    return variables_ == other.variables_ && conditions_ == other.conditions_;
  }

  // For the implementation of sizes.
  Size Intern(Formula formula);
  void Assume(Claim claim, std::string_view what, bool selects_case);
  bool IsAssumed(Size claim) const { return assumed_.contains(claim); }
  // Sizes that are assumed not to be negative.
  absl::Span<const Size> slacks() const { return slacks_; }
  bool Choose(Claim claim, bool is_presumption);

 private:
  const LearntSizes learnt_;
  Chooser chooser_;
  bool is_sealed_ = false;
  std::string place_;
  std::vector<SizeVariable> variables_;
  std::vector<SizeCondition> conditions_;
  absl::flat_hash_set<Size> assumed_;
  std::vector<Size> slacks_;
  absl::flat_hash_map<std::string, Size> names_;
  std::mutex mutex_;
  std::deque<Formula> formulas_;
  absl::flat_hash_map<std::string, const Formula*> by_text_;
};

// `sizes` and all that they are made of, parts first.
std::vector<const Formula*> FormulasIn(absl::Span<const Size> sizes);

// The positions of the variables that `size` depends on, in order.
std::vector<int32_t> VariablesOf(Size size);

// Evaluates formulas, each at most once, for one value of each variable.
class SizeBinding {
 public:
  explicit SizeBinding(std::vector<int64_t> values)
      : values_(std::move(values)) {}

  const std::vector<int64_t>& values() const { return values_; }
  // Nothing if it does not fit.
  std::optional<int64_t> operator()(Size size) {
    return size.is_fixed() ? size.known() : Evaluate(*size.formula());
  }

 private:
  std::optional<int64_t> Evaluate(const Formula& formula);
  bool IsKnown(const Formula& formula) const {
    return formula.id < known_.size() && known_[formula.id].has_value();
  }

  std::vector<int64_t> values_;
  std::vector<std::optional<WideSize>> known_;  // By id.
  std::vector<const Formula*> pending_;
};

}  // namespace thunkrt

#endif  // THUNKRT_PROGRAM_SIZES_SIZE_SPACE_H_
