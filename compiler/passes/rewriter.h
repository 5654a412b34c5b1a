#ifndef THUNKRT_COMPILER_PASSES_REWRITER_H_
#define THUNKRT_COMPILER_PASSES_REWRITER_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/node_copies.h"
#include "compiler/ir/uses.h"

namespace thunkrt {

// The state of copying a graph's live nodes, in order, into a builder.
class GraphCopy {
 public:
  GraphCopy(const Graph& graph, Builder& builder);

  // Returns what stands for the graph's results. Origins carry over.
  Values Run(ValuesView arguments, NodeCopier copy);

  Builder& builder() { return builder_; }
  const Uses& uses() const { return uses_; }
  // What stands for a value that has been copied.
  Value operator[](Value value) const { return copies_[value]; }
  // Says that what will stand for `value` has other elements than it.
  void DropName(Value value) { nameless_[value->id] = true; }

 private:
  const Graph& graph_;
  Builder& builder_;
  const Uses uses_;
  NodeCopies copies_;
  std::vector<bool> nameless_;
};

// New parameters of `builder`, shaped like `values`.
Values ParametersLike(ValuesView values, Builder& builder);

// The graphs of a While, Conditional or Call, to be replaced.
std::vector<GraphPtr*> GraphsOf(Operation& operation);

// What a rule is given: a node of the old graph, its operation with any graphs
// in it already rewritten, and its operands in the new graph.
struct Site {
  GraphCopy& copy;
  const Node& node;
  const Operation& operation;
  const Values& operands;
};

// Returns what replaces the node, or nothing to leave it be.
using Rule = absl::FunctionRef<std::optional<Values>(const Site&)>;

// Applies `rule` to each live node, inner graphs first.
absl::StatusOr<GraphPtr> Rewrite(const Graph& graph, Rule rule);

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_PASSES_REWRITER_H_
