// Which nodes a scope has, and the order in which it takes them.

#include "compiler/onnx/stages/scope.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "base/status.h"
#include "compiler/onnx/stages/sequences.h"

namespace thunkrt::onnx_import {
namespace {

// Two stages would not draw the same numbers. A function might draw some.
bool IsRepeatable(const NodeDef& node) {
  const std::string& op = node.op;
  const bool draws = op.starts_with("Random") || op == "Bernoulli" ||
                     op == "Multinomial" || op == "Dropout";
  return !draws && node.graphs().empty() && !IsSequenceOperator(op) &&
         (!absl::StrContains(op, '.') || op.starts_with("thunkrt."));
}

}  // namespace

Scope::Scope(Staging& staging, const GraphDef& graph, Variables inputs,
             const std::vector<NamedTensor>& weights)
    : staging_(staging), variables_(std::move(inputs)) {
  for (const auto& [name, tensor] : weights) constants_[name] = tensor;
  AddGraph(graph);
}

Scope::Scope(const Scope& outer, const GraphDef& graph,
             const std::vector<Variable>& arguments)
    : staging_(outer.staging_) {
  std::set<const Item*> repeated;
  Names sources;
  outer.FindSources(graph.captures, repeated, sources);
  for (const std::string& name : sources) {
    if (outer.constants_.contains(name)) {
      constants_[name] = outer.constants_.at(name);
    } else {
      variables_[name] = outer.variables_.at(name);
    }
  }
  for (const Item& item : outer.items_) {
    if (repeated.contains(&item)) Add(items_.end(), item.node, true);
  }
  std::vector<std::string> own;
  for (const ValueInfo& input : graph.inputs) own.push_back(input.name);
  for (const NamedTensor& weight : graph.initializers)
    own.push_back(weight.name);
  for (const auto& [name, node] : graph.producers) own.push_back(name);
  for (const std::string& name : own) {
    if (sources.contains(name) || producers_.contains(name)) {
      status_ = Unimplemented("the name ", name, " also means a value outside");
    }
  }
  for (size_t i = 0; i < arguments.size(); ++i)
    variables_[graph.inputs[i].name] = arguments[i];
  AddGraph(graph);
}

void Scope::AddGraph(const GraphDef& graph) {
  for (const auto& [name, tensor] : graph.initializers) {
    if (!variables_.contains(name)) constants_.emplace(name, tensor);
  }
  for (NodeDef node : graph.nodes) {
    if ((node.op == "Shape" || node.op == "Size") && node.inputs.size() == 1) {
      // Later stages are given the shape, without the elements.
      const std::string outline = staging_.NewName(node.inputs[0] + " outline");
      const std::string like = staging_.NewName(outline + " filled");
      Add(items_.end(), {node.name, "thunkrt.Outline", node.inputs, {outline}},
          true);
      Add(items_.end(), {node.name, "thunkrt.Filled", {outline}, {like}}, true);
      items_.back().is_repeated = true;
      node.inputs = {like};
    }
    Add(items_.end(), std::move(node), true);
  }
  for (const ValueInfo& output : graph.outputs)
    outputs_.push_back(Pinned(output.name, items_.end()));
}

void Scope::Add(Items::iterator before, NodeDef node, bool may_repeat) {
  const auto is_known = [&](const std::string& name) {
    return name.empty() || constants_.contains(name) ||
           (producers_.contains(name) && producers_.at(name)->is_repeated);
  };
  const bool is_repeated = may_repeat && IsRepeatable(node) &&
                           (node.op == "thunkrt.Filled" ||
                            std::ranges::all_of(node.inputs, is_known));
  const auto item = items_.insert(before, {std::move(node), is_repeated});
  for (const std::string& name : item->node.outputs) {
    if (!name.empty()) producers_[name] = item;
  }
  if (IsSequenceOperator(item->node.op)) MakeStatement(item);
}

std::string Scope::Pinned(const std::string& name, Items::iterator user) {
  if (!constants_.contains(name) &&
      (!producers_.contains(name) || !producers_.at(name)->is_repeated)) {
    return name;
  }
  std::string copy = staging_.NewName(name + " value");
  Add(user, {.op = "Identity", .inputs = {name}, .outputs = {copy}}, false);
  return copy;
}

void Scope::FindSources(std::vector<std::string> names,
                        std::set<const Item*>& repeated, Names& sources) const {
  while (!names.empty()) {
    const std::string name = std::move(names.back());
    names.pop_back();
    const auto producer = producers_.find(name);
    if (producer == producers_.end() || !producer->second->is_repeated) {
      if (!name.empty()) sources.insert(name);
    } else if (repeated.insert(&*producer->second).second) {
      const std::vector<std::string>& inputs = producer->second->node.inputs;
      names.insert(names.end(), inputs.begin(), inputs.end());
    }
  }
}

bool Scope::IsAvailable(const NodeDef& node, const Names& coming) const {
  std::set<const Item*> repeated;
  Names sources;
  FindSources(node.NamesUsed(), repeated, sources);
  return std::ranges::all_of(sources, [&](const std::string& name) {
    return variables_.contains(name) || constants_.contains(name) ||
           coming.contains(name);
  });
}

void Scope::MakeStatement(Items::iterator item) {
  NodeDef& node = item->node;
  item->is_statement = true;
  if (node.op == "Loop") {
    // Its first three inputs become the trip's number, the limit and whether
    // it starts.
    node.inputs.resize(std::max<size_t>(node.inputs.size(), 2));
    NodeDef start{
        node.name, "thunkrt.FirstTrip", {node.inputs[0], node.inputs[1]}};
    for (const char* role : {" trip", " limit", " goes"})
      start.outputs.push_back(staging_.NewName(node.outputs[0] + role));
    node.inputs.erase(node.inputs.begin(), node.inputs.begin() + 2);
    node.inputs.insert(node.inputs.begin(), start.outputs.begin(),
                       start.outputs.end());
    Add(item, std::move(start), false);
  }
  for (std::string& input : node.inputs) input = Pinned(input, item);
}

void Scope::Finish(Items::iterator item, const std::vector<Variable>& results) {
  const std::vector<std::string>& names = item->node.outputs;
  for (size_t i = 0; i < names.size(); ++i) {
    producers_.erase(names[i]);
    if (i < results.size() && !names[i].empty())
      variables_[names[i]] = results[i];
  }
  items_.erase(item);
}

absl::StatusOr<bool> Scope::EmitReadyStatements(Script& script) {
  const auto is_list = [&](const std::string& name) {
    return variables_.contains(name) && variables_.at(name).array.is_sequence;
  };
  bool has_emitted = false;
  for (auto next = items_.begin(); next != items_.end();) {
    const auto item = next++;
    if (!item->is_statement &&
        std::ranges::any_of(item->node.NamesUsed(), is_list))
      MakeStatement(item);
    if (!item->is_statement || !IsAvailable(item->node, {})) continue;
    const absl::StatusOr<std::vector<Variable>> results =
        EmitStatement(item->node, script);
    RETURN_IF_ERROR(Annotate(results.status(), item->node.Describe()));
    if (results->size() < item->node.outputs.size())
      return InvalidArgument(item->node.Describe(), " has too many outputs");
    Finish(item, *results);
    has_emitted = true;
  }
  return has_emitted;
}

// Nothing can be imported, though the first node has all its inputs.
absl::Status Scope::Unblock() {
  const auto first = std::ranges::find(items_, false, &Item::is_repeated);
  NodeDef& node = first->node;
  if (!IsAvailable(node, {}))
    return InvalidArgument(node.Describe(), " uses a value that nothing gives");
  if (node.op == "If" || node.op == "Loop") {
    MakeStatement(first);
    return absl::OkStatus();
  }
  // What follows from shapes alone may still be too much to fold.
  const size_t count = items_.size();
  for (std::string& input : node.inputs) {
    if (producers_.contains(input) &&
        producers_.at(input)->node.op != "Constant")
      input = Pinned(input, first);
  }
  if (items_.size() > count) return absl::OkStatus();
  return Unimplemented(first->wait.message());
}

absl::StatusOr<std::vector<Variable>> Scope::Run(Script& script) {
  RETURN_IF_ERROR(status_);
  while (!std::ranges::all_of(items_, &Item::is_repeated)) {
    ASSIGN_OR_RETURN(bool has_advanced, EmitReadyStatements(script));
    if (!has_advanced) {
      ASSIGN_OR_RETURN(has_advanced, EmitStage(script));
    }
    if (!has_advanced) RETURN_IF_ERROR(Unblock());
  }
  std::vector<Variable> results;
  for (const std::string& name : outputs_) {
    if (!variables_.contains(name))
      return InvalidArgument("no value is called ", name);
    results.push_back(variables_.at(name));
  }
  return results;
}

}  // namespace thunkrt::onnx_import
