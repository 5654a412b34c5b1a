#include "compiler/lowering/lower.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "compiler/lowering/assign_buffers.h"
#include "compiler/lowering/draft.h"
#include "compiler/lowering/emitter.h"
#include "compiler/lowering/thunk_order.h"
#include "compiler/lowering/views.h"
#include "compiler/passes/passes.h"

namespace thunkrt {
namespace {

SymbolicOperand HostOperand(int32_t buffer, const SymbolicPort& port) {
  return {buffer, 0, port.shape, StridesOf(port.host_layout, port.shape.dims)};
}

void CollectNames(const Graph& graph,
                  absl::flat_hash_set<std::string_view>& names) {
  for (const Node& node : graph.nodes()) {
    names.insert(node.origin.name);
    for (const GraphPtr& nested : node.graphs()) CollectNames(*nested, names);
  }
}

// The nodes in `graph`, with those of a nested graph counted at each use, as
// the passes and the emitter will see them. Stops counting past `limit`.
int64_t CountNodes(const Graph& graph, int64_t limit) {
  auto count = static_cast<int64_t>(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    for (const GraphPtr& nested : node.graphs()) {
      if (nested != nullptr && count <= limit)
        count += CountNodes(*nested, limit - count);
    }
  }
  return count;
}

// The graph after the passes, unless they do away with a value to be kept.
absl::StatusOr<GraphPtr> Optimized(const GraphPtr& graph,
                                   const LowerOptions& options) {
  ASSIGN_OR_RETURN(GraphPtr optimized, options.optimize
                                           ? RunPasses(graph, options.limits)
                                           : RunEssentialPasses(graph));
  if (options.keep.empty()) return optimized;
  absl::flat_hash_set<std::string_view> names;
  CollectNames(*optimized, names);
  const bool keeps_all = std::ranges::all_of(
      options.keep,
      [&](const std::string& name) { return names.contains(name); });
  return keeps_all ? optimized : graph;
}

// Counts thunks, and drops the named values that no longer are in a buffer of
// their thunk's, which may not exist any more.
int64_t Tidy(SequenceDef& sequence) {
  int64_t count = 0;
  for (ThunkDef& thunk : sequence) {
    for (SequenceDef* nested : thunk.sequences()) count += Tidy(*nested);
    ++count;
    if (thunk.info.values.empty()) continue;
    absl::flat_hash_set<int32_t> written;
    for (const Access& access : AccessesOf(thunk)) {
      if (access.writes) written.insert(access.slice.allocation);
    }
    std::erase_if(thunk.info.values, [&](const SymbolicNamedValue& value) {
      return !written.contains(value.operand.allocation);
    });
  }
  return count;
}

void SetDeviceLayouts(const Emission& emission,
                      const std::vector<SymbolicOperand>& operands,
                      const absl::flat_hash_set<int32_t>& aliased,
                      std::vector<SymbolicPort>& ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    ports[i].device_layout = ports[i].host_layout;
    SymbolicOperand operand = operands[i];
    const auto strides = emission.device_strides.find(operand.allocation);
    if (strides == emission.device_strides.end() ||
        aliased.contains(operand.allocation))
      continue;
    const Layout host = LayoutOf(operand);
    operand.strides = strides->second;
    if (Layout device = LayoutOf(operand); device != host)
      ports[i].device_layout = std::move(device);
  }
}

absl::StatusOr<EntryDef> LowerModule(Module module, const LowerOptions& options,
                                     ConstantPool& constants) {
  if (module.graph == nullptr) {
    EntryDef entry{.signature = std::move(module.signature),
                   .sizes = module.sizes,
                   .script = std::move(module.script)};
    if (entry.sizes != nullptr) entry.sizes->Seal();
    for (Module& stage : module.stages) {
      ASSIGN_OR_RETURN(entry.stages.emplace_back(),
                       LowerModule(std::move(stage), options, constants));
    }
    return entry;
  }
  const int64_t max_instructions = options.limits.max_instructions;
  RETURN_IF_ERROR(Annotate(
      CheckLimit("max_instructions",
                 CountNodes(*module.graph, max_instructions), max_instructions),
      "the number of instructions"));
  ASSIGN_OR_RETURN(const GraphPtr graph, Optimized(module.graph, options));
  module.graph.reset();
  EntryDef entry{.signature = std::move(module.signature),
                 .sizes = module.sizes};
  SymbolicSignature& signature = entry.signature;
  Emission emission{.options = options};

  std::vector<SymbolicOperand> results;
  for (const SymbolicPort& port : signature.results) {
    const auto index = static_cast<int32_t>(results.size());
    results.push_back(
        HostOperand(emission.buffers.Add({Allocation::Kind::kResult, index,
                                          port.shape.num_bytes()}),
                    port));
  }
  std::vector<int32_t> buffer_of(signature.parameters.size(), -1);
  absl::flat_hash_set<int32_t> aliased;
  for (const Alias& alias : signature.aliases) {
    buffer_of[alias.parameter] = results[alias.result].allocation;
    aliased.insert(buffer_of[alias.parameter]);
    const Size bytes = signature.parameters[alias.parameter].shape.num_bytes();
    if (bytes != signature.results[alias.result].shape.num_bytes())
      emission.growable[buffer_of[alias.parameter]] = bytes;
  }
  std::vector<SymbolicOperand> parameters;
  for (const SymbolicPort& port : signature.parameters) {
    const auto index = static_cast<int32_t>(parameters.size());
    if (buffer_of[index] < 0) {
      buffer_of[index] = emission.buffers.Add(
          {Allocation::Kind::kParameter, index, port.shape.num_bytes()});
    }
    parameters.push_back(HostOperand(buffer_of[index], port));
  }

  emission.entry_graph = graph.get();
  entry.thunks =
      Emitter::Emit(emission, *graph, parameters, results, /*loop=*/nullptr);
  RETURN_IF_ERROR(Annotate(
      CheckLimit("max_thunks", Tidy(entry.thunks), options.limits.max_thunks),
      "the number of thunks"));
  FinishDrafts(entry.thunks, /*use_eltwise=*/!options.optimize);
  SetDeviceLayouts(emission, parameters, aliased, signature.parameters);
  SetDeviceLayouts(emission, results, aliased, signature.results);
  RETURN_IF_ERROR(AssignBuffers(emission.buffers, /*reuse=*/options.optimize,
                                options.limits, constants, entry));
  if (entry.sizes != nullptr) entry.sizes->Seal();
  for (Module& special : module.special_cases) {
    special.signature.name = signature.name;
    ASSIGN_OR_RETURN(entry.special_cases.emplace_back(),
                     LowerModule(std::move(special), options, constants));
  }
  return entry;
}

}  // namespace

absl::StatusOr<ProgramDef> Lower(std::vector<Module> modules,
                                 const LowerOptions& options) {
  ProgramDef program;
  ConstantPool constants;
  for (Module& module : modules) {
    program.timing_only |= module.timing_only;
    ASSIGN_OR_RETURN(EntryDef entry,
                     LowerModule(std::move(module), options, constants));
    program.entries.push_back(std::move(entry));
  }
  program.constants = std::move(constants).Take();
  return program;
}

}  // namespace thunkrt
