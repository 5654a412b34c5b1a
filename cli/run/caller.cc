#include "cli/run/caller.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "cli/run/model.h"
#include "tensor_io/storage.h"

namespace thunkrt::cli {

absl::StatusOr<Caller> Caller::Create(
    std::shared_ptr<const Executable> executable, std::vector<Tensor> inputs,
    Donation donation) {
  const Signature& signature = executable->signature();
  Caller caller;
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(caller.context_, Context::Create(executable));
  caller.context_ms_ = MillisecondsSince(start);
  caller.num_threads_ = executable->num_threads();
  caller.inputs_ = std::move(inputs);
  for (const Tensor& input : caller.inputs_) {
    caller.parameter_buffers_.push_back(input.data());
  }
  for (const Port& port : signature.results) {
    ASSIGN_OR_RETURN(caller.results_.emplace_back(), Tensor::Zeros(port.shape));
    caller.result_buffers_.push_back(caller.results_.back().mutable_data());
  }
  if (donation == Donation::kNone) return caller;
  for (const Alias& alias : signature.aliases) {
    const Tensor& input = caller.inputs_[alias.parameter];
    std::byte* buffer = caller.results_[alias.result].mutable_data();
    std::copy_n(input.data(), input.shape().num_bytes(), buffer);
    caller.parameter_buffers_[alias.parameter] = buffer;
  }
  return caller;
}

absl::StatusOr<Caller> Caller::Create(
    std::shared_ptr<const PreparedEntry> entry, std::vector<Tensor> inputs) {
  Caller caller;
  caller.num_threads_ = entry->runtime().num_threads();
  caller.inputs_ = std::move(inputs);
  caller.staged_ = std::make_unique<Staged>(std::move(entry));
  Staged& staged = *caller.staged_;
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(staged.runner, ScriptRunner::Create(staged.entry));
  caller.context_ms_ = MillisecondsSince(start);
  for (const Tensor& input : caller.inputs_)
    staged.arguments.push_back({input.shape().dims, input.data()});
  staged.runner->set_listener([&staged](int stage, const Executable& bound) {
    staged.stage = stage;
    staged.executable = &bound;
    staged.temp_bytes = std::max(staged.temp_bytes, bound.temp_bytes());
    staged.scratch_bytes =
        std::max(staged.scratch_bytes, bound.scratch_bytes());
    if (staged.listener) staged.listener(stage, bound);
  });
  return caller;
}

absl::Status Caller::RunStages(const RunOptions& options) {
  results_.clear();  // So that the call can reuse their memory.
  auto results = staged_->runner->Call(staged_->arguments, options);
  const std::optional<int> last = std::exchange(staged_->stage, std::nullopt);
  // That is how a hook stops at a thunk, whose number is its stage's own.
  if (last && absl::IsAborted(results.status()))
    return Annotate(results.status(), absl::StrCat("stage ", *last));
  ASSIGN_OR_RETURN(results_, std::move(results));
  return absl::OkStatus();
}

Signature Caller::signature() const {
  if (staged_ == nullptr) return executable().signature();
  SymbolicSignature signature = staged_->entry->def().signature;
  for (size_t i = 0; i < inputs_.size(); ++i)
    signature.parameters[i].shape = inputs_[i].shape();
  for (size_t i = 0; i < results_.size(); ++i)
    signature.results[i].shape = results_[i].shape();
  return Fixed(signature);
}

absl::StatusOr<std::vector<NamedTensor>> NameResults(
    const Signature& signature, absl::Span<const Tensor> results) {
  std::vector<NamedTensor> named;
  for (size_t i = 0; i < results.size(); ++i) {
    const Port& port = signature.results[i];
    ASSIGN_OR_RETURN(Tensor logical, FromLayout(results[i], port.host_layout));
    named.push_back({absl::StrCat("out", port.number), std::move(logical)});
  }
  return named;
}

}  // namespace thunkrt::cli
