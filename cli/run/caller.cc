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
