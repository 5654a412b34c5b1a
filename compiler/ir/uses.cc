#include "compiler/ir/uses.h"

#include <algorithm>

namespace thunkrt {

Uses::Uses(const Graph& graph, absl::Span<const std::string> keep)
    : users_(graph.nodes().size()), counts_(graph.nodes().size()) {
  for (Value result : graph.results()) ++counts_[result->id];
  for (size_t id = counts_.size(); id-- > 0;) {
    const Node& node = graph.nodes()[id];
    if (node.HasSideEffect() ||
        std::ranges::find(keep, node.origin.name) != keep.end())
      ++counts_[id];
    if (!IsLive(&node)) continue;
    for (Value operand : node.operands) {
      std::vector<Value>& users = users_[operand->id];
      if (!users.empty() && users.back() == &node) continue;
      users.push_back(&node);
      ++counts_[operand->id];
    }
  }
}

Value Uses::OnlyUserOf(Value value) const {
  return HasOneUser(value) && !UsersOf(value).empty() ? UsersOf(value)[0]
                                                      : nullptr;
}

}  // namespace thunkrt
