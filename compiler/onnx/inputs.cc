#include "compiler/onnx/inputs.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt::onnx_import {
namespace {

std::string DeclaredDims(const ValueInfo& info) {
  const auto print = [](std::string* out, const Dimension& dimension) {
    if (dimension.size) return absl::StrAppend(out, *dimension.size);
    out->append(dimension.symbol.empty() ? "?" : dimension.symbol);
  };
  return absl::StrCat("[", absl::StrJoin(*info.dims, ",", print), "]");
}

absl::Status CheckSizes(const GraphDef& graph, const NamedSizes& sizes) {
  // Every name that --dims could bind: whole symbols and the names in them.
  std::set<std::string> names;
  for (const auto* values :
       {&graph.inputs, &graph.optional_inputs, &graph.outputs}) {
    for (const ValueInfo& value : *values) {
      if (!value.dims) continue;
      for (const Dimension& dimension : *value.dims) {
        names.insert(dimension.symbol);
        EvaluateDimension(dimension.symbol, {}, names);
      }
    }
  }
  names.erase("");
  for (const auto& [name, size] : sizes) {
    if (size < 0) return InvalidArgument("--dims: ", name, " cannot be ", size);
    if (names.contains(name)) continue;
    return InvalidArgument("--dims: the model has no dimension called ", name,
                           "; it has ",
                           names.empty() ? "none" : absl::StrJoin(names, ", "));
  }
  return absl::OkStatus();
}

// For each input, the dimensions that --shape gives it, or null.
absl::StatusOr<std::vector<std::optional<Dims>>> MatchShapes(
    const std::vector<SymbolicPort>& ports, const ImportOptions& options) {
  std::vector<NamedTensor> names;
  for (const auto& [name, dims] : options.input_shapes) names.push_back({name});
  const absl::StatusOr<std::vector<int>> taken = MatchTensors(ports, names);
  RETURN_IF_ERROR(Annotate(taken.status(), "--shape"));
  std::vector<std::optional<Dims>> shapes;
  for (int i : *taken) {
    std::optional<Dims>& dims = shapes.emplace_back();
    if (i < 0) continue;
    dims.emplace();
    for (const std::string& text : options.input_shapes.at(names[i].name)) {
      if (!absl::SimpleAtoi(text, &dims->emplace_back()))
        return Unimplemented("--shape: ", text, " is not a number");
    }
  }
  return shapes;
}

// Checks `dims` against the declaration, and learns the symbols' sizes.
absl::Status LearnSizes(const ValueInfo& info, const Dims& dims,
                        NamedSizes& sizes) {
  if (!info.dims) return absl::OkStatus();
  bool fits = info.dims->size() == dims.size();
  for (size_t d = 0; fits && d < dims.size(); ++d) {
    const Dimension& dimension = (*info.dims)[d];
    fits = dimension.size.value_or(dims[d]) == dims[d];
    // Models reuse a name for sizes that differ, so the first one stands.
    if (!dimension.symbol.empty()) sizes.emplace(dimension.symbol, dims[d]);
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument("the input ", info.name, " is ", DeclaredDims(info),
                         ", but is given ", DimsToString(dims));
}

// What is still unknown goes into `names`, or as a flag that would give it into
// `flags`.
Dims EvaluateDims(const ValueInfo& info, const NamedSizes& sizes,
                  std::set<std::string>& names,
                  std::vector<std::string>& flags) {
  Dims dims;
  std::vector<std::string> pattern;
  bool needs_shape = !info.dims;
  for (auto [size, symbol] : info.dims.value_or(std::vector<Dimension>())) {
    needs_shape |= !size && symbol.empty();
    if (!size && !symbol.empty())
      size = EvaluateDimension(symbol, sizes, names);
    dims.push_back(size.value_or(0));
    pattern.push_back(size ? absl::StrCat(*size) : "N");
  }
  const std::string shape = info.dims ? absl::StrJoin(pattern, ",") : "N,...";
  if (needs_shape) flags.push_back("--shape " + info.name + "=" + shape);
  return dims;
}

}  // namespace

absl::StatusOr<std::map<std::string, Array>> BindInputs(
    EntryPoint& entry, const ImportOptions& options, Emitter& emitter,
    SymbolicSignature& signature) {
  const GraphDef& graph = entry.model.graph;
  RETURN_IF_ERROR(CheckSizes(graph, entry.sizes));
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
    const auto& [name, type, dims] = infos[i];
    if (name.empty()) continue;
    if (!type) return InvalidArgument("the input ", name, " has no type");
    ports.push_back({name, i, {*type}});
  }
  std::erase_if(infos, [](const ValueInfo& info) { return info.name.empty(); });
  ASSIGN_OR_RETURN(const auto weights, MatchWeights(ports, options));
  ASSIGN_OR_RETURN(auto given, MatchShapes(ports, options));
  for (size_t i = 0; i < ports.size(); ++i) {
    if (weights[i] != nullptr) given[i] = weights[i]->shape().dims;
    if (given[i]) RETURN_IF_ERROR(LearnSizes(infos[i], *given[i], entry.sizes));
  }
  std::set<std::string> unknown;
  std::vector<std::string> flags;
  for (size_t i = 0; i < ports.size(); ++i) {
    ports[i].shape.dims =
        given[i] ? *given[i]
                 : EvaluateDims(infos[i], entry.sizes, unknown, flags);
    RETURN_IF_ERROR(
        Annotate(ValidateShape(ports[i].shape), "the input " + ports[i].name));
  }
  if (!unknown.empty())
    flags.push_back("--dims " + absl::StrJoin(unknown, "=N,") + "=N");
  if (!flags.empty()) {
    return InvalidArgument("the inputs have dimensions of unknown size; add ",
                           absl::StrJoin(flags, " "),
                           " with a size for each N");
  }
  RETURN_IF_ERROR(BindWeights(ports, options).status());
  std::map<std::string, Array> arguments;
  for (size_t i = 0; i < ports.size(); ++i) {
    emitter.builder().set_origin({ports[i].name});
    arguments.emplace(ports[i].name, weights[i]
                                         ? emitter.Constant(*weights[i])
                                         : emitter.Parameter(ports[i].shape));
    if (weights[i] == nullptr) signature.parameters.push_back(ports[i]);
  }
  return arguments;
}

}  // namespace thunkrt::onnx_import
