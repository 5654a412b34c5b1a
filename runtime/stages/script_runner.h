#ifndef THUNKRT_RUNTIME_STAGES_SCRIPT_RUNNER_H_
#define THUNKRT_RUNTIME_STAGES_SCRIPT_RUNNER_H_

#include <cstdint>
#include <functional>
#include <memory>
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
  // Its stages take turns in `arena`; by default a new one.
  static absl::StatusOr<std::unique_ptr<ScriptRunner>> Create(
      std::shared_ptr<const PreparedEntry> entry,
      std::shared_ptr<Arena> arena = nullptr);

  // Arguments and results hold their elements in their ports' host layouts. No
  // argument is written, or used once this has returned.
  absl::StatusOr<std::vector<Tensor>> Call(absl::Span<const Argument> arguments,
                                           const RunOptions& options = {});

  // For tools: is told of each stage, once it is bound and before it runs.
  using StageListener = std::function<void(int32_t stage, const Executable&)>;
  void set_listener(StageListener listener) { listener_ = std::move(listener); }

 private:
  using Statements = std::vector<NumberedStatement>;

  ScriptRunner() = default;

  absl::StatusOr<Arrays> RunStage(int32_t stage,
                                  absl::Span<const Argument> arguments,
                                  const RunOptions& options);
  absl::StatusOr<Arrays> RunScript(absl::Span<const Argument> arguments,
                                   const RunOptions& options);
  absl::Status Run(const Statements& statements, const RunOptions& options);
  absl::Status Run(const NumberedStatement& statement,
                   const RunOptions& options);
  absl::StatusOr<bool> IsTrue(const NumberedStatement& statement) const;
  absl::StatusOr<Tensor> TakeResult(size_t index);

  std::shared_ptr<const PreparedEntry> entry_;
  // One for each stage. An entry without any is its own only stage.
  std::vector<std::unique_ptr<Context>> contexts_;
  NumberedScript script_;
  std::shared_ptr<ArrayPool> pool_;
  std::vector<Arrays> variables_;
  StageListener listener_;
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_STAGES_SCRIPT_RUNNER_H_
