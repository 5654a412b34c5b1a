#ifndef THUNKRT_COMPILER_IR_NODE_COPIES_H_
#define THUNKRT_COMPILER_IR_NODE_COPIES_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

namespace thunkrt {

// Adds what stands for a node, given the operands that now stand for its own.
using NodeCopier =
    absl::FunctionRef<Values(const Node& node, const Values& operands)>;

// What stands, in another graph, for each node of a graph that is being copied.
class NodeCopies {
 public:
  explicit NodeCopies(const Graph& graph)
      : graph_(graph), copies_(graph.nodes().size()) {}

  void Set(Value value, Value copy) { copies_[value->id] = {copy}; }
  // For as many parameters as there are arguments.
  void SetParameters(ValuesView arguments);

  // Copies a node whose operands have been copied, unless it is a parameter or
  // has been set. `copy` is not called for an op::Result.
  void Copy(const Node& node, NodeCopier copy);

  Value operator[](Value value) const { return copies_[value->id][0]; }
  // What stands for the graph's results, or placeholders if `builder` failed.
  Values Results(Builder& builder) const;

 private:
  const Graph& graph_;
  std::vector<Values> copies_;
};

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_IR_NODE_COPIES_H_
