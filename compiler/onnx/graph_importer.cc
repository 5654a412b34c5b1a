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

// Adds what we lack of `node` itself to `found`.
void FindUnsupported(const ModelDef& model, const NodeDef& node, Opsets opsets,
                     std::set<std::string>& found) {
  found.insert(node.unsupported.begin(), node.unsupported.end());
  if (model.functions.contains(node.op)) return;
  if (!FindOperator(node.op) && !HasDefinition(node.op, opsets.standard)) {
    found.insert(node.op);
  } else if (node.op.starts_with("com.microsoft.")) {
    if (opsets.runtime == 1) return;
    found.insert(absl::StrCat(node.op, " of opset ", opsets.runtime));
  } else if (!IsKnownInOpset(node.op, opsets.standard)) {
    found.insert(opsets.standard == 0
                     ? node.op + " without an opset"
                     : absl::StrCat(node.op, " of opset ", opsets.standard));
  }
}

// Lists what was `found` to be needed, and all else that we lack and may be.
absl::Status Refusal(const EntryPoint& entry, std::set<std::string> found) {
  if (found.empty()) return absl::OkStatus();
  absl::flat_hash_set<const GraphDef*> seen = entry.dead_branches;
  std::vector<std::pair<const GraphDef*, Opsets>> pending = {
      {&entry.model.graph, entry.model.opsets}};
  while (!pending.empty()) {
    const auto [graph, opsets] = pending.back();
    pending.pop_back();
    if (!seen.insert(graph).second) continue;
    found.insert(graph->unsupported.begin(), graph->unsupported.end());
    for (const NodeDef& node : graph->nodes) {
      FindUnsupported(entry.model, node, opsets, found);
      const auto function = entry.model.functions.find(node.op);
      if (function != entry.model.functions.end()) {
        pending.emplace_back(&function->second.body, function->second.opsets);
      }
      for (const GraphDef* inner : node.graphs())
        pending.emplace_back(inner, opsets);
    }
  }
  const int64_t opset = entry.model.opsets.standard;
  return Unimplemented(
      "the model uses what is not supported: ", absl::StrJoin(found, ", "),
      opset > kNewestOpset
          ? absl::StrCat("; the newest opset known is ", kNewestOpset)
          : "");
}

bool Takes(const NodeDef* caller, size_t output) {
  return caller == nullptr ||
         (output < caller->outputs.size() && !caller->outputs[output].empty());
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
  const GraphDef& graph = entry.model.graph;
  std::set<std::string> found(graph.unsupported.begin(),
                              graph.unsupported.end());
  std::set<int> needed;
  graph.FindNeeded(graph.OutputNames(), /*with_branches=*/false, needed);
  for (int i : needed) {
    FindUnsupported(entry.model, graph.nodes[i], entry.model.opsets, found);
  }
  return Refusal(entry, std::move(found));
}

GraphImporter::GraphImporter(EntryPoint& entry, Emitter& emitter, Opsets opsets,
                             const Attributes& attributes, int64_t depth)
    : entry_(entry),
      emitter_(emitter),
      opsets_(opsets),
      attributes_(attributes),
      depth_(depth) {}

Arrays GraphImporter::Import(EntryPoint& entry, Emitter& emitter,
                             const std::map<std::string, Array>& arguments) {
  const Limits& limits = emitter.limits();
  emitter.Fail(CheckLimit(
      "max_instructions",
      InlinedSize(entry.model).Of(entry.model.graph, limits.max_nesting),
      limits.max_instructions));
  const Attributes none;
  GraphImporter importer(entry, emitter, entry.model.opsets, none, 0);
  importer.values_.insert(arguments.begin(), arguments.end());
  return importer.Run(entry.model.graph, {});
}

Arrays GraphImporter::Captures(const GraphDef& graph) const {
  Arrays captures;
  for (const std::string& name : graph.captures) captures.push_back(Get(name));
  return captures;
}

Arrays GraphImporter::ImportSubgraph(const GraphDef& graph, Emitter& emitter,
                                     const Arrays& arguments,
                                     const Arrays& captures) const {
  GraphImporter inner(entry_, emitter, opsets_, attributes_, depth_ + 1);
  inner.in_function_ = in_function_;
  for (size_t i = 0; i < captures.size(); ++i) {
    inner.values_[graph.captures[i]] = captures[i];
  }
  return inner.Run(graph, {arguments.begin(), arguments.end()});
}

const GraphDef* GraphImporter::KnownBranch(const NodeDef& node) const {
  if (node.op != "If" || node.inputs.empty()) return nullptr;
  const std::optional<double> known =
      emitter_.UniformValue(Get(node.inputs[0]));
  if (!known) return nullptr;
  const auto found =
      node.attributes.find(*known != 0 ? "then_branch" : "else_branch");
  if (found == node.attributes.end()) return nullptr;
  const auto* taken = std::get_if<GraphDefPtr>(&found->second);
  if (taken == nullptr) return nullptr;
  for (const GraphDef* branch : node.graphs()) {
    if (branch != taken->get()) entry_.dead_branches.insert(branch);
  }
  return taken->get();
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
                          const std::vector<OptionalArray>& arguments,
                          const NodeDef* caller) {
  emitter_.CountInstruction();
  emitter_.Fail(
      CheckLimit("max_nesting", depth_, emitter_.limits().max_nesting));
  emitter_.Fail(
      Refusal(entry_, {graph.unsupported.begin(), graph.unsupported.end()}));
  if (arguments.size() > graph.inputs.size()) {
    emitter_.Fail(InvalidArgument("a graph of ", graph.inputs.size(),
                                  " inputs is given ", arguments.size()));
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    values_.try_emplace(graph.inputs[i].name,
                        i < arguments.size() ? arguments[i] : std::nullopt);
  }
  const Origin outer = emitter_.builder().origin();
  for (const NamedTensor& weight : graph.initializers) {
    if (!emitter_.ok()) return {};
    if (values_.contains(weight.name)) continue;
    emitter_.builder().set_origin({weight.name});
    values_[weight.name] = emitter_.Constant(weight.tensor);
  }
  emitter_.builder().set_origin(outer);
  std::vector<std::string> names = graph.OutputNames();
  for (size_t i = 0; i < names.size(); ++i) {
    if (!Takes(caller, i)) names[i].clear();
  }
  ImportNeeded(graph, names);
  if (!emitter_.ok()) return {};
  emitter_.builder().set_origin(outer);
  Arrays results;
  for (size_t i = 0; i < names.size(); ++i) {
    results.push_back(Takes(caller, i) ? Get(names[i])
                                       : emitter_.Constant(Scalar()));
  }
  return results;
}

// Nodes go in their order, but what only a branch uses waits until its If is
// reached, and is left out if the branch cannot be taken.
void GraphImporter::ImportNeeded(const GraphDef& graph,
                                 const std::vector<std::string>& names) {
  const Origin outer = emitter_.builder().origin();
  std::set<int> found;
  std::set<int> pending = graph.FindNeeded(names, false, found);
  while (!pending.empty() && emitter_.ok()) {
    const int next = *pending.begin();
    const NodeDef node = Resolved(graph.nodes[next], attributes_);
    // The nodes of a function keep the origin of its call.
    emitter_.builder().set_origin(
        in_function_ && node.name.empty()
            ? outer
            : Origin{node.outputs[0], Describe(node)});
    const GraphDef* taken = KnownBranch(node);
    for (const GraphDef* inner : taken ? std::vector{taken} : node.graphs()) {
      pending.merge(graph.FindNeeded(inner->captures, false, found));
    }
    if (*pending.begin() != next) continue;
    pending.erase(next);
    ImportNode(node);
  }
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
  std::set<std::string> unsupported;
  FindUnsupported(entry_.model, node, opsets_, unsupported);
  emitter_.Fail(Refusal(entry_, std::move(unsupported)));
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
    const ElementType type = source ? inputs[0]->type() : ElementType();
    if (source) inputs[0] = source->integers;
    const Call call(node, std::move(inputs), *this);
    Arrays results = op->lower(call);
    // A hint for memory before opset 6.
    if (opset() < 6) call.Ignore({"consumed_inputs"});
    call.RefuseUnread();
    if (!source) return results;
    for (Array& result : results) {
      if (result.type() != source->integers.type()) continue;  // Indices.
      result = Dequantize({result, source->scale, source->zero_point}, type);
    }
    return results;
  }
  std::vector<std::optional<Shape>> shapes;
  for (const OptionalArray& input : inputs) {
    shapes.push_back(input ? std::optional(input->shape()) : std::nullopt);
  }
  const absl::StatusOr<FunctionDef> standard =
      ExpandStandardFunction(node, shapes, opset());
  emitter_.Fail(standard.status());
  return standard.ok() ? CallFunction(*standard, node, inputs) : Arrays();
}

Arrays GraphImporter::CallFunction(const FunctionDef& function,
                                   const NodeDef& node,
                                   const std::vector<OptionalArray>& inputs) {
  for (const auto& [name, value] : node.attributes) {
    if (function.attributes.contains(name)) continue;
    emitter_.Fail(InvalidArgument("its function has no attribute ", name));
  }
  Attributes attributes = node.attributes;
  attributes.insert(function.defaults.begin(), function.defaults.end());
  GraphImporter inner(entry_, emitter_, function.opsets, attributes,
                      depth_ + 1);
  inner.in_function_ = true;
  return inner.Run(function.body, inputs, &node);
}

}  // namespace thunkrt::onnx_import
