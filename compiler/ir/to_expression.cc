#include <vector>

#include "base/status.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/term_of.h"
#include "compiler/ir/uses.h"

namespace thunkrt {
namespace {

// `terms` holds the term of each earlier node.
absl::StatusOr<int32_t> AddTerm(const Node& node,
                                const std::vector<int32_t>& terms,
                                Expression& expression) {
  if (node.shapes.size() == 1 && node.shape().num_elements() == 1) {
    if (const auto* parameter = node.As<op::Parameter>()) {
      return expression.AddInput(parameter->index, node.type());
    }
    if (const auto* constant = node.As<op::Constant>()) {
      return expression.AddConstant(constant->value.Get(0));
    }
    if (node.Is<op::Reshape>() || node.Is<op::Broadcast>()) {
      return terms[node.operands[0]->id];
    }
    if (node.Is<op::Elementwise>()) {
      return expression.Add(
          TermOf(node, [&](Value operand) { return terms[operand->id]; }));
    }
  }
  return Unimplemented("a combiner or comparator must be elementwise on ",
                       "scalars, but this one contains ", node.kind(), " ",
                       node.shapes.empty() ? "" : node.shape().ToString());
}

}  // namespace

absl::StatusOr<Expression> ToExpression(const Graph& graph) {
  const Uses uses(graph);
  Expression expression;
  std::vector<int32_t> terms(graph.nodes().size(), -1);
  for (const Node& node : graph.nodes()) {
    if (!uses.IsLive(&node)) continue;
    ASSIGN_OR_RETURN(terms[node.id], AddTerm(node, terms, expression));
  }
  for (Value result : graph.results()) {
    expression.results.push_back(terms[result->id]);
  }
  return expression;
}

}  // namespace thunkrt
