#include "compiler/onnx/inputs.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "base/status.h"

namespace thunkrt::onnx_import {
namespace {

std::string DeclaredDims(const ValueInfo& info) {
  if (!info.dims) return "[...]";
  const auto print = [](std::string* out, const Dimension& dimension) {
    if (dimension.size) return absl::StrAppend(out, *dimension.size);
    out->append(dimension.symbol.empty() ? "?" : dimension.symbol);
  };
  return absl::StrCat("[", absl::StrJoin(*info.dims, ",", print), "]");
}

// Every name that --dims could bind: whole symbols and the names in them.
std::set<std::string> DimensionNames(const GraphDef& graph) {
  std::set<std::string> names;
  for (const auto* values :
       {&graph.inputs, &graph.optional_inputs, &graph.outputs}) {
    for (const ValueInfo& value : *values) {
      for (const Dimension& dimension :
           value.dims.value_or(std::vector<Dimension>())) {
        names.insert(dimension.symbol);
        EvaluateDimension(dimension.symbol, {}, names);
      }
    }
  }
  names.erase("");
  return names;
}

absl::Status CheckSizes(const GraphDef& graph, const Sizes& sizes) {
  const std::set<std::string> names = DimensionNames(graph);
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
absl::StatusOr<std::vector<const Dims*>> MatchShapes(
    const std::vector<Port>& ports, const ImportOptions& options) {
  std::vector<NamedTensor> names;
  for (const auto& [name, dims] : options.input_shapes) names.push_back({name});
  const absl::StatusOr<std::vector<int>> taken = MatchTensors(ports, names);
  RETURN_IF_ERROR(Annotate(taken.status(), "--shape"));
  std::vector<const Dims*> shapes;
  for (int i : *taken) {
    shapes.push_back(i < 0 ? nullptr : &options.input_shapes.at(names[i].name));
  }
  return shapes;
}

// Checks `dims` against the declaration, and learns the symbols' sizes.
absl::Status LearnSizes(const ValueInfo& info, const Dims& dims, Sizes& sizes) {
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

// The flags that would bind what is still unknown.
struct Unbound {
  std::set<std::string> names;
  std::vector<std::string> shapes;

  absl::Status ToStatus() const {
    std::vector<std::string> flags = shapes;
    if (!names.empty()) {
      flags.push_back(
          absl::StrCat("--dims ", absl::StrJoin(names, "=N,"), "=N"));
    }
    if (flags.empty()) return absl::OkStatus();
    return InvalidArgument("the inputs have dimensions of unknown size; add ",
                           absl::StrJoin(flags, " "),
                           " with a size for each N");
  }
};

Dims EvaluateDims(const ValueInfo& info, const Sizes& sizes, Unbound& unbound) {
  Dims dims;
  std::vector<std::string> pattern;
  bool needs_shape = !info.dims;
  for (const Dimension& dimension :
       info.dims.value_or(std::vector<Dimension>())) {
    std::optional<int64_t> size = dimension.size;
    if (!size && dimension.symbol.empty()) needs_shape = true;
    if (!size && !dimension.symbol.empty()) {
      size = EvaluateDimension(dimension.symbol, sizes, unbound.names);
    }
    dims.push_back(size.value_or(0));
    pattern.push_back(size ? absl::StrCat(*size) : "N");
  }
  if (needs_shape) {
    unbound.shapes.push_back(
        absl::StrCat("--shape ", info.name, "=",
                     info.dims ? absl::StrJoin(pattern, ",") : "N,..."));
  }
  return dims;
}

}  // namespace

absl::StatusOr<std::vector<Input>> BindInputs(const GraphDef& graph,
                                              const ImportOptions& options,
                                              Sizes& sizes) {
  RETURN_IF_ERROR(CheckSizes(graph, sizes));
  std::vector<ValueInfo> infos = graph.inputs;
  for (const ValueInfo& info : graph.optional_inputs) {
    if (options.input_shapes.contains(info.name) ||
        std::ranges::count(options.weights, info.name, &NamedTensor::name) >
            0) {
      infos.push_back(info);
    }
  }
  std::vector<Port> ports;
  for (const ValueInfo& info : infos) {
    if (!info.type)
      return InvalidArgument("the input ", info.name, " has no type");
    ports.push_back(
        {info.name, static_cast<int32_t>(ports.size()), {*info.type}});
  }
  ASSIGN_OR_RETURN(const auto weights, MatchWeights(ports, options));
  ASSIGN_OR_RETURN(std::vector<const Dims*> given, MatchShapes(ports, options));
  for (size_t i = 0; i < ports.size(); ++i) {
    if (weights[i] != nullptr) given[i] = &weights[i]->shape().dims;
    if (given[i] == nullptr) continue;
    RETURN_IF_ERROR(LearnSizes(infos[i], *given[i], sizes));
  }
  Unbound unbound;
  for (size_t i = 0; i < ports.size(); ++i) {
    ports[i].shape.dims =
        given[i] ? *given[i] : EvaluateDims(infos[i], sizes, unbound);
    RETURN_IF_ERROR(
        Annotate(ValidateShape(ports[i].shape), "the input " + ports[i].name));
  }
  RETURN_IF_ERROR(unbound.ToStatus());
  RETURN_IF_ERROR(BindWeights(ports, options).status());
  std::vector<Input> inputs;
  for (size_t i = 0; i < ports.size(); ++i)
    inputs.push_back({ports[i], weights[i]});
  return inputs;
}

}  // namespace thunkrt::onnx_import
