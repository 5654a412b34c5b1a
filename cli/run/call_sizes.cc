#include "cli/run/call_sizes.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "program/bind.h"

namespace thunkrt::cli {
namespace {

std::string DimensionOf(const SymbolicPort& port, int dimension) {
  return absl::StrCat("dimension ", dimension, " of '", port.name, "'");
}

absl::Status CheckNames(const EntryDef& entry, const NamedSizes& named) {
  for (const SizeVariable& variable : FreeSizesOf(entry)) {
    if (variable.is_dimension() || !named.contains(variable.name)) continue;
    const std::string& port =
        entry.signature.parameters[variable.parameter].name;
    return InvalidArgument(variable.name, " is not a dimension, but a value ",
                           "in '", port, "'; give --input ", port, "=VALUE");
  }
  return ParameterDims(entry, named).status();
}

}  // namespace

absl::Span<const SizeVariable> FreeSizesOf(const EntryDef& entry) {
  if (entry.sizes == nullptr) return {};
  return entry.sizes->variables();
}

std::string OriginOf(const EntryDef& entry, int32_t variable) {
  const std::vector<SymbolicPort>& ports = entry.signature.parameters;
  const SizeVariable& size = FreeSizesOf(entry)[variable];
  if (!size.is_dimension()) {
    return absl::StrCat("element ", size.element, " of '",
                        ports[size.parameter].name, "'");
  }
  for (const SymbolicPort& port : ports) {
    for (int d = 0; d < port.shape.rank(); ++d) {
      if (VariablesOf(port.shape.dims[d]) == std::vector{variable})
        return DimensionOf(port, d);
    }
  }
  return "";
}

absl::StatusOr<NamedSizes> KnownSizes(const EntryDef& entry,
                                      const GivenDims& given,
                                      const NamedSizes& named) {
  RETURN_IF_ERROR(CheckNames(entry, named));
  NamedSizes known = named;
  const std::vector<SymbolicPort>& ports = entry.signature.parameters;
  for (size_t i = 0; i < ports.size(); ++i) {
    for (int d = 0; given[i] && d < ports[i].shape.rank(); ++d) {
      const Formula* variable =
          FormulaOf(ports[i].shape.dims[d], Formula::Kind::kVariable);
      if (variable == nullptr) continue;
      const std::string& name = FreeSizesOf(entry)[variable->variable].name;
      const int64_t value = (*given[i])[d];
      // Where inputs disagree with each other, solving says so.
      known.emplace(name, value);
      if (!named.contains(name) || named.at(name) == value) continue;
      return InvalidArgument(name, " = ", named.at(name), " is asked for, but ",
                             DimensionOf(ports[i], d), " makes it ", value);
    }
  }
  return known;
}

absl::StatusOr<std::vector<Dims>> CompleteDims(const EntryDef& entry,
                                               const GivenDims& given,
                                               const NamedSizes& known) {
  ASSIGN_OR_RETURN(std::vector<Dims> dims, ParameterDims(entry, known));
  std::set<int32_t> needed;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (given[i]) {
      dims[i] = *given[i];
      continue;
    }
    for (const Size size : entry.signature.parameters[i].shape.dims) {
      for (const int32_t variable : VariablesOf(size)) needed.insert(variable);
    }
  }
  std::vector<std::string> missing, flags;
  for (const int32_t variable : needed) {
    const SizeVariable& size = FreeSizesOf(entry)[variable];
    if (known.contains(size.name)) continue;
    missing.push_back(
        absl::StrCat(size.name, " (", OriginOf(entry, variable), ")"));
    if (size.is_dimension()) flags.push_back(size.name + "=N");
  }
  if (missing.empty()) return dims;
  return InvalidArgument(
      "nothing gives the free size", missing.size() > 1 ? "s " : " ",
      absl::StrJoin(missing, ", "), "; give ",
      flags.empty() ? "" : "--dims " + absl::StrJoin(flags, ",") + ", or ",
      "inputs of the sizes that you want");
}

}  // namespace thunkrt::cli
