#ifndef THUNKRT_CLI_RUN_CALLER_H_
#define THUNKRT_CLI_RUN_CALLER_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "runtime/execute/context.h"
#include "runtime/load/executable.h"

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

  absl::Status Run(const RunOptions& options = {}) {
    return context_->Run(parameter_buffers_, result_buffers_, options);
  }

  const Executable& executable() const { return context_->executable(); }
  const std::vector<Tensor>& inputs() const { return inputs_; }
  // In their host layouts. The next call overwrites them.
  const std::vector<Tensor>& results() const { return results_; }
  absl::StatusOr<std::vector<NamedTensor>> NamedResults() const {
    return NameResults(executable().signature(), results_);
  }
  // How long the context took to make.
  double context_ms() const { return context_ms_; }

 private:
  Caller() = default;

  std::unique_ptr<Context> context_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> results_;
  std::vector<const void*> parameter_buffers_;
  std::vector<void*> result_buffers_;
  double context_ms_ = 0;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_CALLER_H_
