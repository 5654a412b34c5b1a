#include "cli/flag_values.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "cli/run/tensor_arguments.h"
#include "cli/terminal.h"
#include "compiler/compile.h"
#include "compiler/sequence/literals.h"

namespace thunkrt::cli {
namespace {

using LimitField = std::pair<std::string_view, int64_t Limits::*>;
constexpr LimitField kLimits[] = {
    {"max_nesting", &Limits::max_nesting},
    {"max_instructions", &Limits::max_instructions},
    {"max_thunks", &Limits::max_thunks},
    {"max_file_bytes", &Limits::max_file_bytes},
    {"max_context_bytes", &Limits::max_context_bytes},
    {"max_folding_work", &Limits::max_folding_work},
};

// Reads the NAME=VALUE of each use of a flag. `parse` gives nothing for a bad
// VALUE. A name may come only once.
template <typename T>
absl::StatusOr<std::map<std::string, T>> ParseAssignments(
    std::string_view flag, std::string_view form,
    const std::vector<std::string>& texts,
    std::optional<T> (*parse)(std::string_view)) {
  std::map<std::string, T> values;
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    const std::optional<T> value = parse(text.substr(equals + 1));
    if (equals == 0 || equals == std::string::npos || !value) {
      return InvalidArgument(flag, " takes ", form, ", not '", text, "'");
    }
    const std::string name(absl::StripAsciiWhitespace(text.substr(0, equals)));
    if (!values.emplace(name, *value).second) {
      return InvalidArgument(flag, " gives ", name, " twice");
    }
  }
  return values;
}

std::optional<std::string> ParseText(std::string_view text) {
  return std::string(text);
}

std::optional<int64_t> ParseSize(std::string_view text) {
  int64_t size = 0;
  if (absl::SimpleAtoi(text, &size) && size >= 0) return size;
  return std::nullopt;
}

// A count, with an optional K, M, G or T for a power of 1024.
std::optional<int64_t> ParseAmount(std::string_view text) {
  constexpr std::string_view kSuffixes = "KMGT";
  int shift = 0;
  if (const size_t power =
          kSuffixes.find(text.empty() ? '0' : absl::ascii_toupper(text.back()));
      power != std::string_view::npos) {
    shift = 10 * (power + 1);
    text.remove_suffix(1);
  }
  const std::optional<int64_t> count = ParseSize(text);
  if (!count || *count > (kMaxBytes >> shift)) return std::nullopt;
  return *count << shift;
}

// 1,2 or 1x2, with or without brackets or braces.
std::optional<Dims> ParseDims(std::string_view text) {
  Dims dims;
  for (const std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(",x[]{}() "), absl::SkipEmpty())) {
    const std::optional<int64_t> size = ParseSize(word);
    if (!size) return std::nullopt;
    dims.push_back(*size);
  }
  return dims;
}

// N, LEAST..MOST, LEAST.. or ..MOST.
std::optional<SizeRange> ParseRange(std::string_view text) {
  SizeVariable variable;
  if (!sequence::ParseRange(text, variable.least, variable.most) ||
      variable.least < 0 || variable.least > variable.most) {
    return std::nullopt;
  }
  return SizeRange{variable.least, variable.most};
}

// What ParseDims takes, or else numbers, names and formulas between commas.
std::optional<std::vector<std::string>> ParseShape(std::string_view text) {
  std::vector<std::string> sizes;
  const std::optional<Dims> dims = ParseDims(text);
  // An x that multiplies stands between digits, and any other is a name.
  if (dims &&
      std::ranges::count(text, 'x') < std::max<size_t>(dims->size(), 1)) {
    for (const int64_t size : *dims) sizes.push_back(absl::StrCat(size));
    return sizes;
  }
  if (absl::ConsumePrefix(&text, "[") && !absl::ConsumeSuffix(&text, "]"))
    return std::nullopt;
  for (const std::string_view size : sequence::SplitSizes(text)) {
    const absl::StatusOr<Size> parsed =
        SizeSpace().Parse(size, SizeSpace::UnknownNames::kDeclare);
    if (!parsed.ok() || parsed->known().value_or(0) < 0) return std::nullopt;
    sizes.emplace_back(size);
  }
  return sizes;
}

absl::Status ParsePortFlags(const CompileFlags& flags, ImportOptions& to) {
  ASSIGN_OR_RETURN(
      const auto layouts,
      ParseAssignments("--layout", "NAME={0,1}", flags.layouts, ParseDims));
  for (const auto& [name, order] : layouts) to.layouts[name] = Layout{order};
  ASSIGN_OR_RETURN(
      const auto aliases,
      ParseAssignments("--alias", "OUTPUT=INPUT", flags.aliases, ParseText));
  for (const auto& [result, input] : aliases)
    to.aliases.push_back({result, input});
  to.state = flags.state;
  ASSIGN_OR_RETURN(
      to.input_shapes,
      ParseAssignments("--shape",
                       "INPUT=N,N,..., where N may be a name or a formula",
                       flags.shapes, ParseShape));
  ASSIGN_OR_RETURN(to.dims, ParseSizeRanges(flags.dims));
  return absl::OkStatus();
}

// Converts weights as inputs are, each once however many entry points take it.
auto WeightConverter(const TensorArguments& given) {
  using Key = std::pair<const std::byte*, std::string>;
  const auto cache = std::make_shared<std::map<Key, std::optional<Tensor>>>();
  return [=](const Tensor& weight,
             const SymbolicPort& port) -> absl::StatusOr<const Tensor*> {
    const Shape shape{port.shape.type, weight.shape().dims};
    if (!given.CanFit(weight, shape)) return &weight;
    std::optional<Tensor>& converted =
        (*cache)[{weight.data(), shape.ToString()}];
    if (!converted) {
      ASSIGN_OR_RETURN(converted,
                       given.Fit(weight, shape,
                                 "the weight for " + DescribeParameter(port)));
    }
    return &*converted;
  };
}

}  // namespace

absl::StatusOr<Limits> ParseLimits(const Options& options) {
  ASSIGN_OR_RETURN(
      const auto amounts,
      ParseAssignments("--limit", "NAME=N, where N may end in K, M, G or T",
                       options.limits, ParseAmount));
  Limits limits;
  for (const auto& [name, amount] : amounts) {
    const LimitField* field =
        std::ranges::find(kLimits, name, &LimitField::first);
    if (field == std::end(kLimits)) {
      return InvalidArgument(
          "there is no limit '", name, "'; there are ",
          absl::StrJoin(kLimits, ", ", [](std::string* out, const auto& limit) {
            *out += limit.first;
          }));
    }
    limits.*field->second = amount;
  }
  return limits;
}

absl::StatusOr<std::vector<std::map<std::string, SizeRange>>> ParseSizeRanges(
    const std::vector<std::string>& flags) {
  std::vector<std::map<std::string, SizeRange>> sets;
  for (const std::string& text : flags) {
    ASSIGN_OR_RETURN(sets.emplace_back(),
                     ParseAssignments("--dims", "NAME=N,NAME=LEAST..MOST",
                                      absl::StrSplit(text, ','), ParseRange));
  }
  return sets;
}

absl::StatusOr<ProgramDef> CompileModels(const Options& options) {
  const Progress progress("compiling");
  const CompileFlags& flags = options.compile;
  ASSIGN_OR_RETURN(
      const auto metadata,
      ParseAssignments("--metadata", "KEY=VALUE", flags.metadata, ParseText));
  CompileOptions parsed;
  parsed.entry_names = flags.entry_names;
  parsed.optimize = flags.optimization != 0;
  parsed.keep = flags.keep;
  parsed.cut = {flags.cut_from, flags.cut_to};
  ImportOptions& import = parsed.import;
  import.fill_elided_constants = flags.fill_elided_constants;
  ASSIGN_OR_RETURN(import.limits, ParseLimits(options));
  RETURN_IF_ERROR(ParsePortFlags(flags, import));
  import.host_layouts = flags.host_layouts.value_or(import.host_layouts);
  import.denormals = flags.denormals;
  ASSIGN_OR_RETURN(TensorArguments weights,
                   TensorArguments::Read(flags.weights, import.limits));
  import.weights = weights.tensors;
  import.convert_weight = WeightConverter(weights);
  ASSIGN_OR_RETURN(ProgramDef program, CompileFiles(options.models, parsed));
  for (const auto& [key, value] : metadata) program.metadata[key] = value;
  return program;
}

}  // namespace thunkrt::cli
