#include "compiler/onnx/importer.h"

#include <filesystem>
#include <new>

#include "base/status.h"
#include "compiler/onnx/graph_importer.h"
#include "compiler/onnx/inputs.h"
#include "compiler/onnx/stages/stages.h"

namespace thunkrt {
namespace onnx_import {
namespace {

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

void AddLabels(const GraphDef& graph, Module& module) {
  for (SymbolicPort& port : module.signature.results)
    port.labels = graph.outputs[port.number].labels;
  for (Module& special : module.special_cases) AddLabels(graph, special);
}

}  // namespace
}  // namespace onnx_import

absl::StatusOr<std::vector<Module>> ImportOnnx(
    const std::string& path, const ImportOptions& options) try {
  ASSIGN_OR_RETURN(const onnx_import::ModelDef model,
                   onnx_import::ReadModel(path, options.limits));
  absl::StatusOr<std::vector<Module>> modules =
      onnx_import::ImportModel(model, options);
  RETURN_IF_ERROR(Annotate(modules.status(), path));
  for (Module& module : *modules) onnx_import::AddLabels(model.graph, module);
  if (modules->size() == 1)
    modules->front().signature.name = std::filesystem::path(path).stem();
  return modules;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory while importing " + path);
}

}  // namespace thunkrt
