#include "compiler/onnx/graph_importer.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/onnx/call.h"
#include "compiler/onnx/dimensions.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/padded_operators.h"

namespace thunkrt::onnx_import {
namespace {

// Adds what we lack of `node` itself to `found`.
void FindUnsupported(const ModelDef& model, const NodeDef& node, Opsets opsets,
                     std::set<std::string>& found) {
  found.insert(node.unsupported.begin(), node.unsupported.end());
  if (model.functions.contains(node.op)) return;
  if (!FindOperator(node.op) && !IsStandardFunction(node.op, opsets.standard)) {
    found.insert(node.op);
  } else if (node.op.starts_with("com.microsoft.")) {
    if (opsets.runtime == 1) return;
    found.insert(absl::StrCat(node.op, " of opset ", opsets.runtime));
  } else if (node.op.starts_with("ai.onnx.ml.")) {
    if (opsets.ml >= 1 && opsets.ml <= kNewestMlOpset) return;
    found.insert(absl::StrCat(node.op, " of opset ", opsets.ml));
  } else if (const std::string op(WithoutPadding(node.op));
             !IsKnownInOpset(op, opsets.standard)) {
    found.insert(opsets.standard == 0
                     ? op + " without an opset"
                     : absl::StrCat(op, " of opset ", opsets.standard));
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

// Counts the nodes that inlining functions is sure to make, without making
// them. Subgraphs, which may be dead, and calls nested too deeply are left to
// the import.
int64_t InlinedSize(const ModelDef& model, const GraphDef& graph,
                    int64_t max_depth,
                    std::map<const GraphDef*, int64_t>& known) {
  // A function that calls itself finds this zero.
  if (!known.emplace(&graph, 0).second || max_depth < 0) return known[&graph];
  int64_t size = std::ssize(graph.nodes);
  for (const NodeDef& node : graph.nodes) {
    if (!model.functions.contains(node.op)) continue;
    const GraphDef& body = model.functions.at(node.op).body;
    size = std::min(size + InlinedSize(model, body, max_depth - 1, known),
                    kMaxBytes);
  }
  return known[&graph] = size;
}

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

// What an If's condition says, if that is known before the run.
std::optional<Claim> ClaimOf(Array condition) {
  const absl::StatusOr<Sizes> value =
      condition.emitter().Demand(condition.Reshape({}).As(kPred));
  if (!value.ok()) return std::nullopt;
  return Claim::FromValue(value->front());
}

}  // namespace

absl::Status CheckSupport(const EntryPoint& entry) {
  const GraphDef& graph = entry.model.graph;
  std::set<std::string> found(graph.unsupported.begin(),
                              graph.unsupported.end());
  for (const ValueInfo& output : graph.outputs) {
    if (output.is_sequence)
      found.insert(absl::StrCat("a sequence (output ", output.name, ")"));
  }
  std::set<int> needed;
  for (int i : graph.FindNeeded(graph.OutputNames(), needed)) {
    FindUnsupported(entry.model, graph.nodes[i], entry.model.opsets, found);
  }
  return Refusal(entry, std::move(found));
}

Arrays GraphImporter::Import(EntryPoint& entry, Emitter& emitter,
                             const std::map<std::string, Array>& arguments) {
  const Limits& limits = emitter.limits();
  std::map<const GraphDef*, int64_t> sizes;
  const int64_t size =
      InlinedSize(entry.model, entry.model.graph, limits.max_nesting, sizes);
  emitter.Fail(CheckLimit("max_instructions", size, limits.max_instructions));
  const Attributes none;
  GraphImporter importer(entry, emitter, entry.model.opsets, none, 0);
  importer.values_.insert(arguments.begin(), arguments.end());
  return importer.Run(entry.model.graph, {});
}

Arrays GraphImporter::Captures(const GraphDef& graph) const {
  Arrays captures;
  for (const std::string& name : graph.captures)
    captures.push_back(refused_.contains(name) ? emitter_.Integer(0)
                                               : Get(name));
  return captures;
}

Arrays GraphImporter::ImportSubgraph(const GraphDef& graph, Emitter& emitter,
                                     const Arrays& arguments,
                                     const Arrays& captures) const {
  GraphImporter inner(entry_, emitter, opsets_, attributes_, depth_ + 1);
  inner.in_function_ = in_function_;
  for (size_t i = 0; i < captures.size(); ++i) {
    const std::string& name = graph.captures[i];
    inner.values_[name] = captures[i];
    if (refused_.contains(name)) inner.refused_[name] = refused_.at(name);
  }
  return inner.Run(graph, {arguments.begin(), arguments.end()});
}

const GraphDef* GraphImporter::KnownBranch(const NodeDef& node) const {
  if (node.op != "If" || node.inputs.empty() || node.graphs().empty())
    return nullptr;
  const Array condition = Get(node.inputs[0]);
  std::optional<bool> holds;
  if (const std::optional<double> known = emitter_.UniformValue(condition)) {
    holds = *known != 0;
  } else if (entry_.splitting.contains(node.graphs()[0])) {
    if (const std::optional<Claim> claim = ClaimOf(condition))
      holds = Branch(*claim);
  }
  if (!holds) return nullptr;
  const auto found =
      node.attributes.find(*holds ? "then_branch" : "else_branch");
  if (found == node.attributes.end()) return nullptr;
  const auto* taken = std::get_if<GraphDefPtr>(&found->second);
  if (taken == nullptr) return nullptr;
  for (const GraphDef* branch : node.graphs()) {
    if (branch != taken->get()) entry_.dead_branches.insert(branch);
  }
  return taken->get();
}

bool GraphImporter::SplitAt(const NodeDef& node) const {
  if (!emitter_.ok() || !ClaimOf(Get(node.inputs[0]))) return false;
  entry_.splitting.insert(node.graphs()[0]);
  return true;
}

std::optional<int64_t> GraphImporter::DeclaredSize(const std::string& name,
                                                   int axis) const {
  for (const ValueInfo& output : entry_.model.graph.outputs) {
    if (output.name != name || !output.dims || axis >= output.dims->size()) {
      continue;
    }
    const auto& [size, symbol] = (*output.dims)[axis];
    if (size) return size;
    const std::optional<SizeRange> range = RangeOfSymbol(symbol, entry_.ranges);
    if (range && range->least == range->most) return range->least;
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
    emitter_.Invalid("a graph of ", graph.inputs.size(), " inputs is given ",
                     arguments.size());
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    values_.try_emplace(graph.inputs[i].name,
                        i < arguments.size() ? arguments[i] : std::nullopt);
  }
  const Origin outer = emitter_.builder().origin();
  for (const NamedTensor& weight : graph.initializers) {
    if (!emitter_.ok()) return {};
    if (values_.contains(weight.name)) continue;
    emitter_.set_origin({weight.name});
    values_[weight.name] = emitter_.Constant(weight.tensor);
  }
  emitter_.set_origin(outer);
  const auto is_taken = [&](size_t i) {
    return !caller || caller->WantsOutput(i);
  };
  std::vector<std::string> names = graph.OutputNames();
  for (size_t i = 0; i < names.size(); ++i) {
    if (!is_taken(i)) names[i].clear();
  }
  ImportNeeded(graph, names);
  if (!emitter_.ok()) return {};
  emitter_.set_origin(outer);
  Arrays results;
  for (size_t i = 0; i < names.size(); ++i) {
    results.push_back(is_taken(i) ? Get(names[i])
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
  std::set<int> pending = graph.FindNeeded(names, found);
  while (!pending.empty() && emitter_.ok()) {
    const int next = *pending.begin();
    const NodeDef node = Resolved(graph.nodes[next], attributes_);
    // The nodes of a function keep the origin of its call.
    emitter_.set_origin(in_function_ && node.name.empty()
                            ? outer
                            : Origin{node.outputs[0], node.Describe()});
    if (LeavesOut(node)) {
      pending.erase(next);
      continue;
    }
    const GraphDef* taken = KnownBranch(node);
    for (const GraphDef* inner : taken ? std::vector{taken} : node.graphs()) {
      pending.merge(graph.FindNeeded(inner->captures, found));
    }
    if (*pending.begin() != next) continue;
    pending.erase(next);
    ImportNode(node);
    LeavesOut(node);
  }
  if (!left_out_.empty()) emitter_.Fail(entry_.waiting.begin()->second);
}

bool GraphImporter::LeavesOut(const NodeDef& node) {
  if (depth_ == 0 && absl::IsFailedPrecondition(emitter_.status())) {
    entry_.waiting.emplace(
        *std::ranges::find_if_not(node.outputs, &std::string::empty),
        Annotate(emitter_.status(), node.Describe()));
    emitter_.builder().Recover();
  } else if (left_out_.empty() ||
             std::ranges::none_of(node.NamesUsed(),
                                  [&](const std::string& name) {
                                    return left_out_.contains(name);
                                  })) {
    return false;
  }
  left_out_.insert(node.outputs.begin(), node.outputs.end());
  return true;
}

OptionalArray GraphImporter::Find(const std::string& name) const {
  if (name.empty()) return std::nullopt;
  if (refused_.contains(name) && emitter_.ok()) {
    emitter_.set_origin(refused_.at(name).first);
    return emitter_.Fail(Refusal(entry_, refused_.at(name).second));
  }
  const auto found = values_.find(name);
  if (found != values_.end()) return found->second;
  return emitter_.Invalid("no value is called ", name);
}

Array GraphImporter::Get(const std::string& name) const {
  if (const OptionalArray value = Find(name)) return *value;
  return emitter_.Invalid("the value \"", name, "\" is missing");
}

void GraphImporter::ImportNode(const NodeDef& node) {
  emitter_.CountInstruction();
  std::pair fault(emitter_.builder().origin(), std::set<std::string>());
  FindUnsupported(entry_.model, node, opsets_, fault.second);
  for (const std::string& name : node.inputs) {
    if (!name.empty() && refused_.contains(name)) fault = refused_.at(name);
  }
  if (!fault.second.empty()) {
    for (const std::string& name : node.outputs) refused_[name] = fault;
    return;
  }
  std::vector<OptionalArray> inputs;
  for (const std::string& name : node.inputs) inputs.push_back(Find(name));
  const Arrays results = Lower(node, std::move(inputs));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    values_[node.outputs[i]] =
        i < results.size()
            ? emitter_.WithSizesFolded(results[i])
            : emitter_.Fail(Unimplemented("output ", i, " is not supported"));
  }
}

Arrays GraphImporter::Lower(const NodeDef& node,
                            std::vector<OptionalArray> inputs) {
  if (!emitter_.ok()) return {};
  if (entry_.model.functions.contains(node.op))
    return CallFunction(entry_.model.functions.at(node.op), node, inputs);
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
  std::vector<std::optional<SymbolicShape>> shapes;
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
    emitter_.Invalid("its function has no attribute ", name);
  }
  Attributes attributes = node.attributes;
  attributes.insert(function.defaults.begin(), function.defaults.end());
  GraphImporter inner(entry_, emitter_, function.opsets, attributes,
                      depth_ + 1);
  inner.in_function_ = true;
  return inner.Run(function.body, inputs, &node);
}

}  // namespace thunkrt::onnx_import
