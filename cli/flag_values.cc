#include "cli/flag_values.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "cli/run/tensor_arguments.h"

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

absl::Status Malformed(std::string_view flag, std::string_view form,
                       std::string_view text) {
  return InvalidArgument(flag, " takes ", form, ", not '", text, "'");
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
  int64_t count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < 0 ||
      count > (kMaxBytes >> shift)) {
    return std::nullopt;
  }
  return count << shift;
}

// NAME=1,2 or NAME=1x2, with or without brackets or braces.
absl::StatusOr<std::pair<std::string, Dims>> ParseNamedDims(
    std::string_view flag, std::string_view form, std::string_view text) {
  ASSIGN_OR_RETURN(const auto named, SplitAssignment(flag, form, text));
  Dims dims;
  for (const std::string_view size : absl::StrSplit(
           named.second, absl::ByAnyChar(",x[]{}() "), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back()) || dims.back() < 0) {
      return Malformed(flag, form, text);
    }
  }
  return std::pair(named.first, dims);
}

absl::StatusOr<std::map<std::string, int64_t>> ParseSymbols(
    std::string_view text) {
  constexpr std::string_view kForm = "NAME=N,NAME=N";
  std::map<std::string, int64_t> sizes;
  for (const std::string_view part : absl::StrSplit(text, ',')) {
    ASSIGN_OR_RETURN(const auto named, SplitAssignment("--dims", kForm, part));
    const std::string name(absl::StripAsciiWhitespace(named.first));
    int64_t size = 0;
    if (!absl::SimpleAtoi(named.second, &size) || size < 0) {
      return Malformed("--dims", kForm, text);
    }
    if (!sizes.emplace(name, size).second) {
      return InvalidArgument("--dims ", text, " binds ", name, " twice");
    }
  }
  return sizes;
}

absl::Status ParsePortFlags(const CompileFlags& flags, ImportOptions& to) {
  for (const std::string& text : flags.layouts) {
    ASSIGN_OR_RETURN(const auto named,
                     ParseNamedDims("--layout", "NAME={0,1}", text));
    to.layouts[named.first] = Layout{named.second};
  }
  for (const std::string& text : flags.aliases) {
    ASSIGN_OR_RETURN(const auto names,
                     SplitAssignment("--alias", "OUTPUT=INPUT", text));
    to.aliases.push_back({names.first, names.second});
  }
  for (const std::string& text : flags.shapes) {
    ASSIGN_OR_RETURN(const auto named,
                     ParseNamedDims("--shape", "INPUT=N,N,...", text));
    to.input_shapes[named.first] = named.second;
  }
  for (const std::string& text : flags.dims) {
    ASSIGN_OR_RETURN(to.dims.emplace_back(), ParseSymbols(text));
  }
  return absl::OkStatus();
}

absl::Status ParseChoices(const CompileFlags& flags, ImportOptions& to) {
  if (flags.host_layouts == "module") {
    to.host_layouts = HostLayouts::kModule;
  } else if (!flags.host_layouts.empty() && flags.host_layouts != "row-major") {
    return Malformed("--host-layouts", "row-major or module",
                     flags.host_layouts);
  }
  if (flags.denormals == "keep") {
    to.denormals = Denormals::kKeep;
  } else if (flags.denormals == "flush") {
    to.denormals = Denormals::kFlush;
  } else if (!flags.denormals.empty()) {
    return Malformed("--denormals", "keep or flush", flags.denormals);
  }
  return absl::OkStatus();
}

// Converts weights as inputs are, each once however many entry points take it.
class WeightConverter {
 public:
  explicit WeightConverter(TensorArguments given) : given_(std::move(given)) {}

  absl::StatusOr<const Tensor*> operator()(const Tensor& weight,
                                           const Port& port) {
    const Shape shape{port.shape.type, weight.shape().dims};
    const bool is_literal = given_.IsLiteral(weight);
    if (!CanFit(weight, shape, is_literal)) return &weight;
    std::optional<Tensor>& converted =
        (*converted_)[{weight.data(), shape.ToString()}];
    if (!converted) {
      ASSIGN_OR_RETURN(converted,
                       FitTensor(weight, shape, is_literal,
                                 "the weight for " + DescribeParameter(port)));
    }
    return &*converted;
  }

 private:
  using Cache =
      std::map<std::pair<const std::byte*, std::string>, std::optional<Tensor>>;

  TensorArguments given_;
  std::shared_ptr<Cache> converted_ = std::make_shared<Cache>();
};

}  // namespace

absl::StatusOr<std::pair<std::string, std::string>> SplitAssignment(
    std::string_view flag, std::string_view form, std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    return Malformed(flag, form, text);
  }
  return std::pair(std::string(text.substr(0, equals)),
                   std::string(text.substr(equals + 1)));
}

absl::StatusOr<Limits> ParseLimits(const Options& options) {
  constexpr std::string_view kForm = "NAME=N, where N may end in K, M, G or T";
  Limits limits;
  for (const std::string& text : options.limits) {
    ASSIGN_OR_RETURN(const auto named, SplitAssignment("--limit", kForm, text));
    const LimitField* field =
        std::ranges::find(kLimits, named.first, &LimitField::first);
    if (field == std::end(kLimits)) {
      return InvalidArgument(
          "there is no limit '", named.first, "'; there are ",
          absl::StrJoin(kLimits, ", ", [](std::string* out, const auto& limit) {
            *out += limit.first;
          }));
    }
    const std::optional<int64_t> amount = ParseAmount(named.second);
    if (!amount) return Malformed("--limit", kForm, text);
    limits.*field->second = *amount;
  }
  return limits;
}

absl::StatusOr<CompileOptions> ParseCompileOptions(const Options& options) {
  const CompileFlags& flags = options.compile;
  CompileOptions parsed;
  parsed.entry_names = flags.entry_names;
  parsed.optimize = flags.optimization != 0;
  parsed.keep = flags.keep;
  ImportOptions& import = parsed.import;
  import.fill_elided_constants = flags.fill_elided_constants;
  ASSIGN_OR_RETURN(import.limits, ParseLimits(options));
  RETURN_IF_ERROR(ParsePortFlags(flags, import));
  RETURN_IF_ERROR(ParseChoices(flags, import));
  ASSIGN_OR_RETURN(TensorArguments weights,
                   ReadTensorArguments(flags.weights, import.limits));
  import.weights = weights.tensors;
  import.convert_weight = WeightConverter(std::move(weights));
  return parsed;
}

}  // namespace thunkrt::cli
