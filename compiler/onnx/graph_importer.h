#ifndef THUNKRT_COMPILER_ONNX_GRAPH_IMPORTER_H_
#define THUNKRT_COMPILER_ONNX_GRAPH_IMPORTER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "compiler/onnx/dimensions.h"
#include "compiler/onnx/emitter.h"
#include "compiler/onnx/model.h"

namespace thunkrt::onnx_import {

// What the graphs of one entry point share while they are imported.
struct EntryPoint {
  const ModelDef& model;
  Sizes sizes;
  absl::flat_hash_set<const GraphDef*> dead_branches;
};

// Fails, naming all that the model uses and we lack, if any of it is outside
// the branches of an If. Those are checked only when they are reached.
absl::Status CheckSupport(const EntryPoint& entry);

// Lowers the nodes of one graph or function body. Failures go to the emitter,
// and give no results.
class GraphImporter {
 public:
  // Imports the model's main graph.
  static Arrays Import(EntryPoint& entry, Emitter& emitter,
                       const Arrays& arguments);

  Emitter& emitter() const { return emitter_; }
  int64_t opset() const { return opset_; }

  // The values here of the names that `graph` captures.
  Arrays Captures(const GraphDef& graph) const;
  // Imports a graph of one of this graph's nodes. The arrays are `emitter`'s.
  Arrays ImportSubgraph(const GraphDef& graph, Emitter& emitter,
                        const Arrays& arguments, const Arrays& captures) const;
  void SkipBranch(const GraphDef& graph) {
    entry_.dead_branches.insert(&graph);
  }

  // The size that the model declares along `axis` for its output `name`.
  std::optional<int64_t> DeclaredSize(const std::string& name, int axis) const;

 private:
  GraphImporter(EntryPoint& entry, Emitter& emitter, int64_t opset,
                const Attributes& attributes, int64_t depth);

  Arrays Run(const GraphDef& graph,
             const std::vector<OptionalArray>& arguments);
  OptionalArray Find(const std::string& name) const;
  Array Get(const std::string& name) const;
  void ImportNode(const NodeDef& node);
  Arrays Lower(const NodeDef& node, std::vector<OptionalArray> inputs);
  Arrays CallFunction(const FunctionDef& function, const NodeDef& node,
                      const std::vector<OptionalArray>& inputs);

  EntryPoint& entry_;
  Emitter& emitter_;
  const int64_t opset_;
  const Attributes& attributes_;  // Of the call whose function this is in.
  const int64_t depth_;
  absl::flat_hash_map<std::string, OptionalArray> values_;
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_GRAPH_IMPORTER_H_
