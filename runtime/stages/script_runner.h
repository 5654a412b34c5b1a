#ifndef THUNKRT_RUNTIME_STAGES_SCRIPT_RUNNER_H_
#define THUNKRT_RUNTIME_STAGES_SCRIPT_RUNNER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/tensor.h"
#include "runtime/bind/prepared_entry.h"
#include "runtime/execute/context.h"
#include "runtime/stages/array_pool.h"
#include "runtime/stages/lists.h"
#include "runtime/stages/numbered_script.h"

namespace thunkrt {

// Calls any entry, and makes the memory for its results. It is the only way to
// call a staged one, whose results' sizes are known only once it has run. It
// serves one call at a time, and stays usable after a failure.
class ScriptRunner {
 public:
  // Its stages take turns in `arena`: by default, or if that is too small for
  // a stage of fixed sizes, in a new one.
  static absl::StatusOr<std::unique_ptr<ScriptRunner>> Create(
      std::shared_ptr<const PreparedEntry> entry,
      std::shared_ptr<Arena> arena = nullptr);

  // Arguments and results hold their elements in their ports' host layouts. No
  // argument is written, or used once this has returned. The arena, and the
  // arrays and lists that are alive at once, must fit in max_context_bytes.
  absl::StatusOr<std::vector<Tensor>> Call(absl::Span<const Argument> arguments,
                                           const RunOptions& options = {});

  // The same, but once the results' ports are bound, `place` may give memory
  // for some, or refuse. An argument in that memory is donated. It is not
  // called for a staged entry.
  using Placer = absl::FunctionRef<absl::Status(
      const std::vector<Port>& ports,
      std::vector<std::optional<Tensor>>& results)>;
  absl::StatusOr<std::vector<Tensor>> Call(absl::Span<const Argument> arguments,
                                           const RunOptions& options,
                                           Placer place);

  const PreparedEntry& entry() const { return *entry_; }

  // For tools: is told of each stage, once it is bound and before it runs.
  using StageListener = std::function<void(int32_t stage, const Executable&)>;
  void set_listener(StageListener listener) { listener_ = std::move(listener); }

 private:
  using Statements = std::vector<NumberedStatement>;

  ScriptRunner() = default;

  static absl::Status PlaceNone(const std::vector<Port>&,
                                std::vector<std::optional<Tensor>>&) {
    return absl::OkStatus();
  }

  absl::StatusOr<Arrays> RunStage(int32_t stage,
                                  absl::Span<const Argument> arguments,
                                  const RunOptions& options,
                                  Placer place = PlaceNone);
  absl::StatusOr<Arrays> RunScript(absl::Span<const Argument> arguments,
                                   const RunOptions& options);
  absl::Status Run(const Statements& statements, const RunOptions& options);
  absl::Status Run(const NumberedStatement& statement,
                   const RunOptions& options);
  // These two are for a statement without a body.
  absl::StatusOr<std::vector<Arrays>> TakeInputs(
      const NumberedStatement& statement);
  absl::StatusOr<std::vector<Arrays>> Compute(
      const NumberedStatement& statement, std::vector<Arrays> inputs,
      const RunOptions& options);
  // Notes that so many more arrays are held, and checks the limit.
  absl::Status CountArrays(int64_t more);
  absl::StatusOr<bool> IsTrue(const NumberedStatement& statement) const;
  absl::StatusOr<Tensor> TakeResult(size_t index);

  std::shared_ptr<const PreparedEntry> entry_;
  // One for each stage. An entry without any is its own only stage.
  std::vector<std::unique_ptr<Context>> contexts_;
  NumberedScript script_;
  std::shared_ptr<ArrayPool> pool_;
  std::vector<Arrays> variables_;
  // Of this call: the most that a stage has needed, and the arrays in all the
  // variables, where one may come many times.
  int64_t arena_bytes_ = 0;
  int64_t num_arrays_ = 0;
  StageListener listener_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_STAGES_SCRIPT_RUNNER_H_
