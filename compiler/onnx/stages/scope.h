#ifndef THUNKRT_COMPILER_ONNX_STAGES_SCOPE_H_
#define THUNKRT_COMPILER_ONNX_STAGES_SCOPE_H_

#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/onnx/stages/stages.h"

namespace thunkrt::onnx_import {

// Turns one graph into statements. It makes a stage of all the nodes that can
// be imported, and then another of those that had to wait for their results.
// What no stage can hold becomes a statement.
class Scope {
 public:
  using Variables = std::map<std::string, Variable>;

  // The main graph, given its inputs.
  Scope(Staging& staging, const GraphDef& graph, Variables inputs,
        const std::vector<NamedTensor>& weights);

  // Adds to `script`, and returns the graph's outputs.
  absl::StatusOr<std::vector<Variable>> Run(Script& script);

 private:
  struct Item {
    NodeDef node;
    // It follows from constants and shapes alone, so each stage that needs it
    // computes it again, and knows as much about it as the first did.
    bool is_repeated = false;
    bool is_statement = false;
    absl::Status wait;  // Why the last stage could not take it.
  };
  using Items = std::list<Item>;
  using Names = std::set<std::string>;

  // scope.cc.
  Scope(const Scope& outer, const GraphDef& graph,
        const std::vector<Variable>& arguments);
  void AddGraph(const GraphDef& graph);
  void Add(Items::iterator before, NodeDef node, bool may_repeat);
  // The name of a copy of `name` that will be a variable.
  std::string Pinned(const std::string& name, Items::iterator user);
  // Adds the repeated nodes that `names` need, and the names that those start
  // from.
  void FindSources(std::vector<std::string> names,
                   std::set<const Item*>& repeated, Names& sources) const;
  bool IsAvailable(const NodeDef& node, const Names& coming) const;
  void MakeStatement(Items::iterator item);
  absl::StatusOr<bool> EmitReadyStatements(Script& script);
  absl::Status Unblock();
  void Finish(Items::iterator item, const std::vector<Variable>& results);

  // scope_stage.cc.
  std::vector<Items::iterator> ReadyItems();
  GraphDef StageGraph(const std::vector<Items::iterator>& ready) const;
  absl::StatusOr<bool> EmitStage(Script& script);

  // scope_statements.cc.
  absl::StatusOr<std::vector<Variable>> EmitStatement(const NodeDef& node,
                                                      Script& script);
  absl::StatusOr<std::vector<Variable>> EmitIf(const NodeDef& node,
                                               Script& script);
  absl::StatusOr<std::vector<Variable>> EmitLoop(const NodeDef& node,
                                                 Script& script);
  absl::StatusOr<Variable> EmitEmpty(const Variable& row, Script& script);

  Staging& staging_;
  absl::Status status_;
  Items items_;  // Repeated or still to do, each after those that it uses.
  std::map<std::string, Items::iterator> producers_;
  std::map<std::string, Tensor> constants_;
  Variables variables_;
  std::vector<std::string> outputs_;
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_STAGES_SCOPE_H_
