#include <vector>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/debug/excerpt.h"
#include "cli/debug/hooks.h"
#include "cli/run/call.h"
#include "cli/run/stage_request.h"
#include "cli/terminal.h"
#include "program/verify.h"
#include "serialization/recording.h"

namespace thunkrt::cli {
namespace {

absl::Status Copy(const std::vector<Port>& ports,
                  const std::vector<Slice>& slices, const ExecuteParams& params,
                  std::vector<Tensor>& copies) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::byte* data =
        params.allocations[slices[i].allocation] + slices[i].offset;
    ASSIGN_OR_RETURN(copies.emplace_back(),
                     Tensor::CopyOf(ports[i].shape, data));
  }
  return absl::OkStatus();
}

// Copies an excerpt's inputs and results the first time that its thunks run,
// and then stops the run.
absl::StatusOr<RecordedCall> Record(const Excerpt& excerpt, ThunkRange range,
                                    Caller& caller) {
  const Signature signature = Fixed(excerpt.program.entries[0].signature);
  RecordedCall call{.entry = signature.name,
                    .num_threads = caller.num_threads(),
                    .seed = caller.seed()};
  bool started = false, finished = false;
  Hooks hooks;
  hooks.Add(
      [&](const Thunk& thunk, int, const ExecuteParams& params) {
        if (thunk.id() != range.first) return absl::OkStatus();
        started = true;
        return Copy(signature.parameters, excerpt.parameters, params,
                    call.inputs);
      },
      [&](const Thunk& thunk, int, const ExecuteParams& params) {
        if (thunk.id() != range.last) return absl::OkStatus();
        const absl::Status status =
            Copy(signature.results, excerpt.results, params, call.results);
        finished = status.ok();
        return finished ? absl::CancelledError("the thunks have run") : status;
      });
  const absl::Status status = caller.Run({.observer = &hooks});
  if (!started) {
    RETURN_IF_ERROR(status);
    return InvalidArgument("thunk ", range.first,
                           " does not run on these inputs");
  }
  if (!finished) {
    PrintNote(absl::StrCat("no results are recorded: ", status.message()));
    call.results.clear();
  }
  return call;
}

}  // namespace

Outcome Extract(const Options& given) {
  Options options = given;
  options.sequential = true;
  ASSIGN_OR_RETURN(Request whole, OpenRequest(options));
  ASSIGN_OR_RETURN(const Request request,
                   NarrowToStage(std::move(whole), options));
  RETURN_IF_ERROR(ExpectOneStage(request, "extract"));
  const ProgramDef& program = request.model.program.def();
  ASSIGN_OR_RETURN(const Call call, Call::Create(request));
  const EntryDef& entry = call.def();
  ASSIGN_OR_RETURN(const ThunkRange range,
                   ParseThunkRange(options.thunks, MakeOutline(entry.thunks)));
  const Excerpt excerpt = CutOut(program, entry, range);
  RETURN_IF_ERROR(VerifyProgram(excerpt.program, request.model.limits));

  ASSIGN_OR_RETURN(Caller caller, call.MakeCaller(options));
  const Progress progress("running");
  ASSIGN_OR_RETURN(const RecordedCall recorded, Record(excerpt, range, caller));
  RETURN_IF_ERROR(WriteRecording(excerpt.program, recorded, options.output));
  return kDone;
}

}  // namespace thunkrt::cli
