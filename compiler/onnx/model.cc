#include "compiler/onnx/model.h"

#include <queue>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"

namespace thunkrt::onnx_import {
namespace {

constexpr int kNoNode = -1;

std::vector<std::string_view> NamesUsedBy(const NodeDef& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const GraphDef* graph : node.graphs()) {
    names.insert(names.end(), graph->captures.begin(), graph->captures.end());
  }
  std::erase(names, "");
  return names;
}

// The node that gives each of the graph's own names.
absl::StatusOr<absl::flat_hash_map<std::string, int>> FindProducers(
    const GraphDef& graph) {
  absl::flat_hash_map<std::string, int> producers;
  for (const ValueInfo& input : graph.inputs) {
    if (!producers.emplace(input.name, kNoNode).second) {
      return InvalidArgument("two inputs are called ", input.name);
    }
  }
  for (const NamedTensor& weight : graph.initializers) {
    producers[weight.name] = kNoNode;
  }
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) {
        return InvalidArgument("two values are called ", name);
      }
    }
  }
  return producers;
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

absl::Status ResolveNames(GraphDef& graph) {
  ASSIGN_OR_RETURN(const auto producers, FindProducers(graph));
  std::set<std::string> captures;
  std::vector<std::vector<int>> users(graph.nodes.size());
  std::vector<int> waits(graph.nodes.size(), 0);
  // Taking the first node that is ready leaves a sorted graph as it is.
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (std::string_view name : NamesUsedBy(graph.nodes[i])) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) {
        captures.emplace(name);
      } else if (producer->second != kNoNode) {
        users[producer->second].push_back(i);
        ++waits[i];
      }
    }
    if (waits[i] == 0) ready.push(i);
  }
  for (const ValueInfo& output : graph.outputs) {
    if (!producers.contains(output.name)) captures.insert(output.name);
  }

  std::vector<NodeDef> sorted;
  while (!ready.empty()) {
    const int next = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[next]));
    for (int user : users[next]) {
      if (--waits[user] == 0) ready.push(user);
    }
  }
  if (sorted.size() != graph.nodes.size()) {
    return InvalidArgument("the nodes of a graph form a cycle");
  }
  graph.nodes = std::move(sorted);
  graph.captures.assign(captures.begin(), captures.end());
  return absl::OkStatus();
}

}  // namespace thunkrt::onnx_import
