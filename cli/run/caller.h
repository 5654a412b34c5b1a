#ifndef THUNKRT_CLI_RUN_CALLER_H_
#define THUNKRT_CLI_RUN_CALLER_H_

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "runtime/execute/context.h"
#include "runtime/load/executable.h"
#include "runtime/stages/script_runner.h"

namespace thunkrt::cli {

// The logical values of results that are in their host layouts, called outN.
absl::StatusOr<std::vector<NamedTensor>> NameResults(
    const Signature& signature, absl::Span<const Tensor> results);

// A context with buffers of its own, to call again and again.
class Caller {
 public:
  enum class Donation : uint8_t {
    kNone,      // Every call sees the same inputs.
    kFeedBack,  // An aliased result is its parameter's next input.
  };

  // `inputs` are in their host layouts, and are never written.
  static absl::StatusOr<Caller> Create(
      std::shared_ptr<const Executable> executable, std::vector<Tensor> inputs,
      Donation donation = Donation::kNone);

  // For an entry that has stages.
  static absl::StatusOr<Caller> Create(
      std::shared_ptr<const PreparedEntry> entry, std::vector<Tensor> inputs);

  // For the random numbers of every call.
  void set_seed(uint64_t seed) { seed_ = seed; }
  uint64_t seed() const { return seed_; }

  absl::Status Run(RunOptions options = {}) {
    options.seed = seed_;
    return staged_
               ? RunStages(options)
               : context_->Run(parameter_buffers_, result_buffers_, options);
  }

  // With stages, these are of the one that is running, and only while it does.
  const Executable& executable() const {
    return staged_ ? *staged_->executable : context_->executable();
  }
  std::optional<int> stage() const {
    return staged_ ? staged_->stage : std::nullopt;
  }
  void set_listener(ScriptRunner::StageListener listener) {
    staged_->listener = std::move(listener);
  }

  // With stages, the results' shapes are those of the last call, and memory is
  // the most that any stage has needed.
  Signature signature() const;
  int num_threads() const { return num_threads_; }
  int64_t temp_bytes() const {
    return staged_ ? staged_->temp_bytes : executable().temp_bytes();
  }
  int64_t scratch_bytes() const {
    return staged_ ? staged_->scratch_bytes : executable().scratch_bytes();
  }
  const std::vector<Tensor>& inputs() const { return inputs_; }
  // In their host layouts. The next call overwrites them.
  const std::vector<Tensor>& results() const { return results_; }
  absl::StatusOr<std::vector<NamedTensor>> NamedResults() const {
    return NameResults(signature(), results_);
  }
  // How long the context took to make.
  double context_ms() const { return context_ms_; }

 private:
  struct Staged {
    std::shared_ptr<const PreparedEntry> entry;
    std::unique_ptr<ScriptRunner> runner;
    std::vector<Argument> arguments;
    ScriptRunner::StageListener listener;
    std::optional<int> stage;
    const Executable* executable = nullptr;
    int64_t temp_bytes = 0;
    int64_t scratch_bytes = 0;
  };

  Caller() = default;

  absl::Status RunStages(const RunOptions& options);

  // It has one of these two.
  std::unique_ptr<Context> context_;
  std::unique_ptr<Staged> staged_;
  int num_threads_ = 0;
  uint64_t seed_ = 0;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> results_;
  std::vector<const void*> parameter_buffers_;
  std::vector<void*> result_buffers_;
  double context_ms_ = 0;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_CALLER_H_
