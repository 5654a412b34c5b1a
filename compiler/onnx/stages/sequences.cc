#include "compiler/onnx/stages/sequences.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "base/status.h"

namespace thunkrt::onnx_import {
namespace {

using Kind = Statement::Kind;

struct SequenceOperator {
  std::string_view op;
  Kind kind;
  size_t least_inputs;
  size_t most_inputs;
};

constexpr SequenceOperator kOperators[] = {
    {"ConcatFromSequence", Kind::kJoin, 1, 1},
    {"SequenceAt", Kind::kAt, 2, 2},
    {"SequenceConstruct", Kind::kList, 1, SIZE_MAX},
    {"SequenceEmpty", Kind::kList, 0, 0},
    {"SequenceErase", Kind::kErase, 1, 2},
    {"SequenceInsert", Kind::kInsert, 2, 3},
    {"SequenceLength", Kind::kLength, 1, 1},
};

const SequenceOperator* Find(std::string_view op) {
  const auto* found = std::ranges::find(kOperators, op, &SequenceOperator::op);
  return found == std::end(kOperators) ? nullptr : found;
}

// Takes the attribute out.
std::optional<int64_t> TakeInt(Attributes& attributes, const char* name) {
  const auto found = attributes.find(name);
  if (found == attributes.end() ||
      !std::holds_alternative<int64_t>(found->second))
    return std::nullopt;
  return std::get<int64_t>(attributes.extract(found).mapped());
}

// The dimensions of a list's arrays once they are joined.
absl::Status Join(Attributes& attributes, Statement& statement,
                  std::vector<Dimension>& dims) {
  const std::optional<int64_t> axis = TakeInt(attributes, "axis");
  const bool stacks = TakeInt(attributes, "new_axis").value_or(0) != 0;
  const int64_t rank = std::ssize(dims) + stacks;
  if (!axis || *axis < -rank || *axis >= rank)
    return InvalidArgument("it needs an axis in rank ", rank);
  statement.axis = *axis < 0 ? *axis + rank : *axis;
  if (stacks) {
    statement.kind = Kind::kStack;
    dims.insert(dims.begin() + statement.axis, Dimension());
  }
  dims[statement.axis] = {};
  return absl::OkStatus();
}

// Adds a Loop of `trips` trips that makes each of `node`'s outputs a sequence
// of what `body` gives for the trip whose number is called `trip`.
absl::Status AddCollectingLoop(const NodeDef& node, const std::string& trips,
                               const std::string& trip, GraphDef body,
                               std::vector<NodeDef>& nodes) {
  NodeDef loop{node.name, "Loop", {trips, ""}, node.outputs};
  const std::vector<std::string> elements = body.OutputNames();
  body.inputs = {{trip}, {trip + " goes"}};
  body.outputs = {{trip + " goes"}};
  for (size_t i = 0; i < elements.size(); ++i) {
    const std::string list = absl::StrCat(trip, " list ", i);
    nodes.push_back({node.name, "SequenceEmpty", {}, {list + " at first"}});
    loop.inputs.push_back(list + " at first");
    body.inputs.push_back({list});
    body.nodes.push_back(
        {node.name, "SequenceInsert", {list, elements[i]}, {list + " next"}});
    body.outputs.push_back({list + " next"});
  }
  body.producers.clear();
  RETURN_IF_ERROR(ResolveNames(body));
  loop.attributes["body"] = std::make_shared<const GraphDef>(std::move(body));
  nodes.push_back(std::move(loop));
  return absl::OkStatus();
}

NodeDef PieceOf(NodeDef split, const std::string& position,
                const std::string& output) {
  split.op = "thunkrt.SplitPiece";
  split.inputs.resize(std::max<size_t>(split.inputs.size(), 2));
  split.inputs.insert(split.inputs.begin() + 2, position);
  split.outputs = {output};
  return split;
}

NodeDef CountOf(NodeDef split, const std::string& output) {
  split.op = "thunkrt.SplitCount";
  split.outputs = {output};
  return split;
}

absl::Status ExpandSplit(const NodeDef& node, std::vector<NodeDef>& nodes) {
  const std::string& name = node.outputs[0];
  nodes.push_back(CountOf(node, name + " length"));
  return AddCollectingLoop(
      node, name + " length", name + " position",
      {.outputs = {{name + " piece"}},
       .nodes = {PieceOf(node, name + " position", name + " piece")}},
      nodes);
}

absl::Status ExpandMap(const NodeDef& node, std::vector<NodeDef>& nodes) {
  const std::vector<const GraphDef*> graphs = node.graphs();
  if (graphs.size() != 1 || node.attributes.size() != 1 ||
      node.inputs.empty() || graphs[0]->inputs.size() != node.inputs.size()) {
    return InvalidArgument(node.Describe(),
                           ": its body does not fit its inputs");
  }
  const std::string& name = node.outputs[0];
  GraphDef body = *graphs[0];
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    body.nodes.push_back({node.name,
                          "thunkrt.ElementOrWhole",
                          {node.inputs[i], name + " position"},
                          {body.inputs[i].name}});
  }
  nodes.push_back(
      {node.name, "SequenceLength", {node.inputs[0]}, {name + " length"}});
  return AddCollectingLoop(node, name + " length", name + " position",
                           std::move(body), nodes);
}

}  // namespace

bool IsSequenceOperator(std::string_view op) { return Find(op) != nullptr; }

absl::StatusOr<Variable> EmitSequenceStatement(
    const NodeDef& node, const std::vector<Variable>& inputs, Staging& staging,
    Script& script) {
  const SequenceOperator* op =
      Find(node.op == "thunkrt.ElementOrWhole" ? "SequenceAt" : node.op);
  if (op == nullptr) return InvalidArgument("it cannot take a sequence");
  if (inputs.size() < op->least_inputs || inputs.size() > op->most_inputs)
    return InvalidArgument("it cannot have ", inputs.size(), " inputs");
  Statement statement{.kind = op->kind, .source = node.Describe()};
  Variable result{.array = {.is_sequence = true}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    Variable input = inputs[i];
    statement.inputs.push_back(input.name);
    const bool is_list = i == 0 && op->kind != Kind::kList;
    if (input.array.is_sequence != is_list)
      return InvalidArgument("input ", i, " must be a ",
                             is_list ? "sequence" : "tensor");
    if (is_list || op->kind == Kind::kList ||
        (op->kind == Kind::kInsert && i == 1)) {
      input.array.is_sequence = true;
      ASSIGN_OR_RETURN(result, staging.Either(input, result));
    }
  }
  result.name = staging.NewName(node.outputs[0]);
  Attributes unread = node.attributes;
  // A sequence has the type of what is put in it.
  if (node.op == "SequenceEmpty") TakeInt(unread, "dtype");
  if (op->kind == Kind::kLength) {
    result.array = {.type = ElementType::kS64,
                    .dims = std::vector<Dimension>()};
  } else if (op->kind == Kind::kAt || op->kind == Kind::kJoin) {
    if (!result.array.type) return InvalidArgument("the sequence is empty");
    result.array.is_sequence = false;
    if (op->kind == Kind::kJoin)
      RETURN_IF_ERROR(Join(unread, statement, *result.array.dims));
    result.array.dims = staging.Unrelated(*result.array.dims, result.name);
  }
  if (!unread.empty())
    return Unimplemented("the attribute ", unread.begin()->first,
                         " is not supported");
  statement.outputs = {result.name};
  script.push_back(std::move(statement));
  return result;
}

absl::Status ExpandSequenceOperators(GraphDef& graph) {
  std::map<std::string, NodeDef> splits;
  std::vector<NodeDef> nodes;
  for (NodeDef& node : graph.nodes) {
    const bool has_output = node.WantsOutput(0);
    const auto split =
        has_output && !node.inputs.empty() && node.attributes.empty()
            ? splits.find(node.inputs[0])
            : splits.end();
    if (node.op == "SplitToSequence" && has_output) {
      splits[node.outputs[0]] = node;
      RETURN_IF_ERROR(ExpandSplit(node, nodes));
    } else if (node.op == "SequenceMap" && has_output) {
      RETURN_IF_ERROR(ExpandMap(node, nodes));
    } else if (node.op == "SequenceAt" && split != splits.end() &&
               node.inputs.size() == 2) {
      nodes.push_back(PieceOf(split->second, node.inputs[1], node.outputs[0]));
    } else if (node.op == "SequenceLength" && split != splits.end() &&
               node.inputs.size() == 1) {
      nodes.push_back(CountOf(split->second, node.outputs[0]));
    } else {
      nodes.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(nodes);
  return absl::OkStatus();
}

}  // namespace thunkrt::onnx_import
