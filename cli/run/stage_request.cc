#include "cli/run/stage_request.h"

#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cli/debug/hooks.h"
#include "cli/run/call.h"
#include "cli/terminal.h"

namespace thunkrt::cli {
namespace {

absl::StatusOr<std::vector<GivenInput>> CopyParameters(
    const Executable& executable, const ExecuteParams& params) {
  const std::vector<Port>& ports = executable.signature().parameters;
  std::vector<GivenInput> inputs(ports.size());
  for (size_t i = 0; i < executable.allocations().size(); ++i) {
    const auto& [kind, index, size] = executable.allocations()[i];
    if (kind != AllocationKind::kParameter) continue;
    ASSIGN_OR_RETURN(inputs[index].tensor,
                     Tensor::CopyOf(ports[index].shape, params.allocations[i]));
  }
  return inputs;
}

absl::StatusOr<std::vector<GivenInput>> InputsOfStage(const Request& request,
                                                      int stage,
                                                      Options options) {
  options.sequential = true;
  ASSIGN_OR_RETURN(const Call call, Call::Create(request));
  ASSIGN_OR_RETURN(Caller caller, call.MakeCaller(options));
  std::optional<std::vector<GivenInput>> inputs;
  Hooks hooks;
  hooks.Add(
      [&](const Thunk&, int, const ExecuteParams& params) -> absl::Status {
        if (caller.stage() != stage) return absl::OkStatus();
        ASSIGN_OR_RETURN(inputs, CopyParameters(caller.executable(), params));
        return absl::CancelledError("the stage has started");
      },
      [](const Thunk&, int, const ExecuteParams&) { return absl::OkStatus(); });
  const Progress progress("running");
  const absl::Status status = caller.Run({.observer = &hooks});
  if (inputs) return *std::move(inputs);
  RETURN_IF_ERROR(status);
  return InvalidArgument("stage ", stage, " runs no thunk on these inputs");
}

}  // namespace

absl::StatusOr<Request> NarrowToStage(Request request, const Options& options) {
  if (!options.stage) return request;
  const EntryDef& entry = request.def();
  if (*options.stage >= entry.stages.size()) {
    return InvalidArgument("there is no stage ", *options.stage, ": entry '",
                           entry.signature.name, "' has ", entry.stages.size());
  }
  ASSIGN_OR_RETURN(request.inputs,
                   InputsOfStage(request, *options.stage, options));
  request.stage = options.stage;
  request.model.dims.clear();
  request.is_recorded = false;
  return request;
}

absl::Status ExpectOneStage(const Request& request, std::string_view what) {
  if (!request.def().is_staged()) return absl::OkStatus();
  return InvalidArgument(
      what, " takes one stage at a time, since the sizes in ", "entry '",
      request.def().signature.name,
      "' depend on data; give --stage N, as inspect lists them");
}

}  // namespace thunkrt::cli
