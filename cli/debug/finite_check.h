#ifndef THUNKRT_CLI_DEBUG_FINITE_CHECK_H_
#define THUNKRT_CLI_DEBUG_FINITE_CHECK_H_

#include <string>
#include <vector>

#include "runtime/execute/run_options.h"

namespace thunkrt::cli {

// Ends a sequential run with Aborted at the first thunk that writes a NaN, or
// an infinity unless those are allowed.
class FiniteCheck final : public RunObserver {
 public:
  explicit FiniteCheck(bool allow_infinities)
      : allow_infinities_(allow_infinities) {}

  absl::Status BeforeThunk(const Thunk& thunk, int thread,
                           const ExecuteParams& params) override;
  absl::Status AfterThunk(const Thunk& thunk, int thread,
                          const ExecuteParams& params) override;

 private:
  // "nan at [0,3] of f32[2,4]" for the first bad element, else empty.
  std::string FindBad(const Operand& operand, const std::byte* first) const;

  const bool allow_infinities_;
  // Taken before the running thunk can overwrite its inputs and indices.
  std::string bad_input_;
  std::vector<const std::byte*> outputs_;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_DEBUG_FINITE_CHECK_H_
