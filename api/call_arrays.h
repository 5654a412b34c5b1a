#ifndef THUNKRT_API_CALL_ARRAYS_H_
#define THUNKRT_API_CALL_ARRAYS_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "api/entry.h"
#include "base/tensor.h"
#include "program/bind.h"
#include "runtime/stages/held_state.h"
#include "runtime/stages/script_runner.h"
#include "thunkrt/thunkrt.h"

namespace thunkrt::api {

thunkrt_array ArrayOf(const Shape& shape, const void* data);

// The arguments and results of a context's last thunkrt_context_call, with
// those that are state.
class CallArrays {
 public:
  // Checks each argument's type and size against its port and its dimensions.
  // Then it lets go of the last results, but for those that are passed back.
  // `entry` lacks the ports of the state, if that is kept.
  absl::Status Start(const Entry& entry, absl::Span<const thunkrt_array> given);
  // Calls, and holds the results.
  absl::Status Run(ScriptRunner& runner, const RunOptions& options);
  void DropResults() { results_.clear(); }

  std::optional<HeldState>& state() { return state_; }

  absl::Span<const Argument> arguments() const { return arguments_; }
  absl::StatusOr<std::vector<Tensor>> CopyArguments(
      const SymbolicSignature& signature) const;
  const std::vector<Tensor>& results() const { return results_; }

 private:
  std::optional<HeldState> state_;
  std::vector<Shape> shapes_;  // Copies, since a result's are about to go.
  std::vector<Argument> arguments_;
  std::vector<Tensor> results_;
};

}  // namespace thunkrt::api

#endif  // THUNKRT_API_CALL_ARRAYS_H_
