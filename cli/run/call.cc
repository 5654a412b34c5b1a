#include "cli/run/call.h"

#include <utility>

#include "base/status.h"
#include "cli/run/seeded_inputs.h"
#include "cli/run/tensor_arguments.h"
#include "tensor_io/storage.h"

namespace thunkrt::cli {

absl::StatusOr<Call> Call::Create(const Request& request,
                                  const NamedSizes& more) {
  const Model& model = request.model;
  Call call(request);
  RETURN_IF_ERROR(call.FindDims(more));
  ASSIGN_OR_RETURN(const SolvedSizes solved,
                   SolveSizes(request.def(), call.Arguments()));
  call.case_ = solved.entry;
  if (request.def().is_fixed()) return call;
  if (!request.def().is_staged()) {
    ASSIGN_OR_RETURN(call.bound_,
                     BindEntry(solved, model.program.outline().constants,
                               model.limits, /*with_values=*/true));
  }
  const absl::Status fits = call.CheckPorts();
  if (!fits.ok()) return WithAllValues(fits, solved);
  return call;
}

SymbolicSignature Call::BoundSignature() const {
  SymbolicSignature signature = def().signature;
  for (size_t i = 0; i < dims_.size(); ++i)
    signature.parameters[i].shape.dims = dims_[i];
  return signature;
}

absl::Status Call::CheckPorts() const {
  const SymbolicSignature signature = BoundSignature();
  for (const SymbolicPort& port : signature.parameters)
    RETURN_IF_ERROR(
        Annotate(ValidateShape(port.shape), DescribeParameter(port)));
  return CheckPortBytes(signature, request_->model.limits);
}

absl::Status Call::FindDims(const NamedSizes& more) {
  const EntryDef& entry = request_->def();
  NamedSizes named = request_->model.dims;
  for (const auto& [name, value] : more) {
    if (!named.emplace(name, value).second)
      return InvalidArgument("--dims and --sweep both give ", name);
  }
  GivenDims given;
  for (const auto& [tensor, fill] : request_->inputs)
    given.push_back(tensor ? std::optional(tensor->shape().dims)
                           : std::nullopt);
  ASSIGN_OR_RETURN(
      sizes_, KnownSizes(entry, given, named),
      request_->is_recorded
          ? Annotate(
                _,
                "without --seed or --input, the inputs are the recorded ones")
          : absl::Status(_));
  ASSIGN_OR_RETURN(dims_, CompleteDims(entry, given, sizes_));
  return absl::OkStatus();
}

std::vector<Argument> Call::Arguments() const {
  std::vector<Argument> arguments;
  for (size_t i = 0; i < dims_.size(); ++i) {
    const std::optional<Tensor>& tensor = request_->inputs[i].tensor;
    arguments.push_back({dims_[i], tensor ? tensor->data() : nullptr});
  }
  return arguments;
}

std::optional<int> Call::special_case() const {
  if (case_ == &request_->def()) return std::nullopt;
  return case_ - request_->def().special_cases.data();
}

absl::StatusOr<std::vector<Tensor>> Call::MakeInputs() const {
  const std::vector<Port> ports = Fixed(BoundSignature()).parameters;
  const SeededInputs seeded(def(), request_->seed);
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto& [tensor, fill] = request_->inputs[i];
    const Shape& shape = ports[i].shape;
    if (tensor) {
      inputs.push_back(*tensor);
      continue;
    }
    ASSIGN_OR_RETURN(
        inputs.emplace_back(),
        fill ? GatherStrided(shape, fill->data(), Dims(shape.rank(), 0))
             : seeded.Make(ports[i]));
  }
  return inputs;
}

absl::StatusOr<std::shared_ptr<const Executable>> Call::Bind(
    const PreparedEntry& entry) const {
  return entry.Bind(Arguments());
}

absl::StatusOr<Caller> Call::MakeCaller(
    const std::shared_ptr<const PreparedEntry>& entry,
    std::vector<Tensor> inputs, Caller::Donation donation) const {
  absl::StatusOr<Caller> caller;
  if (def().is_staged()) {
    caller = Caller::Create(entry, std::move(inputs));
  } else {
    ASSIGN_OR_RETURN(const auto executable, Bind(*entry));
    caller = Caller::Create(executable, std::move(inputs), donation);
  }
  if (caller.ok()) caller->set_seed(request_->run_seed);
  return caller;
}

absl::StatusOr<std::shared_ptr<const PreparedEntry>> Call::Prepare(
    const Options& options) const {
  ASSIGN_OR_RETURN(
      const auto runtime,
      Runtime::Create({request_->threads, request_->model.limits}));
  return cli::Prepare(*request_, runtime, options);
}

absl::StatusOr<Caller> Call::MakeCaller(const Options& options) const {
  ASSIGN_OR_RETURN(std::vector<Tensor> inputs, MakeInputs());
  ASSIGN_OR_RETURN(const auto entry, Prepare(options));
  return MakeCaller(entry, std::move(inputs), Caller::Donation::kNone);
}

}  // namespace thunkrt::cli
