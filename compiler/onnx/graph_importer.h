#ifndef THUNKRT_COMPILER_ONNX_GRAPH_IMPORTER_H_
#define THUNKRT_COMPILER_ONNX_GRAPH_IMPORTER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "compiler/ir/free_sizes.h"
#include "compiler/onnx/emitter.h"
#include "compiler/onnx/model.h"

namespace thunkrt::onnx_import {

// What the graphs of one entry point share while they are imported.
struct EntryPoint {
  const ModelDef& model;
  SizeRanges ranges;
  // The first branch of each If that splits the entry into cases.
  absl::flat_hash_set<const GraphDef*>& splitting;
  // Those of the main graph. If there are any, its import fails.
  WaitingNodes& waiting;
  absl::flat_hash_set<const GraphDef*> dead_branches;
  std::set<std::string> aliased_outputs;
  std::set<std::string> state_outputs;
};

// Fails, naming all that the model uses and we lack, if its main graph is sure
// to need any of it. The rest is checked only when it is reached.
absl::Status CheckSupport(const EntryPoint& entry);

// Lowers the nodes of one graph or function body. Failures go to the emitter,
// and give no results.
class GraphImporter {
 public:
  // Imports the model's main graph. An argument replaces an initializer of its
  // name.
  static Arrays Import(EntryPoint& entry, Emitter& emitter,
                       const std::map<std::string, Array>& arguments);

  Emitter& emitter() const { return emitter_; }
  int64_t opset() const { return opsets_.standard; }

  // The values here of the names that `graph` captures.
  Arrays Captures(const GraphDef& graph) const;
  // Imports a graph of one of this graph's nodes. The arrays are `emitter`'s.
  Arrays ImportSubgraph(const GraphDef& graph, Emitter& emitter,
                        const Arrays& arguments, const Arrays& captures) const;
  // The only branch of an If that can be taken, if its condition is known in
  // this case of the entry.
  const GraphDef* KnownBranch(const NodeDef& node) const;
  // Asks for a case for each branch of an If. False if it cannot have them,
  // since its condition is not known before the run.
  bool SplitAt(const NodeDef& node) const;

  // The fixed size that the model declares along `axis` for its output `name`.
  std::optional<int64_t> DeclaredSize(const std::string& name, int axis) const;
  // Whether the model's output `name` is computed in an input's buffer.
  bool IsAliased(const std::string& name) const {
    return entry_.aliased_outputs.contains(name);
  }
  // Whether it is state that is to stay in place, though it may grow.
  bool IsState(const std::string& name) const {
    return entry_.state_outputs.contains(name);
  }

 private:
  GraphImporter(EntryPoint& entry, Emitter& emitter, Opsets opsets,
                const Attributes& attributes, int64_t depth)
      : entry_(entry),
        emitter_(emitter),
        opsets_(opsets),
        attributes_(attributes),
        depth_(depth) {}

  // Outputs that a `caller` does not take are not imported.
  Arrays Run(const GraphDef& graph, const std::vector<OptionalArray>& arguments,
             const NodeDef* caller = nullptr);
  void ImportNeeded(const GraphDef& graph,
                    const std::vector<std::string>& names);
  // Leaves out a node of the main graph if it has just failed for want of data,
  // or uses one that was left out.
  bool LeavesOut(const NodeDef& node);
  OptionalArray Find(const std::string& name) const;
  Array Get(const std::string& name) const;
  void ImportNode(const NodeDef& node);
  Arrays Lower(const NodeDef& node, std::vector<OptionalArray> inputs);
  Arrays CallFunction(const FunctionDef& function, const NodeDef& node,
                      const std::vector<OptionalArray>& inputs);

  EntryPoint& entry_;
  Emitter& emitter_;
  const Opsets opsets_;
  const Attributes& attributes_;  // Of the call whose function this is in.
  const int64_t depth_;
  bool in_function_ = false;
  absl::flat_hash_map<std::string, OptionalArray> values_;
  absl::flat_hash_set<std::string> left_out_;
  // For each value that cannot be imported, the node at fault and what we lack
  // of it. Only using the value fails: a branch that captures it may not.
  absl::flat_hash_map<std::string, std::pair<Origin, std::set<std::string>>>
      refused_;
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_GRAPH_IMPORTER_H_
