#ifndef THUNKRT_COMPILER_IR_USES_H_
#define THUNKRT_COMPILER_IR_USES_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "compiler/ir/graph.h"

namespace thunkrt {

// Which nodes of a graph matter, and which of those use each.
class Uses {
 public:
  // Results, side effects and the values named in `keep` matter.
  explicit Uses(const Graph& graph, absl::Span<const std::string> keep = {});

  bool IsLive(Value value) const { return counts_[value->id] > 0; }
  // Each user once, however many operands it has that are `value`.
  const std::vector<Value>& UsersOf(Value value) const {
    return users_[value->id];
  }
  // Being a result of the graph counts as a user here.
  int NumUsers(Value value) const { return counts_[value->id]; }
  bool HasOneUser(Value value) const { return NumUsers(value) == 1; }
  // The node that alone uses `value`, or null.
  Value OnlyUserOf(Value value) const;

 private:
  std::vector<std::vector<Value>> users_;
  std::vector<int> counts_;
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_USES_H_
