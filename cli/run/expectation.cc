#include "cli/run/expectation.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "base/names.h"
#include "base/status.h"
#include "cli/run/tensor_arguments.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

// Anything larger is taken for a mask, such as -1e9, and not for a scale.
constexpr double kLeastMaskSize = 1e8;

// Loose enough for sums that were taken in another order.
double DefaultTolerance(ElementType type) {
  switch (RealType(type)) {
    case ElementType::kF64:
      return 1e-9;
    case ElementType::kF32:
      return 1e-4;
    case ElementType::kF16:
      return 4e-3;
    case ElementType::kBF16:
      return 2e-2;
    default:
      return 0;
  }
}

absl::StatusOr<std::optional<double>> ChooseTolerance(
    std::optional<double> flag, const std::string& key,
    const std::map<std::string, std::string>& metadata) {
  const auto note = metadata.find(key);
  if (flag || note == metadata.end()) return flag;
  double value = 0;
  if (absl::SimpleAtod(note->second, &value) && value >= 0 &&
      std::isfinite(value)) {
    return value;
  }
  return InvalidArgument("the file's ", key, " is '", note->second,
                         "', which is not a tolerance; give --", key);
}

// For each result, the position of its tensor, or -1.
absl::StatusOr<std::vector<int>> MatchResults(
    const Signature& signature, absl::Span<const NamedTensor> tensors) {
  absl::flat_hash_map<std::string, int> positions;
  std::vector<std::string> names;
  for (const bool by_number : {true, false}) {
    for (int i = 0; i < signature.results.size(); ++i) {
      const Port& port = signature.results[i];
      names.push_back(by_number ? absl::StrCat("out", port.number) : port.name);
      positions.emplace(CanonicalPath(names.back()), i);
    }
  }
  absl::flat_hash_set<std::string> parameters;
  for (const Port& port : signature.parameters) {
    parameters.insert(CanonicalPath(port.name));
  }
  std::vector<int> taken(signature.results.size(), -1);
  for (int i = 0; i < tensors.size(); ++i) {
    const std::string& name = tensors[i].name;
    if (name.empty()) continue;
    if (const auto found = positions.find(CanonicalPath(name));
        found != positions.end()) {
      if (std::exchange(taken[found->second], i) >= 0) {
        return InvalidArgument("result '", name, "' is given twice");
      }
    } else if (!NumberAfter(name, "arg") &&
               !parameters.contains(CanonicalPath(name))) {
      return InvalidArgument("tensor '", name,
                             "' matches no result; the nearest is '",
                             NearestName(name, names), "'");
    }
  }
  auto vacant = taken.begin();
  for (int i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].name.empty()) continue;
    vacant = std::find(vacant, taken.end(), -1);
    if (vacant == taken.end()) {
      return InvalidArgument("there are more tensors than results");
    }
    *vacant = i;
  }
  if (!taken.empty() && std::ranges::count(taken, -1) == taken.size()) {
    return InvalidArgument(
        "no tensor is for a result; call them out0, out1...");
  }
  return taken;
}

}  // namespace

absl::StatusOr<Tolerances> Tolerances::Create(
    const CheckFlags& flags,
    const std::map<std::string, std::string>& metadata) {
  Tolerances chosen;
  ASSIGN_OR_RETURN(chosen.rtol_, ChooseTolerance(flags.rtol, "rtol", metadata));
  ASSIGN_OR_RETURN(chosen.atol_, ChooseTolerance(flags.atol, "atol", metadata));
  return chosen;
}

Tolerance Tolerances::For(ElementType type) const {
  const double usual = DefaultTolerance(type);
  return {rtol_.value_or(usual), atol_.value_or(usual / 10)};
}

Tolerance Tolerances::ScaledTo(const Tensor& expected) const {
  const Tolerance usual = For(expected.shape().type);
  if (atol_) return usual;
  double scale = 0;
  for (int64_t i = 0, n = expected.shape().num_elements(); i < n; ++i) {
    const double size = std::abs(expected.Get(i).AsComplex());
    if (size > scale && size < kLeastMaskSize) scale = size;
  }
  return {usual.rtol, usual.rtol * scale};
}

absl::StatusOr<Expectation> ReadExpectation(const Signature& signature,
                                            const CheckFlags& flags,
                                            const Limits& limits) {
  ASSIGN_OR_RETURN(const TensorArguments given,
                   TensorArguments::Read(flags.expect, limits));
  ASSIGN_OR_RETURN(const std::vector<int> taken,
                   MatchResults(signature, given.tensors),
                   Annotate(_, "--expect"));
  ASSIGN_OR_RETURN(const Tolerances tolerances,
                   Tolerances::Create(flags, given.metadata));
  Expectation expectation{std::vector<std::optional<Tensor>>(taken.size()),
                          tolerances};
  for (size_t i = 0; i < taken.size(); ++i) {
    if (taken[i] < 0) continue;
    const Port& port = signature.results[i];
    const Tensor& tensor = given.tensors[taken[i]].tensor;
    // One that cannot be fitted stays as it is, and so differs.
    expectation.results[i] =
        given
            .Fit(tensor, port.shape,
                 absl::StrCat("the expected out", port.number))
            .value_or(tensor);
  }
  return expectation;
}

bool CheckResults(absl::Span<const NamedTensor> results,
                  const Expectation& expectation) {
  int checked = 0, identical = 0, differing = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!expectation.results[i]) continue;
    const auto& [name, got] = results[i];
    const Tensor& want = *expectation.results[i];
    const Tolerance tolerance = expectation.tolerances.For(got.shape().type);
    ++checked;
    identical += got == want;
    if (const auto difference = DescribeDifference(got, want, tolerance)) {
      ++differing;
      Print(absl::StrCat(name, " ", got.shape().ToString(), ": ", *difference,
                         " (rtol ", tolerance.rtol, ", atol ", tolerance.atol,
                         ")\n"));
    }
  }
  if (checked < results.size()) {
    PrintNote(absl::StrCat("nothing is expected of ", results.size() - checked,
                           " of the ", results.size(), " results"));
  }
  if (differing > 0) {
    PrintMessage(absl::StrCat(differing, " of ", checked, " results differ"));
    return false;
  }
  Print(absl::StrCat(checked, " of ", checked, " results match",
                     identical == checked ? ", bit for bit" : "", "\n"));
  return true;
}

}  // namespace thunkrt::cli
