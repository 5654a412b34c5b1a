#include "compiler/onnx/graph_importer.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/onnx/call.h"
#include "compiler/onnx/operators/quantized.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

bool HasDefinition(const std::string& op, int64_t opset) {
  // The standard spells these with sequences and random numbers.
  return op != "SequenceMap" && op != "Bernoulli" &&
         IsStandardFunction(op, opset);
}

std::set<std::string> FindUnsupported(const EntryPoint& entry,
                                      bool in_branches) {
  std::set<std::string> found;
  absl::flat_hash_set<const GraphDef*> seen = entry.dead_branches;
  std::vector<std::pair<const GraphDef*, int64_t>> pending = {
      {&entry.model.graph, entry.model.opset}};
  while (!pending.empty()) {
    const auto [graph, opset] = pending.back();
    pending.pop_back();
    if (!seen.insert(graph).second) continue;
    found.insert(graph->unsupported.begin(), graph->unsupported.end());
    for (const NodeDef& node : graph->nodes) {
      const auto function = entry.model.functions.find(node.op);
      if (function != entry.model.functions.end()) {
        pending.emplace_back(&function->second.body, function->second.opset);
      } else if (!FindOperator(node.op) && !HasDefinition(node.op, opset)) {
        found.insert(node.op);
      }
      if (node.op == "If" && !in_branches) continue;
      for (const GraphDef* inner : node.graphs())
        pending.emplace_back(inner, opset);
    }
  }
  return found;
}

// Lists what is unsupported, with `met` among it unless that is empty.
absl::Status Refusal(const EntryPoint& entry, const std::string& met = "") {
  std::set<std::string> found = FindUnsupported(entry, /*in_branches=*/true);
  if (!met.empty()) found.insert(met);
  return Unimplemented("the model uses what is not supported: ",
                       absl::StrJoin(found, ", "));
}

// Counts the nodes that inlining functions is sure to make, without making
// them. Subgraphs, which may be dead, and calls nested too deeply are left to
// the import.
class InlinedSize {
 public:
  explicit InlinedSize(const ModelDef& model) : model_(model) {}

  int64_t Of(const GraphDef& graph, int64_t max_depth) {
    // A function that calls itself finds this zero.
    const auto [known, is_new] = sizes_.emplace(&graph, 0);
    if (!is_new || max_depth < 0) return known->second;
    int64_t size = std::ssize(graph.nodes);
    for (const NodeDef& node : graph.nodes) {
      const auto function = model_.functions.find(node.op);
      if (function == model_.functions.end()) continue;
      size =
          std::min(size + Of(function->second.body, max_depth - 1), kMaxBytes);
    }
    return sizes_[&graph] = size;
  }

 private:
  const ModelDef& model_;
  absl::flat_hash_map<const GraphDef*, int64_t> sizes_;
};

// `node`, with the attributes of the enclosing call in place of references.
NodeDef Resolved(NodeDef node, const Attributes& outer) {
  Attributes resolved;
  for (auto& [name, value] : node.attributes) {
    const auto* reference = std::get_if<AttributeReference>(&value);
    if (reference == nullptr) {
      resolved[name] = std::move(value);
    } else if (outer.contains(reference->name)) {
      resolved[name] = outer.at(reference->name);
    }
  }
  node.attributes = std::move(resolved);
  return node;
}

std::string Describe(const NodeDef& node) {
  if (!node.name.empty()) return absl::StrCat(node.op, " node ", node.name);
  if (node.outputs.empty()) return node.op;
  return absl::StrCat(node.op, " node that gives ", node.outputs[0]);
}

}  // namespace

absl::Status CheckSupport(const EntryPoint& entry) {
  return FindUnsupported(entry, /*in_branches=*/false).empty()
             ? absl::OkStatus()
             : Refusal(entry);
}

GraphImporter::GraphImporter(EntryPoint& entry, Emitter& emitter, int64_t opset,
                             const Attributes& attributes, int64_t depth)
    : entry_(entry),
      emitter_(emitter),
      opset_(opset),
      attributes_(attributes),
      depth_(depth) {}

Arrays GraphImporter::Import(EntryPoint& entry, Emitter& emitter,
                             const Arrays& arguments) {
  const Limits& limits = emitter.limits();
  emitter.Fail(CheckLimit(
      "max_instructions",
      InlinedSize(entry.model).Of(entry.model.graph, limits.max_nesting),
      limits.max_instructions));
  const Attributes none;
  return GraphImporter(entry, emitter, entry.model.opset, none, 0)
      .Run(entry.model.graph, {arguments.begin(), arguments.end()});
}

Arrays GraphImporter::Captures(const GraphDef& graph) const {
  Arrays captures;
  for (const std::string& name : graph.captures) captures.push_back(Get(name));
  return captures;
}

Arrays GraphImporter::ImportSubgraph(const GraphDef& graph, Emitter& emitter,
                                     const Arrays& arguments,
                                     const Arrays& captures) const {
  GraphImporter inner(entry_, emitter, opset_, attributes_, depth_ + 1);
  for (size_t i = 0; i < captures.size(); ++i) {
    inner.values_[graph.captures[i]] = captures[i];
  }
  return inner.Run(graph, {arguments.begin(), arguments.end()});
}

std::optional<int64_t> GraphImporter::DeclaredSize(const std::string& name,
                                                   int axis) const {
  for (const ValueInfo& output : entry_.model.graph.outputs) {
    if (output.name != name || !output.dims || axis >= output.dims->size()) {
      continue;
    }
    const Dimension& dimension = (*output.dims)[axis];
    std::set<std::string> missing;
    return dimension.size
               ? dimension.size
               : EvaluateDimension(dimension.symbol, entry_.sizes, missing);
  }
  return std::nullopt;
}

Arrays GraphImporter::Run(const GraphDef& graph,
                          const std::vector<OptionalArray>& arguments) {
  emitter_.CountInstruction();
  emitter_.Fail(
      CheckLimit("max_nesting", depth_, emitter_.limits().max_nesting));
  if (!graph.unsupported.empty()) emitter_.Fail(Refusal(entry_));
  if (arguments.size() > graph.inputs.size()) {
    emitter_.Fail(InvalidArgument("a graph of ", graph.inputs.size(),
                                  " inputs is given ", arguments.size()));
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    values_[graph.inputs[i].name] =
        i < arguments.size() ? arguments[i] : std::nullopt;
  }
  const Origin outer = emitter_.builder().origin();
  for (const NamedTensor& weight : graph.initializers) {
    emitter_.builder().set_origin({weight.name});
    values_[weight.name] = emitter_.Constant(weight.tensor);
  }
  for (const NodeDef& node : graph.nodes) {
    if (!emitter_.ok()) break;
    // The nodes of a function keep the origin of its call.
    emitter_.builder().set_origin(
        depth_ > 0 && node.name.empty()
            ? outer
            : Origin{node.outputs.empty() ? "" : node.outputs[0],
                     Describe(node)});
    ImportNode(Resolved(node, attributes_));
  }
  if (!emitter_.ok()) return {};
  emitter_.builder().set_origin(outer);
  Arrays results;
  for (const ValueInfo& output : graph.outputs)
    results.push_back(Get(output.name));
  return results;
}

OptionalArray GraphImporter::Find(const std::string& name) const {
  if (name.empty()) return std::nullopt;
  const auto found = values_.find(name);
  if (found != values_.end()) return found->second;
  return emitter_.Fail(InvalidArgument("no value is called ", name));
}

Array GraphImporter::Get(const std::string& name) const {
  if (const OptionalArray value = Find(name)) return *value;
  return emitter_.Fail(InvalidArgument("the value \"", name, "\" is missing"));
}

void GraphImporter::ImportNode(const NodeDef& node) {
  emitter_.CountInstruction();
  std::vector<OptionalArray> inputs;
  for (const std::string& name : node.inputs) inputs.push_back(Find(name));
  const Arrays results = Lower(node, std::move(inputs));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    values_[node.outputs[i]] =
        i < results.size()
            ? results[i]
            : emitter_.Fail(Unimplemented("output ", i, " is not supported"));
  }
}

Arrays GraphImporter::Lower(const NodeDef& node,
                            std::vector<OptionalArray> inputs) {
  if (!emitter_.ok()) return {};
  const auto function = entry_.model.functions.find(node.op);
  if (function != entry_.model.functions.end()) {
    return CallFunction(function->second, node, inputs);
  }
  if (const Operator* op = FindOperator(node.op)) {
    std::optional<Quantized> source;
    if (op->only_selects && !inputs.empty() && inputs[0]) {
      source = FindQuantizedAsWhole(*inputs[0]);
    }
    if (!source) return op->lower(Call(node, std::move(inputs), *this));
    const ElementType type = inputs[0]->type();
    inputs[0] = source->integers;
    Arrays results = op->lower(Call(node, std::move(inputs), *this));
    for (Array& result : results) {
      if (result.type() != source->integers.type()) continue;  // Indices.
      result = Dequantize({result, source->scale, source->zero_point}, type);
    }
    return results;
  }
  if (!HasDefinition(node.op, opset_)) {
    emitter_.Fail(Refusal(entry_, node.op));
    return {};
  }
  std::vector<std::optional<Shape>> shapes;
  for (const OptionalArray& input : inputs) {
    shapes.push_back(input ? std::optional(input->shape()) : std::nullopt);
  }
  const absl::StatusOr<FunctionDef> standard =
      ExpandStandardFunction(node, shapes, opset_);
  emitter_.Fail(standard.status());
  return standard.ok() ? CallFunction(*standard, node, inputs) : Arrays();
}

Arrays GraphImporter::CallFunction(const FunctionDef& function,
                                   const NodeDef& node,
                                   const std::vector<OptionalArray>& inputs) {
  Attributes attributes = node.attributes;
  attributes.insert(function.defaults.begin(), function.defaults.end());
  GraphImporter inner(entry_, emitter_, function.opset, attributes, depth_ + 1);
  // A definition leaves out the optional outputs that the node does not take.
  for (size_t i = 0; i < function.body.outputs.size(); ++i) {
    if (i >= node.outputs.size() || node.outputs[i].empty()) {
      inner.values_[function.body.outputs[i].name] =
          emitter_.Constant(Scalar());
    }
  }
  return inner.Run(function.body, inputs);
}

}  // namespace thunkrt::onnx_import
