#include "cli/run/call_sizes.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "program/bind.h"
#include "program/size_sources.h"

namespace thunkrt::cli {
namespace {

std::string DimensionOf(const SymbolicPort& port, int dimension) {
  return absl::StrCat("dimension ", dimension, " of '", port.name, "'");
}

absl::Status RefuseElements(const EntryDef& entry, const NamedSizes& named) {
  for (const SizeVariable& variable : FreeSizesOf(entry)) {
    if (variable.is_dimension() || !named.contains(variable.name)) continue;
    const std::string& port =
        entry.signature.parameters[variable.parameter].name;
    return InvalidArgument(variable.name, " is not a dimension, but a value ",
                           "in '", port, "'; give --input ", port, "=VALUE");
  }
  return absl::OkStatus();
}

// Checks each given dimension that follows from the names alone.
absl::Status CheckAgreement(const EntryDef& entry, const GivenDims& given,
                            const NamedSizes& named) {
  ASSIGN_OR_RETURN(const std::vector<Dims> asked, ParameterDims(entry, named));
  const auto is_named = [&](int32_t variable) {
    return named.contains(FreeSizesOf(entry)[variable].name);
  };
  for (size_t i = 0; i < given.size(); ++i) {
    const SymbolicPort& port = entry.signature.parameters[i];
    for (int d = 0; given[i] && d < port.shape.rank(); ++d) {
      const Size size = port.shape.dims[d];
      if (asked[i][d] == (*given[i])[d] ||
          !std::ranges::all_of(VariablesOf(size), is_named)) {
        continue;
      }
      return InvalidArgument(size, " = ", asked[i][d], " is asked for, but ",
                             DimensionOf(port, d), " makes it ",
                             (*given[i])[d]);
    }
  }
  return absl::OkStatus();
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
  for (const SizeSource& source : SourcesOf(ports, FreeSizesOf(entry))) {
    if (source.variable == variable)
      return DimensionOf(ports[source.parameter], source.dimension);
  }
  return "";
}

absl::StatusOr<NamedSizes> KnownSizes(const EntryDef& entry,
                                      const GivenDims& given,
                                      const NamedSizes& named) {
  RETURN_IF_ERROR(RefuseElements(entry, named));
  RETURN_IF_ERROR(CheckAgreement(entry, given, named));
  // The names come first, as if they were the dimensions of one more input.
  // Where inputs disagree with each other, binding says so.
  std::vector<SymbolicPort> ports(1);
  std::vector<Dims> dims(1);
  for (const auto& [name, value] : named) {
    ports[0].shape.dims.push_back(*entry.sizes->Find(name));
    dims[0].push_back(value);
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i]) continue;
    ports.push_back(entry.signature.parameters[i]);
    dims.push_back(*given[i]);
  }
  const absl::Span<const SizeVariable> variables = FreeSizesOf(entry);
  std::vector<int64_t> values(variables.size());
  NamedSizes known;
  for (const SizeSource& source : SourcesOf(ports, variables)) {
    known[variables[source.variable].name] = values[source.variable] =
        source.Solve(ports, dims[source.parameter][source.dimension], values);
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
