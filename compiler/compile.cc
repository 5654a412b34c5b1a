#include "compiler/compile.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "compiler/hlo/importer.h"
#include "compiler/ir/interruption.h"
#include "compiler/ir/state.h"
#include "compiler/lowering/lower.h"
#include "compiler/onnx/importer.h"
#include "compiler/sequence/sequence.h"
#include "compiler/stablehlo/importer.h"
#include "program/state_names.h"

namespace thunkrt {
namespace {

using Modules = std::vector<Module>;
// Imports the model at a position in the caller's list.
using Importer =
    absl::FunctionRef<absl::StatusOr<Modules>(size_t, const ImportOptions&)>;

enum class Format { kHlo, kStableHlo, kOnnx, kSequence };

Format FormatOfText(std::string_view text) {
  return MlirFormOf(text) == MlirForm::kNone ? Format::kHlo
                                             : Format::kStableHlo;
}

// A model that has lost its suffix, in a pipe or a cache, starts as its format
// prescribes.
Format FormatOf(std::string_view path, std::string_view bytes) {
  if (absl::EndsWithIgnoreCase(path, ".onnx") || bytes.starts_with('\x08')) {
    return Format::kOnnx;
  }
  if (absl::EndsWithIgnoreCase(path, ".mlir")) return Format::kStableHlo;
  return absl::EndsWithIgnoreCase(path, ".json") || bytes.starts_with('{')
             ? Format::kSequence
             : FormatOfText(bytes);
}

absl::StatusOr<Modules> ImportText(Format format, std::string_view text,
                                   const std::string& name,
                                   const ImportOptions& options) {
  if (format == Format::kStableHlo) return ImportStableHlo(text, name, options);
  ASSIGN_OR_RETURN(Module module, ImportHlo(text, name, options));
  return Modules{std::move(module)};
}

absl::Status NameEntries(const std::vector<SymbolicSignature*>& signatures,
                         const std::vector<std::string>& given) {
  if (!given.empty() && given.size() != signatures.size()) {
    return InvalidArgument(given.size(), " names are given for ",
                           signatures.size(), " entry points");
  }
  absl::flat_hash_set<std::string> taken;
  for (size_t i = 0; i < signatures.size(); ++i) {
    const std::string wanted = given.empty() ? signatures[i]->name : given[i];
    if (!given.empty() && (wanted.empty() || taken.contains(wanted))) {
      return InvalidArgument("the entry point name '", wanted,
                             "' is empty or repeated");
    }
    std::string name = wanted;
    for (int number = 2; !taken.insert(name).second; ++number) {
      name = absl::StrCat(wanted, "_", number);
    }
    signatures[i]->name = std::move(name);
  }
  return absl::OkStatus();
}

absl::Status UnusedWeight(const NamedTensor& weight, std::string_view models) {
  return InvalidArgument("the weight '", weight.name, "', ",
                         weight.tensor.shape().ToString(),
                         ", matches no parameter of ", models);
}

// Imports one of several models. Its own weights hide shared ones of their
// names.
absl::StatusOr<Modules> ImportOneOfSeveral(size_t model, Importer import,
                                           const CompileOptions& options,
                                           std::vector<bool>& shared_used) {
  ImportOptions own = options.import;
  own.weights.clear();
  if (!options.model_weights.empty())
    own.weights = options.model_weights[model];
  const size_t num_own = own.weights.size();
  absl::flat_hash_set<std::string> own_names;
  for (const NamedTensor& weight : own.weights) own_names.insert(weight.name);
  std::vector<size_t> shared;
  for (size_t i = 0; i < options.import.weights.size(); ++i) {
    if (own_names.contains(options.import.weights[i].name)) continue;
    own.weights.push_back(options.import.weights[i]);
    shared.push_back(i);
  }
  std::vector<bool> used(own.weights.size());
  own.used_weights = &used;
  ASSIGN_OR_RETURN(Modules modules, import(model, own));
  for (size_t i = 0; i < num_own; ++i) {
    if (!used[i])
      return UnusedWeight(own.weights[i], absl::StrCat("model ", model + 1));
  }
  for (size_t i = 0; i < shared.size(); ++i) {
    if (used[num_own + i]) shared_used[shared[i]] = true;
  }
  return modules;
}

absl::StatusOr<Modules> ImportAll(size_t count, Importer import,
                                  const CompileOptions& options) {
  if (count == 0) return InvalidArgument("there is no model to compile");
  if (!options.model_weights.empty() && options.model_weights.size() != count) {
    return InvalidArgument(options.model_weights.size(),
                           " lists of weights are given for ", count,
                           " models");
  }
  if (count == 1) {
    // Alone, the front end refuses a stray weight itself, with the nearest
    // name.
    ImportOptions all = options.import;
    for (const std::vector<NamedTensor>& weights : options.model_weights) {
      all.weights.insert(all.weights.end(), weights.begin(), weights.end());
    }
    return import(0, all);
  }
  Modules all;
  std::vector<bool> used(options.import.weights.size());
  for (size_t model = 0; model < count; ++model) {
    ASSIGN_OR_RETURN(const Modules modules,
                     ImportOneOfSeveral(model, import, options, used));
    all.insert(all.end(), modules.begin(), modules.end());
  }
  if (const auto unused = std::ranges::find(used, false);
      unused != used.end()) {
    return UnusedWeight(options.import.weights[unused - used.begin()],
                        "any model");
  }
  return all;
}

absl::StatusOr<ProgramDef> ImportAndLower(size_t count, Importer import,
                                          const CompileOptions& options) {
  if (!options.model_shapes.empty() && options.model_shapes.size() != count) {
    return InvalidArgument(options.model_shapes.size(),
                           " sets of shapes are given for ", count, " models");
  }
  const auto with_shapes = [&](size_t model, ImportOptions own) {
    if (!options.model_shapes.empty())
      own.input_shapes = options.model_shapes[model];
    return import(model, own);
  };
  ASSIGN_OR_RETURN(Modules modules, ImportAll(count, with_shapes, options));
  std::vector<SymbolicSignature*> signatures;
  for (Module& module : modules) signatures.push_back(&module.signature);
  if (options.import.state) {
    if (std::ranges::all_of(signatures, [](const auto* one) {
          return FindState(*one).empty();
        }))
      return InvalidArgument("the model has no state: ", kNoState);
    std::ranges::for_each(modules, KeepStateInPlace);
  }
  RETURN_IF_ERROR(NameEntries(signatures, options.entry_names));
  return Lower(std::move(modules), {.optimize = options.optimize,
                                    .keep = options.keep,
                                    .limits = options.import.limits});
}

absl::StatusOr<ProgramDef> Compile(size_t count, Importer import,
                                   const CompileOptions& options) {
  absl::StatusOr<ProgramDef> program;
  RETURN_IF_ERROR(RunInterruptibly(options.should_stop, [&] {
    program = ImportAndLower(count, import, options);
    return program.status();
  }));
  return program;
}

absl::Status CheckOptionsHaveAUse(const std::vector<Format>& formats,
                                  const CompileOptions& options) {
  if (!options.cut.empty() && formats != std::vector{Format::kOnnx})
    return InvalidArgument(
        "inputs and outputs can be chosen only for one ONNX model");
  if ((options.import.dims.empty() && options.import.input_shapes.empty()) ||
      std::ranges::any_of(formats, [](Format format) {
        return format == Format::kOnnx || format == Format::kStableHlo;
      })) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "dimensions and shapes can be given only for an ONNX model or StableHLO");
}

void SetDenormals(EntryDef& entry, Denormals denormals) {
  entry.signature.denormals = denormals;
  for (auto* parts : {&entry.special_cases, &entry.stages}) {
    for (EntryDef& part : *parts) SetDenormals(part, denormals);
  }
}

absl::StatusOr<ProgramDef> CompileSequence(std::string_view text,
                                           const std::string& path,
                                           const CompileOptions& options) {
  const ImportOptions& import = options.import;
  const bool has_weights =
      !import.weights.empty() ||
      !std::ranges::all_of(options.model_weights,
                           [](const auto& own) { return own.empty(); });
  if (has_weights || !import.layouts.empty() || !import.aliases.empty() ||
      import.state) {
    return InvalidArgument(
        path, ": a JSON sequence has its own weights, layouts and aliases");
  }
  ASSIGN_OR_RETURN(ProgramDef program,
                   ParseSequence(text, path, import.limits));
  std::vector<SymbolicSignature*> signatures;
  for (EntryDef& entry : program.entries) {
    if (import.denormals) SetDenormals(entry, *import.denormals);
    signatures.push_back(&entry.signature);
  }
  RETURN_IF_ERROR(NameEntries(signatures, options.entry_names));
  return program;
}

}  // namespace

absl::StatusOr<ProgramDef> CompileSources(std::vector<ModelSource> sources,
                                          const CompileOptions& options) {
  std::vector<FileBytes> files;
  std::vector<Format> formats;
  for (ModelSource& source : sources) {
    // The ONNX importer holds a file only while it parses it.
    const bool is_onnx =
        source.is_onnx || FormatOf(source.path, "") == Format::kOnnx;
    if (!is_onnx && !source.bytes) {
      ASSIGN_OR_RETURN(files.emplace_back(),
                       ReadFile(source.path, options.import.limits));
      source.bytes = files.back().view();
    }
    formats.push_back(is_onnx ? Format::kOnnx
                              : FormatOf(source.path, *source.bytes));
  }
  RETURN_IF_ERROR(CheckOptionsHaveAUse(formats, options));
  if (formats == std::vector{Format::kSequence}) {
    return CompileSequence(*sources[0].bytes, sources[0].name(), options);
  }
  std::map<std::string, std::string> metadata;
  const auto import = [&](size_t i,
                          const ImportOptions& own) -> absl::StatusOr<Modules> {
    const ModelSource& source = sources[i];
    if (formats[i] == Format::kOnnx)
      return ImportOnnx(source, own, options.cut, &metadata);
    if (formats[i] == Format::kSequence) {
      return InvalidArgument(source.name(),
                             ": a JSON sequence is compiled alone");
    }
    ASSIGN_OR_RETURN(Modules modules,
                     ImportText(formats[i], *source.bytes, source.name(), own));
    if (modules.size() == 1) modules[0].signature.name = source.entry_name();
    return modules;
  };
  ASSIGN_OR_RETURN(ProgramDef program,
                   Compile(sources.size(), import, options));
  program.metadata = std::move(metadata);
  return program;
}

absl::StatusOr<ProgramDef> CompileFiles(absl::Span<const std::string> paths,
                                        const CompileOptions& options) {
  std::vector<ModelSource> sources;
  for (const std::string& path : paths) sources.push_back({path});
  return CompileSources(std::move(sources), options);
}

absl::StatusOr<ProgramDef> CompileHlo(absl::Span<const std::string_view> texts,
                                      const CompileOptions& options) {
  std::vector<Format> formats;
  for (const std::string_view text : texts)
    formats.push_back(FormatOfText(text));
  RETURN_IF_ERROR(CheckOptionsHaveAUse(formats, options));
  const auto import = [&](size_t i,
                          const ImportOptions& own) -> absl::StatusOr<Modules> {
    const std::string name =
        texts.size() == 1 ? "<hlo>" : absl::StrCat("<hlo ", i + 1, ">");
    return ImportText(formats[i], texts[i], name, own);
  };
  return Compile(texts.size(), import, options);
}

}  // namespace thunkrt
