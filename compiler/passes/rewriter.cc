#include "compiler/passes/rewriter.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/names.h"

namespace thunkrt {
namespace {

// A later rule may look through a reshape, so what it reshapes is named too.
void NameAfter(const std::string& name, Value value, Builder& builder) {
  builder.Name(value, name);
  if (name.empty() || !value->Is<op::Reshape>()) return;
  builder.Name(
      value->operands[0],
      absl::StrCat(absl::StripSuffix(name, kReshapedSuffix), kReshapedSuffix));
}

}  // namespace

GraphCopy::GraphCopy(const Graph& graph, Builder& builder)
    : graph_(graph),
      builder_(builder),
      uses_(graph),
      copies_(graph),
      nameless_(graph.nodes().size()) {}

Values GraphCopy::Run(ValuesView arguments, NodeCopier copy) {
  copies_.SetParameters(arguments);
  for (const Node& node : graph_.nodes()) {
    if (!builder_.status().ok()) break;
    if (!uses_.IsLive(&node)) continue;
    copies_.Copy(node, [&](const Node&, const Values& operands) {
      // Only the node that has the source's value may have its name.
      builder_.set_origin({.source = node.origin.source});
      return copy(node, operands);
    });
    if (node.shapes.empty() || nameless_[node.id] || !builder_.status().ok())
      continue;
    const Value first = copies_[&node];
    if (node.shapes.size() == 1) {
      NameAfter(node.origin.name, first, builder_);
    } else if (first != nullptr && first->Is<op::Result>() &&
               first->operands[0]->kind() == node.kind()) {
      builder_.Name(first->operands[0], node.origin.name);
    }
  }
  return copies_.Results(builder_);
}

Values ParametersLike(ValuesView values, Builder& builder) {
  Values parameters;
  for (Value value : values)
    parameters.push_back(builder.Parameter(value->shape()));
  return parameters;
}

std::vector<GraphPtr*> GraphsOf(Operation& operation) {
  std::vector<GraphPtr*> graphs;
  if (auto* loop = std::get_if<op::While>(&operation)) {
    graphs.push_back(&loop->body);
    if (loop->condition != nullptr) graphs.push_back(&loop->condition);
  } else if (auto* call = std::get_if<op::Call>(&operation)) {
    graphs.push_back(&call->body);
  } else if (auto* conditional = std::get_if<op::Conditional>(&operation)) {
    for (GraphPtr& branch : conditional->branches) graphs.push_back(&branch);
  }
  return graphs;
}

absl::StatusOr<GraphPtr> Rewrite(const Graph& graph, Rule rule) {
  Builder builder;
  GraphCopy copy(graph, builder);
  return builder.Build(copy.Run(
      ParametersLike(graph.parameters(), builder),
      [&](const Node& node, const Values& operands) {
        Operation operation = node.operation;
        for (GraphPtr* nested : GraphsOf(operation)) {
          absl::StatusOr<GraphPtr> rewritten = Rewrite(**nested, rule);
          if (!rewritten.ok()) return Values{builder.Fail(rewritten.status())};
          *nested = *std::move(rewritten);
        }
        std::optional<Values> replacement =
            rule({copy, node, operation, operands});
        return replacement ? *std::move(replacement)
                           : builder.AddMulti(std::move(operation), operands);
      }));
}

}  // namespace thunkrt
