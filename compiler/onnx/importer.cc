#include "compiler/onnx/importer.h"

#include <algorithm>
#include <new>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/onnx/dimensions.h"
#include "compiler/onnx/graph_importer.h"
#include "compiler/onnx/inputs.h"
#include "compiler/onnx/stages/stages.h"
#include "program/state_names.h"

namespace thunkrt {
namespace onnx_import {
namespace {

std::set<std::string> StateOutputs(const GraphDef& graph) {
  std::set<std::string> held, outputs;
  for (const auto& input : graph.inputs)
    held.insert(StateOfParameter(input.name));
  held.erase("");
  for (const auto& output : graph.outputs) {
    if (held.contains(StateOfResult(output.name))) outputs.insert(output.name);
  }
  return outputs;
}

absl::StatusOr<Module> ImportCase(EntryPoint entry, SizeSpace& space,
                                  const ImportOptions& options) {
  const ModelDef& model = entry.model;
  for (const NamedAlias& alias : options.aliases) {
    for (size_t i = 0; i < model.graph.outputs.size(); ++i) {
      const std::string& name = model.graph.outputs[i].name;
      if (alias.result == name || alias.result == absl::StrCat("out", i))
        entry.aliased_outputs.insert(name);
    }
  }
  if (options.state) entry.state_outputs = StateOutputs(model.graph);
  RETURN_IF_ERROR(CheckSupport(entry));
  Module module;
  module.signature.rounding = Rounding::kSeparate;
  Emitter emitter(options.limits, space);
  ASSIGN_OR_RETURN(const auto arguments, BindInputs(entry, options, space,
                                                    emitter, module.signature));
  const Arrays results = GraphImporter::Import(entry, emitter, arguments);
  ASSIGN_OR_RETURN(module.graph, emitter.Finish(results));
  for (int32_t i = 0; i < results.size(); ++i) {
    module.signature.results.push_back(
        {model.graph.outputs[i].name, i, module.graph->results()[i]->shape()});
  }
  emitter.set_origin({});
  RETURN_IF_ERROR(ApplyOptions(options, module.signature));
  return module;
}

absl::StatusOr<std::vector<Module>> ImportWhole(const ModelDef& model,
                                                const ImportOptions& options,
                                                WaitingNodes& waiting) {
  // To find that an If must split the entry is to have assumed what each of its
  // branches needs, so the import then starts afresh.
  absl::flat_hash_set<const GraphDef*> splitting;
  while (true) {
    const size_t num_known = splitting.size();
    waiting.clear();
    absl::StatusOr<std::vector<Module>> modules = ImportEntryPoints(
        options, [&](const SizeRanges& ranges, SizeSpace& space) {
          return ImportCase({model, ranges, splitting, waiting}, space,
                            options);
        });
    if (splitting.size() == num_known) return modules;
  }
}

absl::StatusOr<Module> ImportStaged(const ModelDef& model,
                                    const SizeRanges& ranges, SizeSpace& space,
                                    const ImportOptions& options) {
  absl::flat_hash_set<const GraphDef*> splitting;
  WaitingNodes none;
  EntryPoint entry{model, ranges, splitting, none};
  Module module;
  module.signature.rounding = Rounding::kSeparate;
  Emitter emitter(options.limits, space);
  ASSIGN_OR_RETURN(const auto arguments, BindInputs(entry, options, space,
                                                    emitter, module.signature));
  std::vector<NamedTensor> weights;
  for (const auto& [name, array] : arguments) {
    if (const auto* weight = array.value()->As<op::Constant>())
      weights.push_back({name, weight->value});
  }
  const auto import_stage =
      [&](const ModelDef& stage,
          WaitingNodes& waiting) -> absl::StatusOr<Module> {
    ASSIGN_OR_RETURN(
        std::vector<Module> modules,
        ImportWhole(stage,
                    {.limits = options.limits, .denormals = options.denormals},
                    waiting));
    return std::move(modules.front());
  };
  RETURN_IF_ERROR(
      ImportStages(model, weights, options.limits, import_stage, module));
  if (!options.aliases.empty() || !options.layouts.empty())
    return Unimplemented(
        "its sizes depend on data, so it can have no alias or layout");
  RETURN_IF_ERROR(ApplyOptions(options, module.signature));
  return module;
}

absl::StatusOr<std::vector<Module>> ImportModel(const ModelDef& model,
                                                const ImportOptions& options) {
  WaitingNodes waiting;
  absl::StatusOr<std::vector<Module>> modules =
      ImportWhole(model, options, waiting);
  if (waiting.empty()) return modules;
  return ImportEntryPoints(options,
                           [&](const SizeRanges& ranges, SizeSpace& space) {
                             return ImportStaged(model, ranges, space, options);
                           });
}

// The type and shape of a result, as if a model declared them.
ValueInfo DeclarationOf(const Module& module, size_t result) {
  const SymbolicPort& port = module.signature.results[result];
  // The first case has the plainest formulas.
  const Module& usual =
      module.special_cases.empty() ? module : module.special_cases[0];
  ValueInfo info{port.name, port.shape.type, std::vector<Dimension>()};
  for (int d = 0; d < port.shape.rank(); ++d) {
    Dimension& dimension = info.dims->emplace_back();
    const std::optional<int64_t> size = port.shape.dims[d].known();
    if (size.value_or(-1) >= 0) dimension.size = size;
    if (size) continue;
    const std::string formula =
        usual.signature.results[result].shape.dims[d].ToString();
    if (!NamesInSymbol(formula).empty()) dimension.symbol = formula;
  }
  return info;
}

// What the model does not declare of the values that a cut starts at, the nodes
// before them tell.
absl::Status DeclareCutInputs(const ModelSource& source, const GraphCut& cut,
                              const ImportOptions& options, GraphDef& graph) {
  std::vector<ValueInfo*> undeclared;
  GraphCut before;
  for (ValueInfo& input : graph.inputs) {
    const bool has_rank =
        input.dims || options.input_shapes.contains(input.name);
    if ((input.type && has_rank) ||
        std::ranges::count(cut.inputs, input.name) == 0)
      continue;
    undeclared.push_back(&input);
    before.outputs.push_back(input.name);
  }
  if (undeclared.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const ModelDef start,
                   ReadModel(source, before, options.limits));
  ASSIGN_OR_RETURN(
      const std::vector<Module> modules,
      ImportModel(start, {.limits = options.limits}),
      Annotate(
          _, absl::StrCat("the model does not declare the type and shape of ",
                          absl::StrJoin(before.outputs, ", "),
                          " in its value_info, and they cannot be inferred")));
  for (size_t i = 0; i < undeclared.size(); ++i)
    *undeclared[i] = DeclarationOf(modules[0], i);
  return absl::OkStatus();
}

void AddLabels(const GraphDef& graph, Module& module) {
  for (SymbolicPort& port : module.signature.results)
    port.labels = graph.outputs[port.number].labels;
  for (Module& special : module.special_cases) AddLabels(graph, special);
}

}  // namespace
}  // namespace onnx_import

absl::StatusOr<std::vector<Module>> ImportOnnx(
    const ModelSource& source, const ImportOptions& options,
    const GraphCut& cut, std::map<std::string, std::string>* metadata) try {
  ASSIGN_OR_RETURN(onnx_import::ModelDef model,
                   onnx_import::ReadModel(source, cut, options.limits));
  RETURN_IF_ERROR(
      Annotate(onnx_import::DeclareCutInputs(source, cut, options, model.graph),
               source.name()));
  absl::StatusOr<std::vector<Module>> modules =
      onnx_import::ImportModel(model, options);
  RETURN_IF_ERROR(Annotate(modules.status(), source.name()));
  for (Module& module : *modules) onnx_import::AddLabels(model.graph, module);
  if (modules->size() == 1)
    modules->front().signature.name = source.entry_name();
  if (metadata != nullptr) metadata->merge(model.metadata);
  return modules;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory while importing " +
                                      source.name());
}

}  // namespace thunkrt
