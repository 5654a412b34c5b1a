#include "compiler/ir/free_sizes.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "compiler/ir/size_cases.h"

namespace thunkrt {
namespace {

// The names in a formula, other than those of functions.
std::vector<std::string_view> NamesIn(std::string_view formula) {
  std::vector<std::string_view> names;
  for (std::string_view word :
       absl::StrSplit(formula, absl::ByAnyChar("+-*/%), "))) {
    word.remove_prefix(word.rfind('(') + 1);
    if (!word.empty() && !absl::ascii_isdigit(word[0])) names.push_back(word);
  }
  return names;
}

class Declarer {
 public:
  Declarer(const SizeRanges& ranges, SizeSpace& space,
           std::set<std::string> names)
      : ranges_(ranges), space_(space), declared_(std::move(names)) {}

  absl::StatusOr<Size> Dimension(std::string_view text, std::string own_name,
                                 bool is_batch) {
    if (text == "?") return Declare(std::move(own_name), is_batch);
    if (text.starts_with('?'))
      return Declare(std::string(text.substr(1)), is_batch);
    const std::vector<std::string_view> names = NamesIn(text);
    for (const std::string_view name : names) {
      const Size size = Declare(std::string(name), is_batch);
      if (name == text) return size;
    }
    return space_.Parse(text);
  }

  absl::Status CheckAllRangesUsed() const {
    for (const auto& [name, range] : ranges_) {
      if (declared_.contains(name)) continue;
      return InvalidArgument(
          "--dims: the model has no dimension called ", name, "; it has ",
          declared_.empty() ? "none" : absl::StrJoin(declared_, ", "));
    }
    return absl::OkStatus();
  }

 private:
  Size Declare(std::string name, bool is_batch) {
    declared_.insert(name);
    SizeVariable variable{.name = std::move(name)};
    if (is_batch) variable.typical = kTypicalBatch;
    if (const auto found = ranges_.find(variable.name);
        found != ranges_.end()) {
      variable.least = found->second.least;
      variable.most =
          std::max(variable.least, std::min(variable.most, found->second.most));
    }
    return space_.Declare(std::move(variable));
  }

  const SizeRanges& ranges_;
  SizeSpace& space_;
  std::set<std::string> declared_;
};

}  // namespace

absl::StatusOr<std::vector<Module>> ImportEntryPoints(
    const ImportOptions& options,
    absl::FunctionRef<absl::StatusOr<Module>(const SizeRanges&, SizeSpace&)>
        import) {
  const std::vector<SizeRanges> sets =
      options.dims.empty() ? std::vector<SizeRanges>(1) : options.dims;
  std::vector<Module> modules;
  for (const SizeRanges& ranges : sets) {
    const std::string name =
        absl::StrJoin(ranges, ",", absl::PairFormatter("="));
    if (std::ranges::count(sets, ranges) > 1)
      return InvalidArgument("--dims ", name, " is given twice");
    for (const auto& [dimension, range] : ranges) {
      if (range.least < 0 || range.least > range.most)
        return InvalidArgument("--dims: ", dimension, " cannot be ", range);
    }
    ASSIGN_OR_RETURN(
        modules.emplace_back(),
        ImportCases([&](SizeSpace& space) { return import(ranges, space); }),
        sets.size() > 1 ? Annotate(_, "with " + name) : absl::Status(_));
    if (sets.size() > 1) modules.back().signature.name = name;
  }
  return modules;
}

absl::StatusOr<std::vector<const SpeltDims*>> MatchShapes(
    absl::Span<const SymbolicPort> ports, const ImportOptions& options) {
  std::vector<NamedTensor> names;
  for (const auto& [name, dims] : options.input_shapes) names.push_back({name});
  ASSIGN_OR_RETURN(const std::vector<int> taken, MatchTensors(ports, names),
                   Annotate(_, "--shape"));
  std::vector<const SpeltDims*> shapes;
  for (const int i : taken)
    shapes.push_back(i < 0 ? nullptr : &options.input_shapes.at(names[i].name));
  return shapes;
}

absl::Status DeclareDimensions(absl::Span<const SpeltDims> spelt,
                               const SizeRanges& ranges, SizeSpace& space,
                               absl::Span<SymbolicPort> ports,
                               std::set<std::string> further_names) {
  Declarer declarer(ranges, space, std::move(further_names));
  for (size_t i = 0; i < ports.size(); ++i) {
    SymbolicPort& port = ports[i];
    const std::string what = "the input " + port.name;
    port.shape.dims.clear();
    for (size_t d = 0; d < spelt[i].size(); ++d) {
      ASSIGN_OR_RETURN(
          port.shape.dims.emplace_back(),
          declarer.Dimension(spelt[i][d], absl::StrCat(port.name, ".", d),
                             /*is_batch=*/d == 0 && spelt[i].size() > 1),
          Annotate(_, what));
    }
    RETURN_IF_ERROR(Annotate(ValidateShape(port.shape), what));
  }
  return declarer.CheckAllRangesUsed();
}

}  // namespace thunkrt
