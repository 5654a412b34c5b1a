#ifndef THUNKRT_COMPILER_ONNX_STAGES_STAGES_H_
#define THUNKRT_COMPILER_ONNX_STAGES_STAGES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/onnx/model.h"

// A model whose sizes depend on data becomes a script and its stages. Each
// stage is a model of its own, whose inputs are earlier stages' outputs.

namespace thunkrt::onnx_import {

// Imports a model whole, with all its sizes free. If some nodes have to wait,
// it notes them and fails.
using StageImporter =
    absl::FunctionRef<absl::StatusOr<Module>(const ModelDef&, WaitingNodes&)>;

// Gives `entry`, whose signature has only its parameters, its stages, script
// and results. `weights` stand for the model's other inputs.
absl::Status ImportStages(const ModelDef& model,
                          const std::vector<NamedTensor>& weights,
                          const Limits& limits, StageImporter import,
                          Module& entry);

// A variable of the script, and what is known of its array, or of each array
// of its list. Dimensions with the same symbol are equal.
struct Variable {
  std::string name;
  ValueInfo array;  // Nothing is known of a list that must be empty.
};

// What the scopes of one entry point share.
class Staging {
 public:
  Staging(const ModelDef& model, const Limits& limits, StageImporter import,
          Module& entry);

  // A name that no variable, symbol or value of a graph has yet.
  std::string NewName(const std::string& hint);
  // A new variable that can hold whatever `a` or `b` does.
  absl::StatusOr<Variable> Either(const Variable& a, const Variable& b);
  // `dims`, with new symbols for those that are not fixed.
  std::vector<Dimension> Unrelated(std::vector<Dimension> dims,
                                   const std::string& hint);

  // Adds `graph` as a stage, and the statement that runs it on `arguments`.
  absl::StatusOr<std::vector<Variable>> AddStage(
      GraphDef graph, const std::vector<Variable>& arguments,
      WaitingNodes& waiting, Script& script);
  size_t num_stages() const { return entry_.stages.size(); }
  void KeepFirstStages(size_t count) { entry_.stages.resize(count); }

 private:
  std::vector<Variable> ResultsOf(const Module& stage,
                                  const std::vector<Variable>& arguments);

  const ModelDef& model_;
  const Limits& limits_;
  const StageImporter import_;
  int64_t work_ = 0;  // Nodes imported, again and again too.
  Module& entry_;
  std::map<std::string, int64_t> uses_;  // Of each name.
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_STAGES_STAGES_H_
