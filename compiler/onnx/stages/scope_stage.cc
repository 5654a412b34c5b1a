// The next stage of a scope.

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/status.h"
#include "compiler/onnx/stages/scope.h"

namespace thunkrt::onnx_import {

std::vector<Scope::Items::iterator> Scope::ReadyItems() {
  std::vector<Items::iterator> ready;
  Names coming;
  std::vector<std::string> awaited;
  for (auto item = items_.begin(); item != items_.end(); ++item) {
    const NodeDef& node = item->node;
    if (item->is_repeated || item->is_statement || !IsAvailable(node, coming))
      continue;
    if (!item->wait.ok()) {
      if (node.graphs().empty())
        awaited.insert(awaited.end(), node.inputs.begin(), node.inputs.end());
      continue;
    }
    ready.push_back(item);
    coming.insert(node.outputs.begin(), node.outputs.end());
  }
  // A shape is put together in the stage that uses it, which then knows its
  // constant parts. That leaves work for this stage, or it would not have had
  // to wait.
  Names left(awaited.begin(), awaited.end());
  Names used;
  std::vector<Items::iterator> kept;
  for (const auto item : std::views::reverse(ready)) {
    const NodeDef& node = item->node;
    const bool is_left = (node.op == "Concat" || node.op == "Unsqueeze") &&
                         left.contains(node.outputs[0]) &&
                         !used.contains(node.outputs[0]) &&
                         !IsAvailable(node, {});
    std::set<const Item*> repeated;
    FindSources(node.NamesUsed(), repeated, is_left ? left : used);
    if (!is_left) kept.push_back(item);
  }
  std::ranges::reverse(kept);
  return kept;
}

// Its outputs are the values that anything else still needs.
GraphDef Scope::StageGraph(const std::vector<Items::iterator>& ready) const {
  std::set<const Item*> members;
  std::vector<std::string> used, needed = outputs_;
  for (const auto item : ready) members.insert(&*item);
  for (const Item& item : items_) {
    if (item.is_repeated) continue;
    std::ranges::move(
        item.node.NamesUsed(),
        std::back_inserter(members.contains(&item) ? used : needed));
  }
  Names sources, live;
  std::set<const Item*> repeated_later;
  FindSources(needed, repeated_later, live);
  FindSources(used, members, sources);

  GraphDef graph;
  for (const std::string& name : sources) {
    if (constants_.contains(name)) {
      graph.initializers.push_back({name, constants_.at(name)});
    } else if (variables_.contains(name)) {
      graph.inputs.push_back(variables_.at(name).array);
      graph.inputs.back().name = name;
    }
  }
  for (const Item& item : items_) {
    if (!members.contains(&item)) continue;
    graph.nodes.push_back(item.node);
    for (const std::string& name : item.node.outputs) {
      if (live.contains(name)) graph.outputs.push_back({name});
    }
  }
  return graph;
}

absl::StatusOr<bool> Scope::EmitStage(Script& script) {
  for (Item& item : items_) item.wait = absl::OkStatus();
  while (true) {
    const std::vector<Items::iterator> ready = ReadyItems();
    if (ready.empty()) return false;
    GraphDef graph = StageGraph(ready);
    const std::vector<std::string> outputs = graph.OutputNames();
    std::vector<Variable> arguments;
    for (const ValueInfo& input : graph.inputs)
      arguments.push_back(variables_.at(input.name));
    WaitingNodes waiting;
    const absl::StatusOr<std::vector<Variable>> results =
        outputs.empty()
            ? std::vector<Variable>()
            : staging_.AddStage(std::move(graph), arguments, waiting, script);
    for (const auto& [output, reason] : waiting) {
      if (!producers_.contains(output)) return reason;
      producers_.at(output)->is_repeated = false;
      producers_.at(output)->wait = reason;
    }
    if (!waiting.empty()) continue;
    RETURN_IF_ERROR(results.status());
    for (const auto item : ready) Finish(item, {});
    for (size_t i = 0; i < outputs.size(); ++i)
      variables_[outputs[i]] = (*results)[i];
    return true;
  }
}

}  // namespace thunkrt::onnx_import
