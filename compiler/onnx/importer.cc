#include "compiler/onnx/importer.h"

#include <algorithm>
#include <filesystem>
#include <new>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/onnx/graph_importer.h"
#include "compiler/onnx/inputs.h"

namespace thunkrt {
namespace onnx_import {
namespace {

absl::StatusOr<Module> ImportEntryPoint(const ModelDef& model,
                                        const NamedSizes& sizes,
                                        const ImportOptions& options) {
  EntryPoint entry{model, sizes};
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
  Emitter emitter(options.limits);
  ASSIGN_OR_RETURN(const auto arguments,
                   BindInputs(entry, options, emitter, module.signature));
  const Arrays results = GraphImporter::Import(entry, emitter, arguments);
  ASSIGN_OR_RETURN(module.graph, emitter.Finish(results));
  for (int32_t i = 0; i < results.size(); ++i) {
    module.signature.results.push_back(
        {model.graph.outputs[i].name, i, results[i].shape()});
  }
  RETURN_IF_ERROR(ApplyOptions(options, module.signature));
  return module;
}

absl::StatusOr<std::vector<Module>> ImportEntryPoints(
    const ModelDef& model, const std::string& model_name,
    const ImportOptions& options) {
  std::vector<NamedSizes> sets(std::max<size_t>(options.dims.size(), 1));
  for (size_t i = 0; i < options.dims.size(); ++i) {
    for (const auto& [name, range] : options.dims[i]) {
      if (range.least != range.most)
        return Unimplemented("--dims: ", name, " cannot be a range");
      sets[i][name] = range.least;
    }
  }
  const bool several = sets.size() > 1;
  std::vector<Module> modules;

  for (const NamedSizes& sizes : sets) {
    const std::string name =
        several ? absl::StrJoin(sizes, ",", absl::PairFormatter("="))
                : model_name;
    if (std::ranges::count(sets, sizes) > 1) {
      return InvalidArgument("--dims ", name, " is given twice");
    }
    absl::StatusOr<Module> module = ImportEntryPoint(model, sizes, options);
    if (several) RETURN_IF_ERROR(Annotate(module.status(), "with " + name));
    ASSIGN_OR_RETURN(modules.emplace_back(), std::move(module));
    modules.back().signature.name = name;
  }
  return modules;
}

}  // namespace
}  // namespace onnx_import

absl::StatusOr<std::vector<Module>> ImportOnnx(
    const std::string& path, const ImportOptions& options) try {
  ASSIGN_OR_RETURN(const onnx_import::ModelDef model,
                   onnx_import::ReadModel(path, options.limits));
  absl::StatusOr<std::vector<Module>> modules = onnx_import::ImportEntryPoints(
      model, std::filesystem::path(path).stem().string(), options);
  RETURN_IF_ERROR(Annotate(modules.status(), path));
  return modules;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory while importing " + path);
}

}  // namespace thunkrt
