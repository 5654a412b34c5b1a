#include "compiler/onnx/inputs.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/onnx/dimensions.h"

namespace thunkrt::onnx_import {
namespace {

std::string DeclaredDims(const ValueInfo& info) {
  const auto print = [](std::string* out, const Dimension& dimension) {
    if (dimension.size) return absl::StrAppend(out, *dimension.size);
    out->append(dimension.symbol.empty() ? "?" : dimension.symbol);
  };
  return absl::StrCat("[", absl::StrJoin(*info.dims, ",", print), "]");
}

// What some exporters call every dimension that has no name.
bool IsPlaceholder(const std::string& symbol) {
  return symbol.empty() || symbol == "?" || symbol == "None" || symbol == "-1";
}

// The symbols of the model's inputs and outputs, and the names in them.
std::set<std::string> ModelNames(const GraphDef& graph) {
  std::set<std::string> names;
  for (const auto* values :
       {&graph.inputs, &graph.optional_inputs, &graph.outputs}) {
    for (const ValueInfo& value : *values) {
      if (!value.dims) continue;
      for (const Dimension& dimension : *value.dims) {
        if (!names.insert(dimension.symbol).second) continue;
        for (const std::string& name : NamesInSymbol(dimension.symbol))
          names.insert(name);
      }
    }
  }
  names.erase("");
  return names;
}

// Works out how each dimension of the inputs is spelt.
class Speller {
 public:
  explicit Speller(SizeRanges& ranges) : ranges_(ranges) {}

  // Checks `given` against the declaration, and learns what its symbols are.
  absl::Status Learn(const ValueInfo& info, const SpeltDims& given) {
    // Some exporters declare a scalar where they do not know the rank.
    if (!info.dims || info.dims->empty()) return absl::OkStatus();
    bool fits = info.dims->size() == given.size();
    for (size_t d = 0; fits && d < given.size(); ++d) {
      const auto& [size, symbol] = (*info.dims)[d];
      int64_t number = 0;
      const bool is_number = absl::SimpleAtoi(given[d], &number);
      fits = !size || (is_number && number == size);
      // Models reuse a name for sizes that differ, so the first one stands.
      if (symbol.empty() || renamed_.contains(symbol)) continue;
      if (is_number) {
        ranges_.emplace(symbol, SizeRange{number});
      } else if (given[d] != "?" && !IsPlaceholder(symbol)) {
        renamed_.emplace(symbol, given[d]);
      }
    }
    if (fits) return absl::OkStatus();
    return InvalidArgument("the input ", info.name, " is ", DeclaredDims(info),
                           ", but is given [", absl::StrJoin(given, ","), "]");
  }

  // A symbol such as "past + 1" is a size of its own, since exporters' formulas
  // are often untrue.
  std::string Spell(const Dimension& dimension) {
    const auto& [size, symbol] = dimension;
    if (size) return absl::StrCat(*size);
    if (IsPlaceholder(symbol) && !ranges_.contains(symbol)) return "?";
    const std::optional<SizeRange> range = RangeOfSymbol(symbol, ranges_);
    if (range && range->least == range->most) return absl::StrCat(range->least);
    if (renamed_.contains(symbol)) return renamed_.at(symbol);
    if (range) ranges_.emplace(symbol, *range);
    return "?" + symbol;
  }

 private:
  SizeRanges& ranges_;
  std::map<std::string, std::string> renamed_;  // By --shape.
};

// A weight's shape wins over --shape, which wins over the declaration.
absl::StatusOr<std::vector<SpeltDims>> SpellInputs(
    const std::vector<ValueInfo>& infos, const std::vector<SymbolicPort>& ports,
    const ImportOptions& options, SizeRanges& ranges) {
  ASSIGN_OR_RETURN(const auto weights, MatchWeights(ports, options));
  ASSIGN_OR_RETURN(const auto shapes, MatchShapes(ports, options));
  Speller speller(ranges);
  std::vector<SpeltDims> spelt(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (weights[i] != nullptr) {
      for (const int64_t size : weights[i]->shape().dims)
        spelt[i].push_back(absl::StrCat(size));
    } else if (shapes[i] != nullptr) {
      spelt[i] = *shapes[i];
    } else {
      continue;
    }
    RETURN_IF_ERROR(speller.Learn(infos[i], spelt[i]));
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (weights[i] != nullptr || shapes[i] != nullptr) continue;
    if (!infos[i].dims) {
      return InvalidArgument("the input ", infos[i].name,
                             " has no rank; add --shape ", infos[i].name,
                             "=N,... with a size or a name for each N");
    }
    for (const Dimension& dimension : *infos[i].dims)
      spelt[i].push_back(speller.Spell(dimension));
  }
  return spelt;
}

}  // namespace

absl::StatusOr<std::map<std::string, Array>> BindInputs(
    EntryPoint& entry, const ImportOptions& options, SizeSpace& space,
    Emitter& emitter, SymbolicSignature& signature) {
  const GraphDef& graph = entry.model.graph;
  std::vector<ValueInfo> infos = graph.inputs;
  for (const ValueInfo& info : graph.optional_inputs) {
    if (options.input_shapes.contains(info.name) ||
        std::ranges::count(options.weights, info.name, &NamedTensor::name) >
            0) {
      infos.push_back(info);
    }
  }
  std::vector<SymbolicPort> ports;
  for (int32_t i = 0; i < infos.size(); ++i) {
    const std::string& name = infos[i].name;
    const std::optional<ElementType> type = infos[i].type;
    if (name.empty()) continue;
    if (!type) return InvalidArgument("the input ", name, " has no type");
    ports.push_back({name, i, {*type}});
  }
  std::erase_if(infos, [](const ValueInfo& info) { return info.name.empty(); });
  ASSIGN_OR_RETURN(const std::vector<SpeltDims> spelt,
                   SpellInputs(infos, ports, options, entry.ranges));
  RETURN_IF_ERROR(DeclareDimensions(spelt, entry.ranges, space,
                                    absl::MakeSpan(ports), ModelNames(graph)));
  ASSIGN_OR_RETURN(const auto weights, BindWeights(ports, options));
  std::map<std::string, Array> arguments;
  for (size_t i = 0; i < ports.size(); ++i) {
    emitter.set_origin({ports[i].name});
    const auto port = static_cast<int32_t>(signature.parameters.size());
    arguments.emplace(ports[i].name,
                      weights[i] ? emitter.Constant(*weights[i])
                                 : emitter.Argument(ports[i].shape, port));
    if (weights[i] == nullptr) signature.parameters.push_back(ports[i]);
  }
  return arguments;
}

}  // namespace thunkrt::onnx_import
