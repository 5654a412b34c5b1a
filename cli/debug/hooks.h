#ifndef THUNKRT_CLI_DEBUG_HOOKS_H_
#define THUNKRT_CLI_DEBUG_HOOKS_H_

#include <functional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/tensor.h"
#include "program/program_def.h"
#include "runtime/execute/run_options.h"
#include "runtime/load/executable.h"

namespace thunkrt::cli {

// Functions to call around each thunk of a run.
class Hooks final : public RunObserver {
 public:
  using Hook = std::function<absl::Status(const Thunk&, int thread,
                                          const ExecuteParams&)>;

  // `before` may be null. The last added are the closest to the thunk.
  void Add(Hook before, Hook after) {
    if (before) before_.push_back(std::move(before));
    after_.insert(after_.begin(), std::move(after));
  }
  // Null if there are none, so that the run takes its usual path.
  RunObserver* observer() { return after_.empty() ? nullptr : this; }

  absl::Status BeforeThunk(const Thunk& thunk, int thread,
                           const ExecuteParams& params) override {
    for (const Hook& hook : before_)
      RETURN_IF_ERROR(hook(thunk, thread, params));
    return absl::OkStatus();
  }
  absl::Status AfterThunk(const Thunk& thunk, int thread,
                          const ExecuteParams& params) override {
    for (const Hook& hook : after_)
      RETURN_IF_ERROR(hook(thunk, thread, params));
    return absl::OkStatus();
  }

 private:
  std::vector<Hook> before_, after_;
};

// Each of these adds to the hooks of a sequential run.

// Aborts at the first thunk that writes a NaN, or a forbidden infinity.
void CheckFinite(bool allow_infinities, Hooks& hooks);

// Hands `take` a copy of each source value that `wants` accepts. One inside a
// loop comes on every trip.
using ValueFilter = std::function<bool(const std::string& name)>;
using ValueReceiver = std::function<void(const Thunk&, const NamedTensor&)>;
void WatchValues(ValueFilter wants, ValueReceiver take, Hooks& hooks);

// Collects, in the order in which they first appear, the source values whose
// names match `patterns`, in which * stands for any text. Of a value inside a
// loop it keeps the last. Fails if a pattern matches nothing in memory.
absl::Status DumpValues(const EntryDef& entry,
                        absl::Span<const std::string> patterns,
                        std::vector<NamedTensor>& values, Hooks& hooks);

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_DEBUG_HOOKS_H_
