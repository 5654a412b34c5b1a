#include "compiler/hlo/entry_signature.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "compiler/hlo/aliases.h"
#include "compiler/hlo/arrays.h"
#include "compiler/hlo/scanner.h"

namespace thunkrt::hlo {
namespace {

std::string ParameterName(const Instruction& parameter) {
  if (!parameter.op_name.empty()) return parameter.op_name;
  const std::string_view name = parameter.name;
  const size_t dot = name.find_last_not_of("0123456789");
  const bool numbered = dot > 0 && dot < name.size() - 1 && name[dot] == '.';
  return std::string(numbered ? name.substr(0, dot) : name);
}

void AddPort(std::string name, const Array& array,
             std::vector<SymbolicPort>& ports) {
  ports.push_back({.name = std::move(name),
                   .number = static_cast<int32_t>(ports.size()),
                   .shape = array.shape,
                   .host_layout = array.layout});
}

// A tuple's arrays are NAME.0, NAME.1 and so on. Parameters that would share a
// name keep their instructions' whole names.
std::vector<SymbolicPort> ParameterPorts(const Computation& entry) {
  absl::flat_hash_map<std::string, int> uses;
  for (const size_t position : entry.parameters) {
    ++uses[ParameterName(entry.instructions[position])];
  }
  std::vector<SymbolicPort> ports;
  for (const size_t position : entry.parameters) {
    const Instruction& parameter = entry.instructions[position];
    std::string name = ParameterName(parameter);
    if (uses[name] > 1) name = parameter.name;
    const std::vector<Array>& arrays = parameter.type.arrays;
    for (size_t i = 0; i < arrays.size(); ++i) {
      AddPort(parameter.type.is_array() ? name : absl::StrCat(name, ".", i),
              arrays[i], ports);
    }
  }
  return ports;
}

SpeltDims Spell(const Shape& shape, const Instruction& parameter,
                const Syntax& syntax) {
  SpeltDims dims;
  for (int d = 0; d < shape.rank(); ++d) {
    const auto name =
        syntax.dimension_names.find({parameter.parameter_number, d});
    if (shape.dims[d] != kUndeclaredSize) {
      dims.push_back(absl::StrCat(shape.dims[d]));
    } else {
      dims.push_back(name == syntax.dimension_names.end() ? "?" : name->second);
    }
  }
  return dims;
}

// Results that would share a name stay outN.
void NameResults(const std::vector<std::string>& names,
                 std::vector<SymbolicPort>& ports) {
  absl::flat_hash_map<std::string, int> uses;
  for (const std::string& name : names) ++uses[name];
  for (const SymbolicPort& port : ports) ++uses[port.name];
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty() && uses[names[i]] == 1) ports[i].name = names[i];
  }
}

void ReadLayouts(Scanner& scanner, const Limits& limits,
                 std::vector<SymbolicPort>& ports) {
  const std::string_view start = scanner.Rest();
  std::vector<std::string> refused;  // The instructions have the same types.
  const Type type = ReadType(scanner, limits.max_nesting, refused);
  if (!std::ranges::equal(type.arrays, ports,
                          [](const Array& array, const SymbolicPort& port) {
                            return port.shape == array.shape;
                          })) {
    return scanner.Fail(
        InvalidArgument("these shapes are not the entry computation's"), start);
  }
  for (size_t i = 0; i < ports.size(); ++i)
    ports[i].host_layout = type.arrays[i].layout;
}

// Pairs donors and results, in order, that `key` gives the same value for.
void PairBy(absl::FunctionRef<std::string(const SymbolicShape&)> key,
            const absl::flat_hash_set<int32_t>& donors,
            SymbolicSignature& signature) {
  std::vector<bool> parameter_taken(signature.parameters.size());
  std::vector<bool> result_taken(signature.results.size());
  for (const Alias& alias : signature.aliases) {
    parameter_taken[alias.parameter] = true;
    result_taken[alias.result] = true;
  }
  std::map<std::string, std::deque<int32_t>> free_results;
  for (int32_t i = 0; i < std::ssize(signature.results); ++i) {
    if (!result_taken[i])
      free_results[key(signature.results[i].shape)].push_back(i);
  }
  for (int32_t i = 0; i < std::ssize(signature.parameters); ++i) {
    const SymbolicPort& port = signature.parameters[i];
    if (parameter_taken[i] || !donors.contains(port.number)) continue;
    std::deque<int32_t>& candidates = free_results[key(port.shape)];
    if (candidates.empty()) continue;
    signature.aliases.push_back({i, candidates.front()});
    candidates.pop_front();
  }
}

}  // namespace

absl::StatusOr<SymbolicSignature> ReadSignature(Attributes& header,
                                                const Syntax& syntax,
                                                const Limits& limits) {
  const Computation& entry = *syntax.entry;
  SymbolicSignature signature{
      .name = std::string(syntax.name.empty() ? entry.name : syntax.name),
      .parameters = ParameterPorts(entry),
      .denormals = Denormals::kFlush};
  for (const Array& array : entry.instructions[entry.root].type.arrays) {
    AddPort(absl::StrCat("out", signature.results.size()), array,
            signature.results);
  }
  NameResults(syntax.result_names, signature.results);
  header.Read("entry_computation_layout", [&](Scanner& scanner) {
    scanner.Expect("{");
    ReadLayouts(scanner, limits, signature.parameters);
    scanner.Expect("->");
    ReadLayouts(scanner, limits, signature.results);
    scanner.Expect("}");
  });
  header.Read("input_output_alias", [&](Scanner& scanner) {
    signature.aliases =
        AliasReader(entry, entry.parameters)
            .Aliases(scanner, entry.instructions[entry.root].type);
  });
  RETURN_IF_ERROR(header.status());
  return signature;
}

absl::Status ResolveSizes(const Syntax& syntax, const ImportOptions& options,
                          const SizeRanges& ranges, SizeSpace& space,
                          std::vector<SymbolicPort>& ports) {
  ASSIGN_OR_RETURN(const std::vector<const SpeltDims*> given,
                   MatchShapes(ports, options));
  std::vector<Shape> declared;
  std::vector<SpeltDims> spelt;
  for (const size_t position : syntax.entry->parameters) {
    const Instruction& parameter = syntax.entry->instructions[position];
    for (const Array& array : parameter.type.arrays) {
      const SpeltDims* own = given[spelt.size()];
      declared.push_back(array.shape);
      spelt.push_back(own != nullptr ? *own
                                     : Spell(array.shape, parameter, syntax));
    }
  }
  RETURN_IF_ERROR(
      DeclareDimensions(spelt, ranges, space, absl::MakeSpan(ports)));
  for (size_t i = 0; i < ports.size(); ++i) {
    RETURN_IF_ERROR(Require(
        Fits(ports[i].shape, declared[i]), "the input ", ports[i].name, " is ",
        DeclaredToString(declared[i]), ", but is given ", ports[i].shape.dims));
  }
  return absl::OkStatus();
}

absl::Status PairDonors(Attributes& header, const Syntax& syntax,
                        SymbolicSignature& signature) {
  absl::flat_hash_set<int32_t> donors;
  const AliasReader reader(*syntax.entry, syntax.entry->parameters);
  header.Read("buffer_donor", [&](Scanner& scanner) {
    scanner.List("{", "}",
                 [&] { donors.insert(reader.Input(scanner).value_or(-1)); });
  });
  PairBy([](const SymbolicShape& shape) { return shape.ToString(); }, donors,
         signature);
  PairBy(
      [](const SymbolicShape& shape) {
        return absl::StrCat(shape.num_bytes());
      },
      donors, signature);
  return header.status();
}

}  // namespace thunkrt::hlo
