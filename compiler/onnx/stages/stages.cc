#include "compiler/onnx/stages/stages.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "compiler/onnx/stages/scope.h"
#include "program/bind.h"

namespace thunkrt::onnx_import {
namespace {

std::string Describe(const ValueInfo& array) {
  return absl::StrCat(
      array.is_sequence ? "a sequence of " : "",
      array.type ? ElementTypeName(*array.type) : "nothing",
      array.dims ? absl::StrCat(" of rank ", array.dims->size()) : "");
}

// What follows a stage is compiled for one rank of each result: that of its
// likeliest case.
void DropCasesOfOtherRanks(Module& stage) {
  std::vector<Module> cases = std::move(stage.special_cases);
  cases.push_back(std::move(stage));
  const std::vector<SymbolicPort> first = cases.front().signature.results;
  std::erase_if(cases, [&](const Module& one) {
    return !std::ranges::equal(first, one.signature.results,
                               [](const auto& a, const auto& b) {
                                 return a.shape.rank() == b.shape.rank();
                               });
  });
  stage = std::move(cases.back());
  cases.pop_back();
  stage.special_cases = std::move(cases);
}

// One dimension of a port, as each case has it.
std::vector<std::string> InEveryCase(const Module& stage, bool of_result,
                                     size_t port, size_t d) {
  std::vector<std::string> texts;
  const auto add = [&](const Module& one) {
    const SymbolicSignature& all = one.signature;
    texts.push_back((of_result ? all.results : all.parameters)[port]
                        .shape.dims[d]
                        .ToString());
  };
  add(stage);
  std::ranges::for_each(stage.special_cases, add);
  return texts;
}

}  // namespace

Staging::Staging(const ModelDef& model, const Limits& limits,
                 StageImporter import, Module& entry)
    : model_(model), limits_(limits), import_(import), entry_(entry) {
  for (const SymbolicPort& port : entry.signature.parameters)
    uses_[port.name] = 1;
  for (const ValueInfo& output : model.graph.outputs) uses_[output.name] = 1;
}

std::string Staging::NewName(const std::string& hint) {
  std::string name = hint;
  while (uses_[name]++ > 0) name = absl::StrCat(hint, "#", uses_[hint]++);
  return name;
}

std::vector<Dimension> Staging::Unrelated(std::vector<Dimension> dims,
                                          const std::string& hint) {
  for (size_t d = 0; d < dims.size(); ++d) {
    if (!dims[d].size) dims[d].symbol = NewName(absl::StrCat(hint, ".", d));
  }
  return dims;
}

absl::StatusOr<Variable> Staging::Either(const Variable& a, const Variable& b) {
  Variable either{NewName(a.name), a.array.type ? a.array : b.array};
  const bool both_have_arrays = a.array.type && b.array.type;
  if (a.array.is_sequence != b.array.is_sequence ||
      (both_have_arrays && (a.array.type != b.array.type ||
                            a.array.dims->size() != b.array.dims->size()))) {
    return Unimplemented("a value that may be ", Describe(a.array), " or ",
                         Describe(b.array), " is not supported");
  }
  for (size_t d = 0; both_have_arrays && d < a.array.dims->size(); ++d) {
    if ((*a.array.dims)[d] == (*b.array.dims)[d]) continue;
    (*either.array.dims)[d] = {.symbol = NewName(absl::StrCat(a.name, ".", d))};
  }
  return either;
}

absl::StatusOr<std::vector<Variable>> Staging::AddStage(
    GraphDef graph, const std::vector<Variable>& arguments,
    WaitingNodes& waiting, Script& script) {
  work_ += 1 + std::ssize(graph.nodes);
  RETURN_IF_ERROR(
      CheckLimit("max_instructions", work_, limits_.max_instructions));
  RETURN_IF_ERROR(ResolveNames(graph));
  ModelDef part = {std::move(graph), model_.opsets, model_.functions};
  ASSIGN_OR_RETURN(Module stage, import_(part, waiting));
  if (!waiting.empty()) return waiting.begin()->second;
  DropCasesOfOtherRanks(stage);
  stage.signature.name = absl::StrCat("stage ", num_stages());
  const std::vector<Variable> results = ResultsOf(stage, arguments);
  Statement& run = script.emplace_back();
  run.stage = static_cast<int32_t>(num_stages());
  for (const Variable& argument : arguments)
    run.inputs.push_back(argument.name);
  for (const Variable& result : results) run.outputs.push_back(result.name);
  entry_.stages.push_back(std::move(stage));
  return results;
}

std::vector<Variable> Staging::ResultsOf(
    const Module& stage, const std::vector<Variable>& arguments) {
  std::map<std::vector<std::string>, Dimension> known;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::vector<Dimension>& dims = *arguments[i].array.dims;
    for (size_t d = 0; d < dims.size(); ++d)
      known.emplace(InEveryCase(stage, /*of_result=*/false, i, d), dims[d]);
  }
  std::vector<Variable> results;
  for (const SymbolicPort& port : stage.signature.results) {
    Variable result{NewName(port.name), {.type = port.shape.type}};
    std::vector<Dimension>& dims = result.array.dims.emplace();
    for (int d = 0; d < port.shape.rank(); ++d) {
      const auto texts =
          InEveryCase(stage, /*of_result=*/true, results.size(), d);
      const std::optional<int64_t> size = port.shape.dims[d].known();
      if (size && std::ranges::count(texts, texts[0]) == texts.size()) {
        dims.push_back({size});
        continue;
      }
      const auto [entry, is_new] = known.try_emplace(texts);
      if (is_new)
        entry->second.symbol = NewName(absl::StrCat(port.name, ".", d));
      dims.push_back(entry->second);
    }
    results.push_back(std::move(result));
  }
  return results;
}

absl::Status ImportStages(const ModelDef& model,
                          const std::vector<NamedTensor>& weights,
                          const Limits& limits, StageImporter import,
                          Module& entry) {
  Staging staging(model, limits, import, entry);
  Scope::Variables inputs;
  absl::flat_hash_map<Size, std::string> symbols;
  for (const SymbolicPort& port : entry.signature.parameters) {
    Variable& input =
        inputs[port.name] = {port.name, {.type = port.shape.type}};
    input.array.dims.emplace();
    for (const Size size : port.shape.dims) {
      if (!size.is_fixed() && !symbols.contains(size))
        symbols[size] = staging.NewName(size.ToString());
      input.array.dims->push_back({size.known(), symbols[size]});
    }
  }
  ASSIGN_OR_RETURN(const std::vector<Variable> outputs,
                   Scope(staging, model.graph, std::move(inputs), weights)
                       .Run(entry.script));

  Statement& deliver = entry.script.emplace_back();
  deliver.kind = Statement::Kind::kMove;
  for (int32_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = model.graph.outputs[i].name;
    const ValueInfo& array = outputs[i].array;
    if (array.is_sequence)
      return Unimplemented("the output ", name, " cannot be a sequence");
    SymbolicShape shape(*array.type);
    for (const Dimension& dimension : *array.dims)
      shape.dims.push_back(dimension.size.value_or(kFreeDimension));
    entry.signature.results.push_back({name, i, shape});
    deliver.inputs.push_back(outputs[i].name);
    deliver.outputs.push_back(name);
  }
  return absl::OkStatus();
}

}  // namespace thunkrt::onnx_import
