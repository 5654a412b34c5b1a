#include "compiler/ir/node_copies.h"

#include <algorithm>

namespace thunkrt {

void NodeCopies::SetParameters(ValuesView arguments) {
  const size_t count = std::min(arguments.size(), graph_.parameters().size());
  for (size_t i = 0; i < count; ++i) Set(graph_.parameters()[i], arguments[i]);
}

void NodeCopies::Copy(const Node& node, NodeCopier copy) {
  if (node.Is<op::Parameter>() || !copies_[node.id].empty()) return;
  if (const auto* result = node.As<op::Result>()) {
    return Set(&node, copies_[node.operands[0]->id][result->index]);
  }
  Values operands;
  for (Value operand : node.operands) operands.push_back((*this)[operand]);
  copies_[node.id] = copy(node, operands);
}

Values NodeCopies::Results(Builder& builder) const {
  Values results;
  for (Value result : graph_.results()) {
    results.push_back(builder.status().ok() ? (*this)[result]
                                            : builder.Fail(builder.status()));
  }
  return results;
}

}  // namespace thunkrt
