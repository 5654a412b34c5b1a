// The nodes that no stage can hold: sequences, and branches and loops whose
// shapes vary.

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "compiler/onnx/stages/scope.h"
#include "compiler/onnx/stages/sequences.h"

namespace thunkrt::onnx_import {
namespace {

using Kind = Statement::Kind;
using Values = std::vector<Variable>;

// The inputs that Scope::MakeStatement puts before a Loop's state.
constexpr size_t kTrip = 0, kLimit = 1, kGoes = 2, kFirstState = 3;

std::vector<std::string> NamesOf(const Values& variables) {
  std::vector<std::string> names;
  for (const Variable& variable : variables) names.push_back(variable.name);
  return names;
}

Statement Move(const Values& from, const Values& to) {
  return {Kind::kMove, NamesOf(from), NamesOf(to)};
}

absl::StatusOr<const GraphDef*> Subgraph(const NodeDef& node,
                                         const char* name) {
  const auto found = node.attributes.find(name);
  const auto* graph = found == node.attributes.end()
                          ? nullptr
                          : std::get_if<GraphDefPtr>(&found->second);
  if (graph == nullptr)
    return InvalidArgument("the graph ", name, " is missing");
  if ((*graph)->unsupported.empty()) return graph->get();
  return Unimplemented((*graph)->unsupported.front(), " is not supported");
}

// A Loop's body, taking what Scope::MakeStatement gives the Loop, and giving
// that again before its rows.
absl::StatusOr<GraphDef> Counting(GraphDef body, Staging& staging) {
  const std::string trip = staging.NewName("trip");
  const std::string limit = staging.NewName("limit");
  NodeDef start{.op = "thunkrt.TripInputs", .inputs = {trip}};
  Dims ranks;
  for (const ValueInfo& input : {body.inputs[0], body.inputs[1]}) {
    start.outputs.push_back(input.name);
    ranks.push_back(input.dims ? std::ssize(*input.dims) : 0);
  }
  start.attributes["ranks"] = ranks;
  const NodeDef next{
      .op = "thunkrt.NextTrip",
      .inputs = {trip, limit, body.outputs[0].name},
      .outputs = {staging.NewName("trip"), staging.NewName("goes")}};
  body.nodes.insert(body.nodes.end(), {start, next});
  body.inputs[kTrip] = {trip};
  body.inputs[kLimit] = {limit};
  body.inputs.insert(body.inputs.begin() + kGoes, {staging.NewName("goes")});
  body.outputs[0] = {next.outputs[1]};
  body.outputs.insert(body.outputs.begin(), {{next.outputs[0]}, {limit}});
  body.producers.clear();
  RETURN_IF_ERROR(ResolveNames(body));
  return body;
}

// Whether `carried`, which is `initial` or wider, can also hold `next`.
bool Holds(const ValueInfo& carried, const ValueInfo& initial, ValueInfo next) {
  if (!next.type || !carried.type)
    return !next.type && carried.is_sequence == next.is_sequence;
  for (size_t d = 0; d < std::min(carried.dims->size(), next.dims->size());
       ++d) {
    const Dimension& own = (*carried.dims)[d];
    const bool is_open =
        !own.size && (carried.is_sequence || own != (*initial.dims)[d]);
    if (is_open) (*next.dims)[d] = own;
  }
  return carried.is_sequence == next.is_sequence && carried.type == next.type &&
         carried.dims == next.dims;
}

}  // namespace

absl::StatusOr<Values> Scope::EmitStatement(const NodeDef& node,
                                            Script& script) {
  if (!node.unsupported.empty())
    return Unimplemented(node.unsupported.front(), " is not supported");
  if (node.op == "If") return EmitIf(node, script);
  if (node.op == "Loop") return EmitLoop(node, script);
  Values inputs;
  for (const std::string& name : node.inputs) {
    if (!name.empty()) inputs.push_back(variables_.at(name));
  }
  if (node.op == "Identity") return inputs;
  ASSIGN_OR_RETURN(Variable result,
                   EmitSequenceStatement(node, inputs, staging_, script));
  return Values{std::move(result)};
}

absl::StatusOr<Values> Scope::EmitIf(const NodeDef& node, Script& script) {
  if (node.inputs.size() != 1 || node.inputs[0].empty() ||
      node.attributes.size() > 2)
    return InvalidArgument("it takes a condition and two branches");
  Statement choice{.kind = Kind::kIf,
                   .inputs = {variables_.at(node.inputs[0]).name},
                   .source = node.Describe()};
  ASSIGN_OR_RETURN(const GraphDef* yes, Subgraph(node, "then_branch"));
  ASSIGN_OR_RETURN(const GraphDef* no, Subgraph(node, "else_branch"));
  ASSIGN_OR_RETURN(const Values first, Scope(*this, *yes, {}).Run(choice.body));
  ASSIGN_OR_RETURN(const Values second,
                   Scope(*this, *no, {}).Run(choice.otherwise));
  if (first.size() != second.size())
    return InvalidArgument("its branches give ", first.size(), " and ",
                           second.size(), " values");
  Values results;
  for (size_t i = 0; i < first.size(); ++i) {
    ASSIGN_OR_RETURN(results.emplace_back(),
                     staging_.Either(first[i], second[i]));
  }
  choice.body.push_back(Move(first, results));
  choice.otherwise.push_back(Move(second, results));
  script.push_back(std::move(choice));
  return results;
}

absl::StatusOr<Values> Scope::EmitLoop(const NodeDef& node, Script& script) {
  ASSIGN_OR_RETURN(const GraphDef* given, Subgraph(node, "body"));
  const size_t count = node.inputs.size();
  if (given->inputs.size() + 1 != count || given->outputs.size() + 2 < count ||
      node.attributes.size() > 1 || std::ranges::count(node.inputs, "") > 0) {
    return InvalidArgument("its body does not fit its ", count - kFirstState,
                           " carried values");
  }
  ASSIGN_OR_RETURN(const GraphDef body, Counting(*given, staging_));
  Values initial, carried;
  for (const std::string& name : node.inputs) {
    initial.push_back(variables_.at(name));
    carried.push_back({staging_.NewName(name), initial.back().array});
  }

  // Each round frees the dimensions that the last saw change.
  Statement loop{.kind = Kind::kWhile, .source = node.Describe()};
  Values next;
  const size_t num_stages = staging_.num_stages();
  for (bool is_settled = false; !is_settled;) {
    loop.body.clear();
    staging_.KeepFirstStages(num_stages);
    ASSIGN_OR_RETURN(next, Scope(*this, body, carried).Run(loop.body));
    is_settled = true;
    for (size_t i = 0; i < count; ++i) {
      if (Holds(carried[i].array, initial[i].array, next[i].array)) continue;
      ASSIGN_OR_RETURN(carried[i], staging_.Either(carried[i], next[i]));
      is_settled = false;
    }
  }

  script.push_back(Move(initial, carried));
  Values results(carried.begin() + kFirstState, carried.end());
  Script stacking;
  for (size_t i = count; i < next.size(); ++i) {
    if (next[i].array.is_sequence)
      return InvalidArgument("a scan output cannot be a sequence");
    const std::string rows = staging_.NewName(next[i].name + " rows");
    script.push_back({Kind::kList, {}, {rows}});
    loop.body.push_back({Kind::kInsert, {rows, next[i].name}, {rows}});
    ASSIGN_OR_RETURN(const Variable empty, EmitEmpty(next[i], stacking));
    Variable& stack =
        results.emplace_back(Variable{staging_.NewName(rows), next[i].array});
    stack.array.dims->insert(stack.array.dims->begin(), Dimension());
    stack.array.dims = staging_.Unrelated(*stack.array.dims, stack.name);
    stacking.push_back({.kind = Kind::kStack,
                        .inputs = {rows, empty.name},
                        .outputs = {stack.name},
                        .source = loop.source});
  }
  next.resize(count);
  loop.body.push_back(Move(next, carried));
  loop.inputs = {carried[kGoes].name};
  script.push_back(std::move(loop));
  std::ranges::move(stacking, std::back_inserter(script));
  return results;
}

// A stack of no rows.
absl::StatusOr<Variable> Scope::EmitEmpty(const Variable& row, Script& script) {
  Shape shape{*row.array.type, {0}};
  for (const Dimension& dimension : *row.array.dims)
    shape.dims.push_back(dimension.size.value_or(0));
  GraphDef graph{.outputs = {{"empty"}}};
  ASSIGN_OR_RETURN(const Tensor nothing, Tensor::Zeros(shape));
  graph.initializers = {{"empty", nothing}};
  WaitingNodes waiting;
  ASSIGN_OR_RETURN(const Values results,
                   staging_.AddStage(std::move(graph), {}, waiting, script));
  return results[0];
}

}  // namespace thunkrt::onnx_import
