#include <vector>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/debug/excerpt.h"
#include "cli/run/request.h"
#include "cli/terminal.h"
#include "program/verify.h"
#include "serialization/recording.h"

namespace thunkrt::cli {
namespace {

// Copies an excerpt's inputs and results the first time that its thunks run,
// and then stops the run.
class ExcerptRecorder final : public RunObserver {
 public:
  ExcerptRecorder(const Excerpt& excerpt, ThunkRange range)
      : excerpt_(excerpt), range_(range) {}

  absl::Status BeforeThunk(const Thunk& thunk, int,
                           const ExecuteParams& params) override {
    if (thunk.id() != range_.first) return absl::OkStatus();
    started_ = true;
    return Copy(signature().parameters, excerpt_.parameters, params,
                call_.inputs);
  }

  absl::Status AfterThunk(const Thunk& thunk, int,
                          const ExecuteParams& params) override {
    if (thunk.id() != range_.last) return absl::OkStatus();
    RETURN_IF_ERROR(
        Copy(signature().results, excerpt_.results, params, call_.results));
    finished_ = true;
    return absl::CancelledError("the thunks to extract have run");
  }

  absl::StatusOr<RecordedCall> Record(Caller& caller) && {
    const absl::Status status = caller.Run({.observer = this});
    if (!started_) {
      RETURN_IF_ERROR(status);
      return InvalidArgument("thunk ", range_.first,
                             " does not run on these inputs");
    }
    if (!finished_) {
      PrintNote(absl::StrCat("no results are recorded: ", status.message()));
      call_.results.clear();
    }
    const Executable& executable = caller.executable();
    call_.entry = signature().name;
    call_.num_threads = executable.num_threads();
    return std::move(call_);
  }

 private:
  const Signature& signature() const {
    return excerpt_.program.entries[0].signature;
  }

  static absl::Status Copy(const std::vector<Port>& ports,
                           const std::vector<Slice>& slices,
                           const ExecuteParams& params,
                           std::vector<Tensor>& copies) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const std::byte* data =
          params.allocations[slices[i].allocation] + slices[i].offset;
      ASSIGN_OR_RETURN(copies.emplace_back(),
                       Tensor::CopyOf(ports[i].shape, data));
    }
    return absl::OkStatus();
  }

  const Excerpt& excerpt_;
  const ThunkRange range_;
  RecordedCall call_;
  bool started_ = false;
  bool finished_ = false;
};

}  // namespace

Outcome Extract(const Options& given) {
  Options options = given;
  options.sequential = true;
  ASSIGN_OR_RETURN(const Model model, OpenModel(options));
  ASSIGN_OR_RETURN(const Request request, MakeRequest(model, options));
  const ProgramDef& program = model.program.def();
  const EntryDef& entry = program.entries[request.entry];
  ASSIGN_OR_RETURN(const ThunkRange range,
                   ParseThunkRange(options.thunks, MakeOutline(entry.thunks)));
  const Excerpt excerpt = CutOut(program, entry, range);
  RETURN_IF_ERROR(VerifyProgram(excerpt.program, model.limits));

  ASSIGN_OR_RETURN(Caller caller, MakeCaller(model, request, options));
  const Progress progress("running");
  ASSIGN_OR_RETURN(const RecordedCall call,
                   ExcerptRecorder(excerpt, range).Record(caller));
  RETURN_IF_ERROR(WriteRecording(excerpt.program, call, options.output));
  return kDone;
}

}  // namespace thunkrt::cli
