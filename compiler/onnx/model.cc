#include "compiler/onnx/model.h"

#include <algorithm>
#include <iterator>
#include <queue>
#include <set>

#include "base/status.h"

namespace thunkrt::onnx_import {
namespace {

constexpr int kNoNode = -1;

absl::Status FindProducers(GraphDef& graph) {
  const auto is_new = [&](const std::string& name, int node) {
    return name.empty() || graph.producers.emplace(name, node).second;
  };
  for (const ValueInfo& input : graph.inputs) {
    if (!is_new(input.name, kNoNode))
      return InvalidArgument("two inputs are called ", input.name);
  }
  for (const NamedTensor& weight : graph.initializers) {
    if (!is_new(weight.name, kNoNode))
      return InvalidArgument("two initializers are called ", weight.name);
  }
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!is_new(name, i))
        return InvalidArgument("two values are called ", name);
    }
  }
  return absl::OkStatus();
}

// Keeps the nodes at `positions`, in that order.
template <typename Positions>
void KeepNodes(const Positions& positions, GraphDef& graph) {
  std::vector<NodeDef> kept;
  graph.producers.clear();
  for (int position : positions) {
    for (const std::string& name : graph.nodes[position].outputs) {
      if (!name.empty()) graph.producers[name] = static_cast<int>(kept.size());
    }
    kept.push_back(std::move(graph.nodes[position]));
  }
  graph.nodes = std::move(kept);
}

}  // namespace

std::vector<const GraphDef*> NodeDef::graphs() const {
  std::vector<const GraphDef*> graphs;
  for (const auto& [key, attribute] : attributes) {
    if (const auto* graph = std::get_if<GraphDefPtr>(&attribute)) {
      graphs.push_back(graph->get());
    }
  }
  return graphs;
}

std::vector<std::string> NodeDef::NamesUsed(bool with_branches) const {
  std::vector<std::string> names = inputs;
  if (with_branches || op != "If") {
    for (const GraphDef* graph : graphs()) {
      names.insert(names.end(), graph->captures.begin(), graph->captures.end());
    }
  }
  std::erase(names, "");
  return names;
}

std::string NodeDef::Describe() const {
  if (!stands_for.empty()) return stands_for;
  if (!name.empty()) return absl::StrCat(op, " node ", name);
  if (outputs.empty()) return op;
  return absl::StrCat(op, " node that gives ", outputs[0]);
}

std::vector<std::string> GraphDef::OutputNames() const {
  std::vector<std::string> names;
  for (const ValueInfo& output : outputs) names.push_back(output.name);
  return names;
}

std::set<int> GraphDef::FindNeeded(std::vector<std::string> names,
                                   std::set<int>& found,
                                   bool with_branches) const {
  std::set<int> needed;
  while (!names.empty()) {
    const auto producer = producers.find(names.back());
    names.pop_back();
    if (producer == producers.end() || !found.insert(producer->second).second) {
      continue;
    }
    needed.insert(producer->second);
    std::ranges::move(nodes[producer->second].NamesUsed(with_branches),
                      std::back_inserter(names));
  }
  return needed;
}

absl::Status ResolveNames(GraphDef& graph) {
  RETURN_IF_ERROR(FindProducers(graph));
  const auto producers = graph.producers;  // Of all the graph's own names.
  std::vector<std::vector<int>> users(graph.nodes.size());
  std::vector<int> waits(graph.nodes.size(), 0);
  // Taking the first node that is ready leaves a sorted graph as it is.
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].NamesUsed()) {
      const auto producer = producers.find(name);
      if (producer == producers.end() || producer->second == kNoNode) continue;
      users[producer->second].push_back(i);
      ++waits[i];
    }
    if (waits[i] == 0) ready.push(i);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (int user : users[order.back()]) {
      if (--waits[user] == 0) ready.push(user);
    }
  }
  if (order.size() != graph.nodes.size()) {
    return InvalidArgument("the nodes of a graph form a cycle");
  }
  KeepNodes(order, graph);
  std::vector<std::string> used = graph.OutputNames();
  std::set<int> found;
  KeepNodes(graph.FindNeeded(used, found, /*with_branches=*/true), graph);

  for (const NodeDef& node : graph.nodes) {
    std::ranges::move(node.NamesUsed(), std::back_inserter(used));
  }
  std::erase_if(
      used, [&](const std::string& name) { return producers.contains(name); });
  const std::set<std::string> captures(used.begin(), used.end());
  graph.captures.assign(captures.begin(), captures.end());
  return absl::OkStatus();
}

}  // namespace thunkrt::onnx_import
